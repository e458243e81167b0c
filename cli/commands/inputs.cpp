#include "cli/commands/inputs.h"

#include "analyzer/findings/diagnose.h"
#include "analyzer/import/snapshot.h"
#include "analyzer/replay/replay.h"
#include "cli/terminal/progress_bar.h"
#include "cli/user_error.h"

namespace pinscope::cli {

analyzer::Job read_job(const std::string& path, analyzer::Keep keep) {
  if (analyzer::looks_like_a_pickle(path)) return analyzer::import_snapshot(path);
  if (path.ends_with(".json") && std::filesystem::is_regular_file(path)) {
    throw UserError(path + " is JSON, which only check and diff read; give the trace's folder");
  }
  ProgressBar bar("reading");
  return analyzer::replay(
      format::open_trace(path), [&](double fraction) { bar.update(fraction); }, keep);
}

analyzer::Report read_report(const std::string& path) {
  const analyzer::Job job = read_job(path);
  analyzer::Report report = analyzer::build_report(job);
  report.findings = analyzer::diagnose(job, report);
  return report;
}

analyzer::Summary read_summary(const std::string& path) {
  std::error_code error;
  if (std::filesystem::is_directory(path, error) || analyzer::looks_like_a_pickle(path))
    return summarise(read_report(path));
  return analyzer::read_summary(path);
}

}  // namespace pinscope::cli

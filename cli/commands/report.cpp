#include "analyzer/import/snapshot.h"
#include "analyzer/replay/replay.h"
#include "analyzer/report/json.h"
#include "cli/commands/commands.h"
#include "cli/output.h"
#include "cli/terminal/progress_bar.h"
#include "cli/terminal/report_page.h"

namespace pinscope::cli {

analyzer::Report read_report(const std::string& trace) {
  if (analyzer::looks_like_a_pickle(trace)) {
    return analyzer::build_report(analyzer::import_snapshot(trace));
  }
  ProgressBar bar("reading");
  return analyzer::build_report(
      analyzer::replay(format::open_trace(trace), [&](double fraction) { bar.update(fraction); }));
}

int report_command(const ReportOptions& options) {
  const analyzer::Report report = read_report(options.trace);
  if (options.json) write_file(*options.json, analyzer::to_json(report));
  if (options.json != "-") {
    Page page(Terminal::of(stdout));
    print_report(page, {report, options.trace, options.all});
    write_to(stdout, page.text());
  }
  return 0;
}

}  // namespace pinscope::cli

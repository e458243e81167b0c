#include "analyzer/report/json.h"
#include "cli/commands/commands.h"
#include "cli/commands/inputs.h"
#include "cli/html/html_report.h"
#include "cli/output.h"
#include "cli/terminal/progress_bar.h"
#include "cli/terminal/report_page.h"
#include "cli/user_error.h"

namespace pinscope::cli {
namespace {

analyzer::Report write_html(const std::string& trace, const std::string& file) {
  using namespace analyzer::timeline;
  ProgressBar bar("reading");
  const Opened opened = open_timeline(trace, Caching::none, [&](double done) { bar.update(done); });
  write_file(file, to_html(*opened.report, *opened.timeline));
  return *opened.report;
}

}  // namespace

int report_command(const ReportOptions& options) {
  if (options.html == "-" && options.json == "-")
    throw UserError("--json and --html cannot both go to -");
  check_outputs({options.trace}, {{"--json", options.json}, {"--html", options.html}});
  const analyzer::Report report =
      options.html ? write_html(options.trace, *options.html) : read_report(options.trace);
  if (options.json) write_file(*options.json, analyzer::to_json(report));
  if (options.json != "-" && options.html != "-") {
    Page page(Terminal::of(stdout));
    print_report(page, {report, options.trace, options.all});
    write_to(stdout, page.text());
  }
  return 0;
}

}  // namespace pinscope::cli

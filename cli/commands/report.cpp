#include "analyzer/report/json.h"
#include "cli/commands/commands.h"
#include "cli/commands/inputs.h"
#include "cli/output.h"
#include "cli/terminal/report_page.h"

namespace pinscope::cli {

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

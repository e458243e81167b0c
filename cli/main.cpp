#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "cli/commands/commands.h"
#include "cli/launch/job_process.h"
#include "cli/output.h"
#include "cli/typed_values.h"
#include "cli/user_error.h"

namespace pinscope::cli {
namespace {

void add_run(CLI::App& app, RunOptions& options) {
  CLI::App& run = *app.add_subcommand("run", "Run a job under the tracer, then print its report");
  run.usage("pinscope run [OPTIONS] -- COMMAND...");
  run.footer("Exits as COMMAND did.\nExample: pinscope run --dry-run=a100-40gb -- python train.py");
  run.add_option("-o,--output", options.trace, "The trace's folder (default: SCRIPT-TIME.pinscope)")
      ->type_name("TRACE");
  run.add_flag("-f,--force", options.force, "Replace an earlier trace in that folder");
  run.add_option_function<std::vector<std::string>>(
         "--dry-run", [&](const auto& values) { options.dry_run = values.back(); },
         "Predict without a GPU, for a card such as h100-80gb or a size such as 24GiB "
         "(default: a100-40gb)")
      ->expected(0, 1)
      ->allow_extra_args(false)
      ->option_text("[=GPU]");
  run.add_option("--gpus", options.gpus, "How many GPUs the dry run has (default: 1)")
      ->check(CLI::Range(1, 64))
      ->option_text("N");
  run.add_flag("--native,!--no-native", options.native_stacks,
               "Record native stacks (default: only in programs without Python)");
  run.add_flag("-q,--quiet", options.quiet, "Record, and print no report");
  run.add_option("command", options.command)->group("");
  run.positionals_at_end();
}

void add_report(CLI::App& app, ReportOptions& options) {
  CLI::App& report = *app.add_subcommand("report", "Say who held the memory in a trace");
  report.footer("Example: pinscope report train.pinscope --json report.json");
  report.add_option("TRACE", options.trace, "A folder that `pinscope run` made")
      ->required()
      ->option_text(" ");
  report.add_option("--json", options.json, "Also write JSON; with -, print only that")
      ->type_name("FILE");
  report.add_flag("-a,--all", options.all, "Show every row, and each process");
}

void add_doctor(CLI::App& app, DoctorOptions& options) {
  CLI::App& doctor = *app.add_subcommand("doctor", "Say which hooks work with a PyTorch");
  doctor.usage("pinscope doctor [OPTIONS] [-- PYTHON]");
  doctor.footer("Example: pinscope doctor -- .venv/bin/python");
  doctor.add_option("--json", options.json, "Also write JSON; with -, print only that")
      ->type_name("FILE");
  doctor.add_option("python", options.python)->group("");
  doctor.positionals_at_end();
}

// CLI11 would only say that something was left over.
void refuse_unknown_words(const CLI::App& app, const std::vector<std::string>& words) {
  if (words.empty() || words[0].starts_with('-')) return;
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  if (std::ranges::count(names, words[0]) == 0) {
    const std::optional<std::string> close = nearest(words[0], names);
    throw UserError(fmt::format("'{}' is not a command; {}", words[0],
                                close ? "did you mean " + *close + "?" : "see pinscope --help"));
  }
  std::vector<std::string> options;
  for (const CLI::Option* option : app.get_subcommand(words[0])->get_options()) {
    for (const std::string& name : option->get_lnames()) options.push_back("--" + name);
  }
  const bool takes_a_command = words[0] == "run" || words[0] == "doctor";
  const bool has_separator = std::ranges::count(words, "--") != 0;
  for (std::size_t i = 1; i < words.size() && words[i] != "--"; ++i) {
    if (takes_a_command && !has_separator && !words[i].starts_with('-')) break;
    const std::string name = words[i].substr(0, words[i].find('='));
    if (!name.starts_with("--") || std::ranges::count(options, name) != 0) continue;
    const std::optional<std::string> close = nearest(name, options);
    throw UserError(fmt::format(
        "{} has no option {}; {}", words[0], name,
        close ? "did you mean " + *close + "?" : "see pinscope " + words[0] + " --help"));
  }
}

// Takes the job's command out, so that nothing in it is read as an option or a list.
std::vector<std::string> take_command(std::vector<std::string>& words) {
  if (words.empty() || (words[0] != "run" && words[0] != "doctor")) return {};
  const auto separator = std::ranges::find(words, "--");
  std::vector<std::string> command(separator == words.end() ? separator : separator + 1,
                                   words.end());
  words.erase(separator, words.end());
  return command;
}

int dispatch(std::vector<std::string> words) {
  CLI::App app("Says who holds the memory of a PyTorch job.", "pinscope");
  app.set_version_flag("--version", "pinscope " PINSCOPE_VERSION);
  app.footer("Example: pinscope run -- python train.py");
  app.require_subcommand(0, 1);
  RunOptions run;
  ReportOptions report;
  DoctorOptions doctor;
  add_run(app, run);
  add_report(app, report);
  add_doctor(app, doctor);

  refuse_unknown_words(app, words);
  const std::vector<std::string> command = take_command(words);
  try {
    std::ranges::reverse(words);
    app.parse(words);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  }
  if (app.got_subcommand("run")) {
    run.command.insert(run.command.end(), command.begin(), command.end());
    return run_command(run);
  }
  if (app.got_subcommand("report")) return report_command(report);
  if (app.got_subcommand("doctor")) {
    doctor.python.insert(doctor.python.end(), command.begin(), command.end());
    return doctor_command(doctor);
  }
  write_to(stderr, app.help());
  return kBadInput;
}

}  // namespace
}  // namespace pinscope::cli

int main(int argc, char** argv) {
  using namespace pinscope::cli;
  ignore_closed_pipes();
  try {
    return dispatch({argv + 1, argv + argc});
  } catch (const UserError& error) {
    say(error.what());
    return error.status();
  } catch (const std::exception& error) {
    say(error.what());
    return kBadInput;
  }
}

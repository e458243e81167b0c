// Each command returns its exit status, or throws an error whose message is one line for the user.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyzer/report/report.h"

namespace pinscope::cli {

struct RunOptions {
  std::vector<std::string> command;
  std::optional<std::string> trace;
  bool force = false;
  std::optional<std::string> dry_run;  // empty for the default GPU
  std::optional<unsigned> gpus;
  std::optional<bool> native_stacks;
  bool quiet = false;
};
int run_command(const RunOptions& options);

struct ReportOptions {
  std::string trace;
  std::optional<std::string> json;
  bool all = false;
};
int report_command(const ReportOptions& options);

struct DoctorOptions {
  std::vector<std::string> python;
  std::optional<std::string> json;
};
int doctor_command(const DoctorOptions& options);

// With a progress bar if it takes long.
analyzer::Report read_report(const std::string& trace);

}  // namespace pinscope::cli

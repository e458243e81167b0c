#include "trainer/train/journal.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <cstring>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "trainer/base/error.h"
#include "trainer/base/text.h"

namespace pinscope::trainer {
namespace {

constexpr ByLabel<const char*> kLabelNames = {"energy", "forces", "stress"};

void add_metrics(nlohmann::ordered_json& to, const Metrics& metrics) {
  to["loss"] = metrics.loss;
  for (const Label label : kLabels) {
    if (!metrics.errors[label]) continue;
    to[fmt::format("{}_mae", kLabelNames[label])] = metrics.errors[label]->mae;
    to[fmt::format("{}_rmse", kLabelNames[label])] = metrics.errors[label]->rmse;
  }
}

std::string log_line(const StepRecord& record, bool has_values) {
  nlohmann::ordered_json line = {{"step", record.step},
                                 {"epoch", record.epoch},
                                 {"atoms", record.atoms},
                                 {"learning_rate", record.learning_rate},
                                 {"loss", nullptr}};
  if (has_values) {
    add_metrics(line, record.training);
    line["gradient_norm"] = record.gradient_norm;
    if (record.validation) add_metrics(line["validation"], *record.validation);
  }
  return line.dump() + '\n';
}

// The length of the log's start that has whole lines of steps up to `last`.
std::size_t bytes_up_to(std::int64_t last, const std::string& log) {
  std::size_t kept = 0;
  for (std::size_t end = 0; (end = log.find('\n', kept)) != std::string::npos; kept = end + 1) {
    const auto line = nlohmann::json::parse(log.substr(kept, end - kept), nullptr, false);
    if (line.contains("step") && line["step"] > last) break;
  }
  return kept;
}

std::string clock_time(double seconds) {
  const auto whole = std::llround(seconds);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

Journal::Journal(const TrainConfig& config, std::int64_t steps_taken, bool has_values)
    : config_(config),
      first_step_(steps_taken),
      has_values_(has_values),
      is_on_terminal_(isatty(STDERR_FILENO) != 0) {
  if (config.log.empty()) return;
  std::error_code ignored;
  const bool has_lines = std::filesystem::is_regular_file(config.log, ignored) &&
                         !std::filesystem::is_empty(config.log, ignored);
  if (has_lines && !has_values) {
    say(fmt::format("dry run: {} is left as it is", config.log));
    return;
  }
  make_folder_of(config.log);
  log_ = Descriptor(open(config.log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  const std::size_t kept =
      has_lines && steps_taken != 0 ? bytes_up_to(steps_taken, read_whole(config.log)) : 0;
  if (log_.get() < 0 || (has_lines && ftruncate(log_.get(), static_cast<off_t>(kept)) != 0)) {
    throw InputError("cannot write {}: {}", config.log, std::strerror(errno));
  }
}

void Journal::add(const StepRecord& record) {
  const bool is_milestone = record.validation || record.step == config_.steps;
  const auto interval = std::chrono::milliseconds(is_on_terminal_ ? 100 : 30'000);
  if (log_.get() >= 0) write_all(log_.get(), log_line(record, has_values_), config_.log);
  if (!is_milestone && record.step != first_step_ + 1 && Clock::now() - last_shown_ < interval)
    return;
  last_shown_ = Clock::now();
  std::string text = progress_of(record);
  if (is_on_terminal_ && !is_milestone) {
    winsize window = {};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    if (window.ws_col > 1) text = text.substr(0, window.ws_col - 1);
    fmt::print(stderr, "\r{}\033[K", text);
    has_progress_line_ = true;
    return;
  }
  end_progress_line();
  fmt::print(stderr, "{}\n", text);
}

void Journal::end_progress_line() {
  if (std::exchange(has_progress_line_, false)) std::fputs("\r\033[K", stderr);
}

std::string Journal::progress_of(const StepRecord& record) const {
  std::string text = fmt::format("step {}/{}  epoch {}", record.step, config_.steps, record.epoch);
  if (!has_values_) return text;
  const double each = std::chrono::duration<double>(Clock::now() - began_).count() /
                      static_cast<double>(record.step - first_step_);
  text += fmt::format("  loss {:.4g}  {:.3g} s/step", record.training.loss, each);
  if (!record.validation) {
    return text + fmt::format("  {} left",
                              clock_time(each * static_cast<double>(config_.steps - record.step)));
  }
  text += fmt::format("  validation: loss {:.4g}", record.validation->loss);
  for (const Label label : kLabels) {
    if (const auto& error = record.validation->errors[label]) {
      text += fmt::format(", {}{} MAE {:.3g}", kLabelNames[label],
                          label == kEnergyLabel ? "/atom" : "", error->mae);
    }
  }
  return text;
}

}  // namespace pinscope::trainer

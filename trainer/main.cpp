#include <c10/util/Logging.h>

#include <cstdlib>
#include <filesystem>

#include "trainer/base/error.h"
#include "trainer/base/files.h"
#include "trainer/base/text.h"
#include "trainer/command_line.h"
#include "trainer/config/load.h"
#include "trainer/data/census.h"
#include "trainer/data/xyz_frame.h"
#include "trainer/train/inference.h"
#include "trainer/train/training.h"

namespace pinscope::trainer {
namespace {

void write_data(const Dataset& dataset, const std::string& path) {
  AtomicFile file(path);
  Dataset::Reader reader(dataset);
  for (std::int64_t i = 0; i < dataset.size(); ++i)
    file.write(format_xyz_frame(reader.structure(i)));
  file.commit();
}

int run(const CommandLine& line, Launch& launch) {
  using Task = CommandLine::Task;
  if (line.task == Task::help || line.task == Task::version) {
    fmt::print("{}",
               line.task == Task::help ? help_text() : "pinscope-train " PINSCOPE_VERSION "\n");
    return 0;
  }
  const Config config = load_config(line.config_path, line.overrides);
  for (const std::string& input : {line.config_path, config.data.path, config.train.checkpoint}) {
    std::error_code ignored;
    if (std::filesystem::equivalent(input, line.output, ignored)) {
      throw InputError("{} is an input; name another file to write", line.output);
    }
  }
  if (line.task == Task::describe)
    fmt::print("{}\n", census_json(Dataset(config.data), config.model.cutoff));
  if (line.task == Task::write_data) write_data(Dataset(config.data), line.output);
  if (line.task == Task::predict) write_predictions(config, line.output);
  if (line.task != Task::train) return 0;

  launch = launch_from_environment();
  return train(config, launch);
}

int report(const Launch& launch, std::string_view message, int status) {
  say(fmt::format("error: {}{}", launch.ranks > 1 ? fmt::format("rank {}: ", launch.rank) : "",
                  message));
  // The threads of a broken group must not meet the destructors of statics.
  if (launch.ranks > 1) _exit(status);
  return status;
}

}  // namespace
}  // namespace pinscope::trainer

int main(int count, char** arguments) {
  using namespace pinscope::trainer;
  // c10d logs pages of stack for what the trainer then says in a line.
  if (std::getenv("TORCH_CPP_LOG_LEVEL") == nullptr) FLAGS_caffe2_log_level = c10::GLOG_FATAL;
  Launch launch;
  try {
    return run(parse_command_line(std::span(arguments, count).subspan(1)), launch);
  } catch (const InputError& error) {
    return report(launch, error.what(), 2);
  } catch (const Failure& error) {
    return report(launch, error.what(), 1);
  } catch (const std::bad_alloc&) {
    return report(launch, "out of host memory", 1);
  } catch (const std::exception& error) {
    // LibTorch's go on with a stack.
    const std::string_view message = error.what();
    return report(launch, message.substr(0, message.find('\n')), 1);
  }
}

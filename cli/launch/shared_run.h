// Several launchers that record one job into one trace, with no word between them but the file
// system. Each has a part: a subfolder that is a whole trace of what it started.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace pinscope::cli {

struct SharedRun {
  std::string key;                     // equal for the launchers that belong together
  std::optional<std::uint32_t> task;   // this one's number, where a scheduler gave it one
  std::optional<std::uint32_t> tasks;  // and how many there are
  std::uint32_t restarts = 0;
};

// By --run-id, or else by the variables of srun, mpirun or mpiexec if they started more than one
// task, or if SLURM has requeued the job and its trace is not to be replaced.
std::optional<SharedRun> shared_run_of(const std::optional<std::string>& run_id, bool replace);

// Of a trace that is not shared, so that its job can add to it if it is requeued.
void note_slurm_job(const std::filesystem::path& folder);

// Returns this launcher's part, ready to record in. What another run left in `folder` is treated as
// prepare_trace_folder() treats it. Throws UserError.
std::filesystem::path join_trace(const std::filesystem::path& folder, const SharedRun& run,
                                 bool replace);

// True for the one launcher that finds every part finished. Tasks that have not begun are not
// waited for, as each may have been given a folder of its own.
bool finish_part(const std::filesystem::path& part);

// What to add to this host's wall clock to get that of the file system with `folder`, which on a
// network is its server's, and so the same for all hosts. 0 if they agree, or it cannot be told.
std::int64_t clock_correction_us(const std::filesystem::path& folder);

}  // namespace pinscope::cli

// srun and ssh take the job's environment to processes that `pinscope run` did not start, and whose
// files it cannot protect. Such a process must not compute zeros and save them.

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "sandbox/probe.h"

namespace pinscope::dryrun {
namespace {

__attribute__((constructor)) void refuse_to_run_unprotected() {
  const char* is_expected = std::getenv("PINSCOPE_DRY_RUN_SANDBOX");
  if (is_expected == nullptr || *is_expected == '\0' || access(sandbox::kProbePath, F_OK) == 0)
    return;
  std::fputs(
      "pinscope: dry run: this process was not started by `pinscope run`, so it could overwrite "
      "your files; "
      "put pinscope inside the launcher, as in `srun pinscope run --dry-run ...`\n",
      stderr);
  _exit(126);
}

}  // namespace
}  // namespace pinscope::dryrun

// This process's place in the job, from its launcher's variables.
#pragma once

#include <cstdint>
#include <string>

namespace pinscope::trainer {

struct Launch {
  std::string launcher;
  int rank = 0, ranks = 1, local_rank = 0;
  bool may_bind_gpus = false;  // the launcher may show each rank only its own GPU

  std::string master_address;
  std::uint16_t master_port = 0;
  bool launcher_has_store = false;  // otherwise rank 0 serves it
  std::string attempt;              // torchrun's store outlives restarted ranks
};

// Knows torchrun, srun and Open MPI's mpirun. Throws InputError.
Launch launch_from_environment();

// The first of a SLURM list such as "gpu[03-05,9],cpu1".
std::string first_host(std::string_view list);

}  // namespace pinscope::trainer

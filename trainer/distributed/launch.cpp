#include "trainer/distributed/launch.h"

#include <cstdlib>

#include "trainer/base/error.h"
#include "trainer/base/text.h"

namespace pinscope::trainer {
namespace {

constexpr int kMostRanks = 1 << 20;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return std::string(trimmed(value != nullptr ? value : ""));
}

bool is_set(const char* name) { return !variable(name).empty(); }

int number_in(const char* name, int least, int most) {
  const std::optional<std::int64_t> number = to_integer(variable(name));
  if (number && *number >= least && *number <= most) return static_cast<int>(*number);
  throw InputError("{} must be a number from {} to {}, not {}", name, least, most,
                   in_quotes(variable(name)));
}

Launch launch_by(const char* launcher, const char* rank, const char* ranks,
                 const char* local_rank) {
  Launch launch = {.launcher = launcher, .ranks = number_in(ranks, 1, kMostRanks)};
  if (launch.ranks == 1) return launch;
  launch.rank = number_in(rank, 0, launch.ranks - 1);
  launch.local_rank = is_set(local_rank) ? number_in(local_rank, 0, kMostRanks) : launch.rank;
  launch.master_address = variable("MASTER_ADDR");
  launch.master_port = is_set("MASTER_PORT") ? number_in("MASTER_PORT", 1, 65535) : 0;
  return launch;
}

// One that every rank works out alike, that two jobs on a host rarely share, and that lies below
// the ports which the system hands out.
std::uint16_t port_for(const std::string& job) {
  return 20000 + std::hash<std::string>{}(job) % 10000;
}

Launch by_torchrun() {
  Launch launch = launch_by("torchrun", "RANK", "WORLD_SIZE", "LOCAL_RANK");
  launch.launcher_has_store = variable("TORCHELASTIC_USE_AGENT_STORE") == "True";
  launch.attempt = variable("TORCHELASTIC_RESTART_COUNT");
  if (launch.master_port == 0) launch.master_port = 29500;
  return launch;
}

Launch by_srun() {
  const char* ranks = is_set("SLURM_STEP_NUM_TASKS") ? "SLURM_STEP_NUM_TASKS" : "SLURM_NTASKS";
  Launch launch = launch_by("srun", "SLURM_PROCID", ranks, "SLURM_LOCALID");
  launch.may_bind_gpus = true;
  for (const char* hosts : {"SLURM_STEP_NODELIST", "SLURM_JOB_NODELIST", "SLURM_NODELIST"}) {
    if (launch.master_address.empty()) launch.master_address = first_host(variable(hosts));
  }
  if (launch.master_port == 0) {
    launch.master_port = port_for(variable("SLURM_JOB_ID") + '.' + variable("SLURM_STEP_ID"));
  }
  return launch;
}

Launch by_mpirun() {
  Launch launch = launch_by("mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
                            "OMPI_COMM_WORLD_LOCAL_RANK");
  const bool is_one_host =
      variable("OMPI_COMM_WORLD_LOCAL_SIZE") == variable("OMPI_COMM_WORLD_SIZE");
  if (launch.master_address.empty() && is_one_host) launch.master_address = "127.0.0.1";
  if (launch.master_port == 0) launch.master_port = port_for(variable("PMIX_NAMESPACE"));
  return launch;
}

}  // namespace

Launch launch_from_environment() {
  // A batch script has the job's count of tasks, but is itself run once.
  const bool is_slurm_task = is_set("SLURM_STEP_NUM_TASKS") ||
                             (is_set("SLURM_NTASKS") && variable("ENVIRONMENT") != "BATCH");
  Launch launch = is_set("WORLD_SIZE") && is_set("RANK")    ? by_torchrun()
                  : is_set("OMPI_COMM_WORLD_SIZE")          ? by_mpirun()
                  : is_slurm_task && is_set("SLURM_PROCID") ? by_srun()
                                                            : Launch{};
  if (launch.ranks > 1 && launch.master_address.empty()) {
    throw InputError("there are {} ranks; set MASTER_ADDR to the host of rank 0", launch.ranks);
  }
  return launch;
}

std::string first_host(std::string_view list) {
  std::string host;
  for (std::size_t at = 0; at < list.size() && list[at] != ','; ++at) {
    if (list[at] != '[') {
      host += list[at];
      continue;
    }
    host += list.substr(at + 1, list.find_first_of("-,]", at) - at - 1);
    at = std::min(list.find(']', at), list.size());
  }
  return host;
}

}  // namespace pinscope::trainer

// Every setting, with its default. config/keys.cpp names them and says what each means.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace pinscope::trainer {

// Empty stands for the usual names, and "none" for leaving the label out.
struct LabelKeys {
  std::string energy, forces, stress, virial;
};

struct DataConfig {
  std::string path, workdir;
  LabelKeys keys;
  std::int64_t water_molecules = 8;
  std::int64_t water_boxes = 40;
  double validation = 0.1;
  std::int64_t batch_size = 4;
  std::int64_t max_atoms = 0;
  std::int64_t num_workers = 2;
  std::int64_t prefetch_factor = 2;
  bool pin_memory = true;
  double timeout = 600;
};

struct ModelConfig {
  double cutoff = 5;
  std::int64_t l_max = 2;
  std::string parity = "full";
  std::int64_t layers = 2;
  std::int64_t multiplicity = 8;
  std::int64_t bessel_functions = 8;
  std::vector<std::int64_t> two_body_mlp = {32, 64};
  std::int64_t latent = 64;
  std::vector<std::int64_t> edge_mlp = {32};
  std::string dtype = "float32";
};

struct LossConfig {
  double energy = 1, forces = 1, stress = 1;
};

struct TrainConfig {
  std::int64_t steps = 1000;
  std::int64_t seed = 0;
  double learning_rate = 0.01;
  std::int64_t warmup_steps = 10;
  std::int64_t decay_steps = 0;
  double clip_norm = 0;
  std::int64_t validate_every = 100;
  std::string log, checkpoint;
  std::int64_t checkpoint_every = 100;
  bool resume = true;
};

struct MemoryConfig {
  bool offload = false;
  bool offload_pinned = true;
  std::int64_t chunks = 1;
};

struct DdpConfig {
  double bucket_mb = 0.25;
  double timeout = 600;
  double heartbeat_timeout = 30;
};

struct Config {
  std::string device = "auto";
  DataConfig data;
  ModelConfig model;
  LossConfig loss;
  TrainConfig train;
  MemoryConfig memory;
  DdpConfig ddp;
};

}  // namespace pinscope::trainer

# One structure of 1,536 atoms in each step, with a large model: a job whose batch cannot be made
# smaller. docs/trainer.md has its peaks.
#
#   pinscope run --dry-run=a100-40gb -- pinscope-train samples/water-1536.yaml
#   pinscope run --dry-run=8GiB -- pinscope-train samples/water-1536.yaml memory.chunks=8
device: auto

data:
  water:
    molecules: 512
    boxes: 4
  validation: 0.25
  batch_size: 1
  num_workers: 2

model:
  cutoff: 6.0
  l_max: 3
  parity: full
  layers: 3
  multiplicity: 32
  bessel_functions: 8
  two_body_mlp: [32, 64, 128]
  latent: 128
  edge_mlp: [32]

loss:
  energy: 1
  forces: 1
  stress: 1

train:
  steps: 3
  learning_rate: 0.002

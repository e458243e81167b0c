# A small potential on generated boxes of 8 water molecules. It needs no download and no GPU.
#
#   pinscope run -- pinscope-train samples/water.yaml
#   pinscope-train samples/water.yaml train.steps=500 train.decay_steps=500
#
# `pinscope-train --help` lists every key.
device: auto

data:
  water:
    molecules: 8
    boxes: 100
  batch_size: 4
  num_workers: 2
  prefetch_factor: 2
  pin_memory: true

model:
  cutoff: 5.0
  l_max: 2
  layers: 2
  multiplicity: 8
  two_body_mlp: [32, 64]
  latent: 64
  edge_mlp: [32]

train:
  steps: 3
  learning_rate: 0.01

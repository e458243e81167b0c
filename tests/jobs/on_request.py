"""Keeps as many more MiB as each line of its input says, until a line says 0."""

import sys

import torch

kept = []
for line in sys.stdin:
    if int(line) == 0:
        break
    kept.append(torch.empty(int(line) << 20, dtype=torch.uint8))
    print("kept", flush=True)

"""A small tensor is cut from a large freed segment, whose rest is then too small and cannot be
given back. It fails on a card of 256 MiB: pinscope run --dry-run=256MiB.

--fix turns on expandable segments.
"""

import os
import sys

import torch

if "--fix" in sys.argv:
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"


def tensor(mebibytes: int) -> torch.Tensor:
    return torch.empty(mebibytes << 20, dtype=torch.uint8, device="cuda")


scratch = tensor(160)
del scratch
statistics = tensor(24)
activations = tensor(150)

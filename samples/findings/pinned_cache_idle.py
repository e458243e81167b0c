"""Batches grow in phases, and the pinned blocks of each earlier size stay cached.

--fix empties that cache between phases; --control keeps one size.
"""

import sys

import torch

for mebibytes in [64] * 4 if "--control" in sys.argv else [8, 16, 32, 64]:
    for _ in range(3):
        batch = torch.zeros(mebibytes << 20, dtype=torch.uint8).pin_memory()
        batch.cuda(non_blocking=True)
    if "--fix" in sys.argv:
        del batch
        torch.cuda.synchronize()
        torch._C._host_emptyCache()

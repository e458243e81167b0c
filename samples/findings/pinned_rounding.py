"""Batches just over a power of two take pinned blocks of twice their size.

--fix takes the advised batch size; --control makes each batch exactly 16 MiB.
"""

import sys
import time

import torch
from torch.utils.data import DataLoader, TensorDataset

side = 2048 if "--control" in sys.argv else 2050
batch_size = 3 if "--fix" in sys.argv else 4
images = torch.zeros(1, side, side, dtype=torch.uint8).expand(14 * batch_size, -1, -1)

loader = DataLoader(
    TensorDataset(images),
    batch_size,
    num_workers=2,
    prefetch_factor=4,
    pin_memory=True,
    multiprocessing_context="fork",
)
for (batch,) in loader:
    batch.cuda(non_blocking=True)
    time.sleep(0.15)  # stands for a training step

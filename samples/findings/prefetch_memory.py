"""Deep queues in front of a slow loop hold many batches that it has no use for yet.

--fix takes the advised prefetch_factor; --control has small batches.
"""

import sys
import time

import torch
from torch.utils.data import DataLoader, TensorDataset

side = 64 if "--control" in sys.argv else 1024
depth = 1 if "--fix" in sys.argv else 10
data = TensorDataset(torch.zeros(1, side, side).expand(4 * 26, -1, -1))

loader = DataLoader(data, batch_size=4, num_workers=2, prefetch_factor=depth)
for (batch,) in loader:
    batch.sum()
    time.sleep(0.1)  # stands for a training step

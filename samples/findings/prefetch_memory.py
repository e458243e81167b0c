"""Deep queues in front of a slow loop hold many batches that it has no use for yet.

--fix takes the advised prefetch_factor; --control has small batches.
"""

import sys
import time

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

side = 64 if "--control" in sys.argv else 1024
depth = 1 if "--fix" in sys.argv else 10


class Images(Dataset[Tensor]):
    def __len__(self) -> int:
        return 4 * 26

    def __getitem__(self, index: int) -> Tensor:
        time.sleep(0.01)  # stands for a read
        return torch.zeros(1, 1).expand(side, side)


loader = DataLoader(
    Images(), batch_size=4, num_workers=2, prefetch_factor=depth, multiprocessing_context="fork"
)
for batch in loader:
    batch.sum()
    time.sleep(0.15)  # stands for a training step

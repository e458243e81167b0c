"""The loop waits for one worker whose reads are slow, or with --compute, whose decoding is.

--fix takes more workers, which helps only with reads; --control has fast samples.
"""

import sys
import time

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset


class Molecules(Dataset[Tensor]):
    def __len__(self) -> int:
        return 4 * 24

    def __getitem__(self, index: int) -> Tensor:
        if "--compute" in sys.argv:
            until = time.thread_time() + 0.05
            while time.thread_time() < until:
                pass
        elif "--control" not in sys.argv:
            time.sleep(0.05)  # stands for a read from a network file system
        return torch.zeros(16)


model = torch.nn.Linear(16, 1)
loader = DataLoader(
    Molecules(),
    batch_size=4,
    num_workers=4 if "--fix" in sys.argv else 1,
    multiprocessing_context="fork",
)
for batch in loader:
    model(batch).sum().backward()
    time.sleep(0.06)  # stands for a larger model

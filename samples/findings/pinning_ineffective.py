"""pin_memory=True skips a batch of the user's own class.

--fix gives the class a pin_memory() method; --control collates into a dict.
"""

import sys
import time
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader, TensorDataset


class Batch:
    def __init__(self, fields: Tensor) -> None:
        self.fields = fields

    def __getitem__(self, _name: str) -> Tensor:
        return self.fields


class PinnableBatch(Batch):
    def pin_memory(self) -> Batch:
        return Batch(self.fields.pin_memory())


def collate(samples: list[tuple[Tensor, ...]]) -> Any:
    fields = torch.stack([sample[0] for sample in samples])
    if "--control" in sys.argv:
        return {"fields": fields}
    return PinnableBatch(fields) if "--fix" in sys.argv else Batch(fields)


data = TensorDataset(torch.zeros(1, 512, 512).expand(48, -1, -1))
loader = DataLoader(
    data,
    batch_size=4,
    num_workers=2,
    collate_fn=collate,
    pin_memory=True,
    multiprocessing_context="fork",
)
for batch in loader:
    batch["fields"].cuda(non_blocking=True).sum()
    time.sleep(0.03)  # stands for a training step

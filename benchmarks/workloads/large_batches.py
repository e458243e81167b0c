"""Volumes of 8 MiB, through three workers and shared memory."""

import torch
from stopwatch import measure
from torch import Tensor
from torch.utils.data import DataLoader, Dataset


class Volumes(Dataset[Tensor]):
    def __getitem__(self, index: int) -> Tensor:
        return torch.full((128, 128, 128), float(index))


def load(steps: int) -> None:
    for batch in DataLoader(Volumes(), 4, sampler=range(4 * steps), num_workers=3):
        batch.amax()


measure(load, 6)

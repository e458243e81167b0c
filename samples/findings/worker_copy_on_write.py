"""Forked workers copy a data set of Python objects, page by page, only by reading it.

--fix keeps the same captions in one flat array.
"""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from torch.utils.data import DataLoader, Dataset

COUNT, PER_SAMPLE = 1_000_000, 500


class Captions(Dataset[int]):
    def __init__(self) -> None:
        texts = (f"a photograph, number {number:>30}" for number in range(COUNT))
        self.captions: Sequence[str] | np.ndarray[Any, Any]
        self.captions = np.fromiter(texts, "S52", COUNT) if "--fix" in sys.argv else list(texts)

    def __len__(self) -> int:
        return COUNT // PER_SAMPLE

    def __getitem__(self, index: int) -> int:
        return sum(len(caption) for caption in self.captions[index :: len(self)])


loader = DataLoader(Captions(), batch_size=50, num_workers=2, multiprocessing_context="fork")
for lengths in loader:
    lengths.sum()

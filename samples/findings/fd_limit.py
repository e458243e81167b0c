"""Each shared tensor keeps a file descriptor open, and these batches have 60 tensors each.

--fix shares through the file system; --control keeps the usual limit.
"""

import resource
import sys

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset


class Records(Dataset[dict[str, Tensor]]):
    def __len__(self) -> int:
        return 24

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        return {f"feature_{number}": torch.zeros(8) for number in range(60)}


if "--control" not in sys.argv:
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
if "--fix" in sys.argv:
    torch.multiprocessing.set_sharing_strategy("file_system")

loader = DataLoader(
    Records(),
    batch_size=4,
    num_workers=1,
    prefetch_factor=1,
    timeout=5,
    multiprocessing_context="fork",
)
for batch in loader:
    batch["feature_0"].sum()

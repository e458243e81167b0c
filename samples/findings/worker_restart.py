"""Short epochs, for each of which a spawned worker imports PyTorch again.

--fix keeps the worker.
"""

import sys

import torch
from torch.utils.data import DataLoader, TensorDataset


def main() -> None:
    model = torch.nn.Linear(16, 1)
    loader = DataLoader(
        TensorDataset(torch.randn(32, 16)),
        batch_size=8,
        num_workers=1,
        multiprocessing_context="spawn",
        persistent_workers="--fix" in sys.argv,
    )
    for _epoch in range(3):
        for (batch,) in loader:
            model(batch).sum().backward()


if __name__ == "__main__":
    main()

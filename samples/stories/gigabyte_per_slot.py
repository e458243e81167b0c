"""A loader with 4 workers, prefetch 2 and pinning makes its process grow by 9 GiB. It needs some
14 GiB of host memory; --side 3026 shows the same with a sixteenth of that.

pinscope run --dry-run -- python samples/stories/gigabyte_per_slot.py
"""

import argparse
import time

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset


class Volumes(Dataset[Tensor]):
    def __init__(self, count: int, side: int) -> None:
        self.count, self.side = count, side

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Tensor:
        return torch.full((self.side, self.side), index % 256, dtype=torch.uint8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=12107)
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--prefetch", type=int, default=2)
    parser.add_argument("--batch-size", type=int, default=4)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--step-seconds", type=float, default=3.0)
    args = parser.parse_args()

    loader = DataLoader(
        Volumes(args.batch_size * args.steps, args.side),
        batch_size=args.batch_size,
        num_workers=args.workers,
        prefetch_factor=args.prefetch,
        pin_memory=True,
    )
    for batch in loader:
        batch.cuda(non_blocking=True)
        time.sleep(args.step_seconds)  # stands for the model, as in the DLIO benchmark


if __name__ == "__main__":
    main()

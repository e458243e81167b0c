"""Trains a small network on large images, through a loader with deep, pinned queues.

pinscope run --dry-run -- python samples/image_training.py
"""

import argparse
import time

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset


class Scans(Dataset[Tensor]):
    def __init__(self, count: int, side: int) -> None:
        self.count, self.side = count, side

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Tensor:
        return torch.full((1, self.side, self.side), index % 256, dtype=torch.uint8)


class Denoiser(nn.Module):
    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.stem = nn.Conv2d(1, width, kernel_size=4, stride=4)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Conv2d(width, width, 3, padding=1), nn.GELU()) for _ in range(3)
        )
        self.head = nn.Conv2d(width, 1, kernel_size=1)

    def forward(self, scans: Tensor) -> Tensor:
        x: Tensor = self.stem(scans.float())
        for block in self.blocks:
            x = x + block(x)
        noise: Tensor = self.head(x)
        return noise


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=16)
    parser.add_argument("--side", type=int, default=3026)
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--prefetch", type=int, default=2)
    parser.add_argument("--step-seconds", type=float, default=0.25)
    args = parser.parse_args()

    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = Denoiser().to(device)
    optimizer = torch.optim.AdamW(model.parameters())
    loader = DataLoader(
        Scans(4 * args.steps, args.side),
        batch_size=4,
        num_workers=args.workers,
        prefetch_factor=args.prefetch,
        pin_memory=device == "cuda",
    )
    for batch in loader:
        loss = model(batch.to(device, non_blocking=True)).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        # A dry run's kernels take no time. This stands for them, so that the queues fill.
        time.sleep(args.step_seconds)


if __name__ == "__main__":
    main()

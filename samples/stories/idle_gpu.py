"""An epoch takes hours and the GPU is at 0%. Here the data is on slow storage, there is one worker,
and the model was never moved to the GPU. Each option mends one of these.

pinscope run --dry-run -- python samples/stories/idle_gpu.py
"""

import argparse
import time

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset


class Database(Dataset[tuple[Tensor, Tensor]]):
    def __init__(self, seconds_per_read: float) -> None:
        self.seconds_per_read = seconds_per_read

    def __len__(self) -> int:
        return 8 * 24

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        time.sleep(self.seconds_per_read)  # stands for a query over a network file system
        return torch.randn(64, 128), torch.randn(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--local-disk", action="store_true")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()

    torch.zeros(1, device="cuda")  # as a framework does when it looks for a GPU
    model = nn.Sequential(nn.Linear(128, 512), nn.SiLU(), nn.Linear(512, 512), nn.SiLU())
    model.to(args.device)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)
    data = Database(0 if args.local_disk else 0.04)
    for atoms, energies in DataLoader(data, batch_size=8, num_workers=args.workers):
        optimizer.zero_grad()
        predicted = model(atoms.to(args.device)).mean(dim=(1, 2))
        (predicted - energies.to(args.device)[:, 0]).square().mean().backward()
        optimizer.step()


if __name__ == "__main__":
    main()

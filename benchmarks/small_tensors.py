"""The tracer's worst case: a double backward through tiny layers. Prints the loop's CPU time."""

import sys
import time

import torch
from torch import Tensor, nn


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))

    def forward(self, x: Tensor) -> Tensor:
        gated: Tensor = x + x.roll(1, 0) * self.gate(x)
        return gated


def main() -> None:
    torch.set_num_threads(1)
    model = nn.Sequential(nn.Linear(3, 32), *(Block(32) for _ in range(6)), nn.Linear(32, 1))
    optimizer = torch.optim.Adam(model.parameters())

    def step() -> None:
        points = torch.randn(12, 3, requires_grad=True)
        (slope,) = torch.autograd.grad(model(points).sum(), points, create_graph=True)
        optimizer.zero_grad()
        slope.square().mean().backward()
        optimizer.step()

    step()
    start = time.process_time()
    for _ in range(int(sys.argv[1])):
        step()
    print(time.process_time() - start)


if __name__ == "__main__":
    main()

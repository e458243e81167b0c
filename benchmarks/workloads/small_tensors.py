"""The tracer's worst case: a double backward through tiny layers."""

import torch
from stopwatch import DEVICE, measure
from torch import Tensor, nn


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))

    def forward(self, x: Tensor) -> Tensor:
        gated: Tensor = x + x.roll(1, 0) * self.gate(x)
        return gated


model = nn.Sequential(nn.Linear(3, 32), *(Block(32) for _ in range(6)), nn.Linear(32, 1))
model.to(DEVICE)
optimizer = torch.optim.Adam(model.parameters())


def train(steps: int) -> None:
    for step in range(steps):
        points = torch.randn(8 + step % 9, 3, device=DEVICE, requires_grad=True)
        (slope,) = torch.autograd.grad(model(points).sum(), points, create_graph=True)
        optimizer.zero_grad()
        (slope - points.detach().sin()).square().mean().backward()
        optimizer.step()


measure(train, 18)

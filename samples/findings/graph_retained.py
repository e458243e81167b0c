"""A metric is summed as a tensor. It is never backpropagated, so each step's graph stays.

--fix detaches it.
"""

import sys

import torch
from torch import Tensor, nn

encoder = nn.Linear(256, 256).cuda()
probe = nn.Sequential(nn.Linear(256, 1024), nn.Tanh(), nn.Linear(1024, 1)).cuda()


def train() -> None:
    total: Tensor | float = 0.0
    for _ in range(12):
        features = encoder(torch.randn(2048, 256, device="cuda"))
        features.sum().backward()
        score = probe(features.detach()).mean()
        total = total + (score.detach() if "--fix" in sys.argv else score)
        del score


train()

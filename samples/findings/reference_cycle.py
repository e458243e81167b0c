"""Each step's record refers to itself, so its tensor waits for Python's cycle collector.

--fix refers to it weakly.
"""

import sys
import weakref

import torch
from torch import Tensor, nn


class Record:
    def __init__(self, features: Tensor) -> None:
        self.features = features
        self.root = weakref.proxy(self) if "--fix" in sys.argv else self


model = nn.Linear(256, 1024).cuda()
for _ in range(16):
    model.zero_grad()
    features = model(torch.randn(4096, 256, device="cuda"))
    features.sum().backward()
    record = Record(features.detach())

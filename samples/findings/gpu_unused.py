"""One tensor is on the GPU, so nvidia-smi lists the process. The model never got there.

--fix moves it.
"""

import sys

import torch
from torch import nn

class_weights = torch.ones(10, device="cuda")
device = "cuda" if "--fix" in sys.argv else "cpu"

model = nn.Sequential(nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, 10)).to(device)
for _ in range(5):
    model.zero_grad()
    model(torch.randn(128, 256, device=device)).square().mean().backward()

"""Validation with eval(), but with gradients still on.

--fix runs it under no_grad.
"""

import sys

import torch
from torch import nn

model = nn.Sequential(*(nn.Sequential(nn.Linear(512, 512), nn.Tanh()) for _ in range(8))).cuda()

for _epoch in range(2):
    model.train()
    for _ in range(3):
        model.zero_grad()
        model(torch.randn(256, 512, device="cuda")).square().mean().backward()

    model.eval()
    with torch.set_grad_enabled("--fix" not in sys.argv):
        for _ in range(3):
            error = model(torch.randn(8192, 512, device="cuda")).abs().mean().item()

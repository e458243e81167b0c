"""Many equal layers and a tiny batch: Adam's temporaries, one for each weight, set the peak.

--fix takes the fused step; --control turns foreach off.
"""

import sys

import torch
from torch import nn

model = nn.Sequential(*(nn.Linear(1024, 1024) for _ in range(24))).cuda()
optimizer = torch.optim.Adam(
    model.parameters(),
    fused=True if "--fix" in sys.argv else None,
    foreach=False if "--control" in sys.argv else None,
)
for _ in range(3):
    optimizer.zero_grad()
    model(torch.randn(2, 1024, device="cuda")).sum().backward()
    optimizer.step()

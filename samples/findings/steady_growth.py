"""Every step's predictions are appended to a list.

--fix keeps a running sum; --control keeps nothing, and has only Adam's state arrive at step 1.
"""

import sys

import torch
from torch import nn

model = nn.Linear(2048, 2048).cuda()
optimizer = torch.optim.Adam(model.parameters(), fused=True)

history = []
total = torch.zeros((), device="cuda")
for _ in range(10):
    optimizer.zero_grad()
    predictions = model(torch.randn(1024, 2048, device="cuda"))
    predictions.sum().backward()
    optimizer.step()
    if "--fix" in sys.argv:
        total += predictions.detach().mean()
    elif "--control" not in sys.argv:
        history.append(predictions.detach())

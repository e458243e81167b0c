"""A batch that is too large for a card of 1 GiB: pinscope run --dry-run=1GiB.

--fix takes the advised batch size.
"""

import sys

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

blocks = (nn.Sequential(nn.Linear(512, 512), nn.GELU()) for _ in range(8))
model = nn.Sequential(*blocks).cuda()
data = TensorDataset(torch.zeros(1, 1024, 1).expand(96, -1, -1))

for (batch,) in DataLoader(data, batch_size=16 if "--fix" in sys.argv else 32):
    model.zero_grad()
    model(batch.cuda().repeat(1, 1, 512)).square().mean().backward()

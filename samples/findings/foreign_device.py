"""Every rank makes a tensor on "cuda" before it has chosen its GPU, so all of them use the first.

pinscope run --dry-run --gpus 2 -- torchrun --standalone --nproc-per-node 2 foreign_device.py

--fix chooses the GPU first.
"""

import os
import sys

import torch
from torch import nn

local_rank = int(os.environ["LOCAL_RANK"])
if "--fix" in sys.argv:
    torch.cuda.set_device(local_rank)
table = torch.zeros(4096, 4096, device="cuda")
torch.cuda.set_device(local_rank)
table = table.cuda()

model = nn.Linear(4096, 16).cuda()
for _ in range(3):
    model.zero_grad()
    model(table).sum().backward()

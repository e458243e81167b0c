"""One process drives two GPUs, and the first also holds the outputs and the optimizer.

pinscope run --dry-run --gpus 2 -- python data_parallel.py

--fix is for torchrun, and uses DistributedDataParallel. --control gives DataParallel one GPU.
"""

import os
import sys

import torch
from torch import distributed, nn

device = int(os.environ.get("LOCAL_RANK", "0"))
torch.cuda.set_device(device)
model: nn.Module = nn.Sequential(nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 512)).cuda()
if "--fix" in sys.argv:
    distributed.init_process_group("nccl")
    model = nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)
else:
    model = nn.DataParallel(model, device_ids=[0] if "--control" in sys.argv else None)
optimizer = torch.optim.Adam(model.parameters(), fused=True)

for _ in range(3):
    optimizer.zero_grad()
    scores = model(torch.randn(256, 512, device=device))
    scores.square().mean().backward()
    optimizer.step()
if distributed.is_initialized():
    distributed.destroy_process_group()

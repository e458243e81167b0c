"""Under DDP every rank holds all of a large model and its optimizer's state.

pinscope run --dry-run --gpus 2 -- torchrun --standalone --nproc-per-node 2 replicated_state.py

--fix shards it with FSDP.
"""

import os
import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")

model: nn.Module = nn.Sequential(*(nn.Linear(1024, 1024) for _ in range(24)))
if "--fix" in sys.argv:
    for module in [*model.children(), model]:
        fully_shard(module)
else:
    model = DistributedDataParallel(model.cuda(), gradient_as_bucket_view=True)

optimizer = torch.optim.Adam(model.parameters(), fused=True)
for _ in range(3):
    optimizer.zero_grad()
    model(torch.randn(8, 1024, device="cuda")).sum().backward()
    optimizer.step()
dist.destroy_process_group()

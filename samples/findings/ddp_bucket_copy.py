"""By default DDP copies every gradient into a bucket, and keeps both.

--fix makes the gradients views of the buckets. Steps this short can end while NCCL still holds
DDP's first buckets; with TORCH_NCCL_BLOCKING_WAIT=1 the peak is the same on every run.
"""

import sys
import tempfile

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

dist.init_process_group(
    "nccl", init_method=f"file://{tempfile.mkdtemp()}/store", rank=0, world_size=1
)
layers = nn.Sequential(*(nn.Linear(1024, 1024) for _ in range(24))).cuda()
model = DistributedDataParallel(layers, gradient_as_bucket_view="--fix" in sys.argv)
for _ in range(3):
    model.zero_grad()
    model(torch.randn(8, 1024, device="cuda")).sum().backward()
dist.destroy_process_group()

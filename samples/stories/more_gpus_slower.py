"""A model of binding affinity trains more slowly on four GPUs than on one.

pinscope run --dry-run --gpus 4 -- python more_gpus_slower.py
pinscope run --dry-run --world-size 4 -- python more_gpus_slower.py --ddp
"""

import argparse
import os

import torch
from torch import Tensor, distributed, nn

BATCH = 64


class Affinity(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.protein = nn.Sequential(nn.Linear(1280, 2048), nn.ReLU(), nn.Linear(2048, 1024))
        self.ligand = nn.Sequential(nn.Linear(2048, 2048), nn.ReLU(), nn.Linear(2048, 1024))
        self.head = nn.Sequential(nn.Linear(2048, 1024), nn.ReLU(), nn.Linear(1024, 1))

    def forward(self, protein: Tensor, ligand: Tensor) -> Tensor:
        affinity: Tensor = self.head(torch.cat([self.protein(protein), self.ligand(ligand)], 1))
        return affinity


parser = argparse.ArgumentParser()
parser.add_argument("--ddp", action="store_true")
args = parser.parse_args()

torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")))
model: nn.Module = Affinity().cuda()
if args.ddp:
    distributed.init_process_group("nccl")
    model = nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)
else:
    model = nn.DataParallel(model)
optimizer = torch.optim.Adam(model.parameters(), fused=True)

rows = BATCH // int(os.environ.get("WORLD_SIZE", "1"))
for _ in range(4):
    optimizer.zero_grad()
    affinity = model(torch.randn(rows, 1280).cuda(), torch.randn(rows, 2048).cuda())
    affinity.square().mean().backward()
    optimizer.step()
if args.ddp:
    distributed.destroy_process_group()

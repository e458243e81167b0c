"""Each batch has four graphs, and a few graphs are far larger than the rest.

pinscope run --dry-run --gpus 2 -- torchrun --standalone --nproc-per-node 2 rank_imbalance.py

--fix fills each batch up to a budget of nodes.
"""

import os
import sys

import torch
from torch import nn

NODES_OF_GRAPHS = [500, 400, 600, 6000, 300, 6000, 500, 6000] + [500] * 40
BUDGET = 6000


def by_count(sizes: list[int]) -> list[int]:
    return [sum(sizes[first : first + 4]) for first in range(0, len(sizes), 4)]


def by_budget(sizes: list[int]) -> list[int]:
    batches = [0]
    for nodes in sizes:
        if batches[-1] + nodes > BUDGET:
            batches.append(0)
        batches[-1] += nodes
    return batches


rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
model = nn.Sequential(nn.Linear(16, 1024), nn.SiLU(), nn.Linear(1024, 1)).cuda()
for nodes in (by_budget if "--fix" in sys.argv else by_count)(NODES_OF_GRAPHS[rank::ranks]):
    model.zero_grad()
    energy = model(torch.randn(nodes, 16, device="cuda")).sum()
    energy.backward()

"""A graph network works on one GPU, and on two it fails with indices out of range.

pinscope run --dry-run --gpus 2 -- python graph_cut_in_half.py
pinscope run --dry-run --world-size 2 -- python graph_cut_in_half.py --ddp
"""

import argparse
import os

import torch
from torch import Tensor, distributed, nn

ATOMS, WIDTH = 30, 64


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.atom = nn.Linear(3, WIDTH)
        self.head = nn.Linear(WIDTH + 1, 1)

    def forward(self, positions: Tensor, graph_of_atom: Tensor, charges: Tensor) -> Tensor:
        pooled = positions.new_zeros(len(charges), WIDTH)
        pooled = pooled.index_add(0, graph_of_atom, self.atom(positions).tanh())
        energies: Tensor = self.head(torch.cat([pooled, charges], 1))
        return energies


def collate(graphs: int) -> list[Tensor]:
    graph_of_atom = torch.arange(graphs).repeat_interleave(ATOMS)
    return [torch.randn(graphs * ATOMS, 3), graph_of_atom, torch.randn(graphs, 1)]


parser = argparse.ArgumentParser()
parser.add_argument("--ddp", action="store_true")
args = parser.parse_args()

torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")))
model: nn.Module = Network().cuda()
if args.ddp:
    distributed.init_process_group("nccl")
    model = nn.parallel.DistributedDataParallel(model)
else:
    model = nn.DataParallel(model)
optimizer = torch.optim.Adam(model.parameters())

for _ in range(3):
    optimizer.zero_grad()
    batch = [part.cuda() for part in collate(8 // int(os.environ.get("WORLD_SIZE", "1")))]
    energies = model(*batch)
    energies.square().mean().backward()
    optimizer.step()
if args.ddp:
    distributed.destroy_process_group()

"""A loss on forces: the graph of the energy, and the graph of its gradient, are most of the peak.

--fix offloads them; --control has a model whose weights outweigh them.
"""

import contextlib
import sys

import torch
from torch import nn

width, pairs = (2048, 64) if "--control" in sys.argv else (128, 65536)
layers = (nn.Sequential(nn.Linear(width, width), nn.SiLU()) for _ in range(4))
model = nn.Sequential(nn.Linear(3, width), *layers, nn.Linear(width, 1)).cuda()

for _ in range(3):
    model.zero_grad()
    offsets = torch.randn(pairs, 3, device="cuda", requires_grad=True)
    offload = torch.autograd.graph.save_on_cpu(pin_memory=True)
    with offload if "--fix" in sys.argv else contextlib.nullcontext():
        (slopes,) = torch.autograd.grad(model(offsets).sum(), offsets, create_graph=True)
        loss = slopes.square().mean()
    loss.backward()

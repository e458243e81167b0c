"""Splitting the edges of a small sparse graph takes gigabytes of host memory.

The report is https://github.com/pyg-team/pytorch_geometric/issues/2323.
Run the job on the CPU, with no option.

Cause: the split builds a dense mask of all node pairs, lists every absent edge and shuffles
the list, only to keep a few thousand negative edges. Memory grows with the square of the nodes.
Guilty line: the dense mask, whose nonzero and randperm calls just below take most of the bytes.
Fix: sample random node pairs and reject the ones that are edges.
"""

import sys

import torch
from torch import nn

FIX = "--fix" in sys.argv
NODES, EDGES = 11000, 80000


def negative_edges(edges, count):
    if FIX:
        pairs = torch.randint(NODES, (2, 2 * count))
        known = torch.isin(pairs[0] * NODES + pairs[1], edges[0] * NODES + edges[1])
        return pairs[:, ~known][:, :count]
    mask = torch.ones(NODES, NODES, dtype=torch.bool).triu(1)  # cause
    mask[edges[0], edges[1]] = False
    absent = mask.nonzero().t()
    chosen = torch.randperm(absent.size(1))[:count]
    return absent[:, chosen]


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(64, 32), nn.Linear(32, 16)

    def forward(self, x, edges):
        x = self.first(x)
        return self.second(x.index_add(0, edges[1], x[edges[0]]).relu())


def score(z, pairs):
    return (z[pairs[0]] * z[pairs[1]]).sum(1)


features, edges = torch.randn(NODES, 64), torch.randint(NODES, (2, EDGES))
held_out = negative_edges(edges, EDGES // 10)
model = Encoder()
optimizer = torch.optim.Adam(model.parameters())
for _ in range(40):
    z = model(features, edges)
    loss = nn.functional.softplus(score(z, torch.randint(NODES, (2, EDGES))) - score(z, edges))
    optimizer.zero_grad()
    loss.mean().backward()
    optimizer.step()
print("The held-out score is", score(z.detach(), held_out).mean().item())

"""habits.py CASE: things that real training scripts do, each with sizes that are easy to add up."""

import copy
import os
import sys
import warnings

import numpy
import torch
from oracle import DEVICE, finish
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

MIB = 1 << 20


def network(*activations):
    return nn.Sequential(nn.Linear(256, 256), *activations).to(DEVICE)


def rows(mebibytes):
    return torch.randn(1024 * mebibytes, 256, device=DEVICE)


def set_the_peak():
    torch.empty(256 * MIB, dtype=torch.uint8, device=DEVICE)


def copies_and_slices():
    model = nn.Sequential(network(nn.Tanh()), network(nn.Sigmoid()))
    for size in [1] * 12 + [2]:
        model(rows(size)).sum().backward()
        with torch.no_grad():
            copy.deepcopy(model)(rows(1))
    model[1:](rows(8)).sum().backward()


def two_models_of_one_class():
    first, second = network(nn.Tanh(), nn.Identity()), network(nn.Sigmoid())
    (first(rows(1)).sum() + second(rows(4)).sum()).backward()


def shifted_and_converted():
    for (batch,) in DataLoader(TensorDataset(torch.zeros(4, MIB + 1, dtype=torch.uint8)), 2):
        _parts = batch[:, :-1].to(DEVICE), batch[:, 1:].to(DEVICE, torch.float32)
        set_the_peak()


class Items(torch.utils.data.Dataset):
    def __init__(self, count, make):
        self.count, self.make = count, make

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.make(index)


def awkward_batches():
    list(
        DataLoader(
            Items(600, lambda _: {"x": torch.ones(100), "y": torch.ones(1)}), 600, collate_fn=list
        )
    )
    list(DataLoader(Items(2, lambda _: (numpy.ones(MIB, "uint8"), torch.ones(1))), None))
    batches = iter(DataLoader(Items(6, lambda index: torch.ones(12 // (index - 1) ** 2)), 1))
    for _ in range(6):
        try:
            next(batches)
        except ZeroDivisionError:
            continue
    for _ in range(3):
        list(DataLoader(range(4), 2))


def training_in_a_fork():
    model = nn.Sequential(nn.Linear(256, 256), nn.Linear(256, 256))
    if (child := os.fork()) == 0:
        model(rows(1)).sum().backward()
        os._exit(0)
    os.waitpid(child, 0)


def unusual_gradients():
    table, layer = nn.Embedding(10, 256, sparse=True), nn.Linear(256, 256, bias=False)
    optimizer = torch.optim.SGD([table.weight, layer.weight], lr=0.1)
    for _ in range(3):
        optimizer.zero_grad()
        (layer.weight.grad,) = torch.autograd.grad(layer(rows(1)).sum(), layer.weight)
        table(torch.zeros(1024, dtype=torch.int64)).exp().sum().backward()
        optimizer.step()
    set_the_peak()


class Lookahead(torch.optim.Optimizer):
    def __init__(self, inner):
        super().__init__(inner.param_groups[0]["params"], {})
        self.inner, self.slow = inner, None

    def step(self):
        self.inner.step()
        self.slow = [tensor.detach().clone() for tensor in self.param_groups[0]["params"]]


def wrapped_optimizer():
    model = network()
    optimizer = Lookahead(torch.optim.SGD(model.parameters(), lr=0.1))
    model(rows(1)).sum().backward()
    optimizer.step()
    set_the_peak()


warnings.simplefilter("ignore")
finish(**(globals()[sys.argv[1]]() or {}))

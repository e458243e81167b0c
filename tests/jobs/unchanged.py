"""Prints results, warnings and errors that must be the same traced and untraced."""

import copy
import hashlib
import inspect
import pickle
import sys
import traceback
import warnings

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, TensorDataset


def digest(tensors):
    values = [tensor.detach().float().flatten().tolist() for tensor in tensors]
    return hashlib.sha256(repr(values).encode()).hexdigest()


def train(name, forward=lambda model, x: model(x), wrap_step=lambda step: step):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(16, 32), nn.Dropout(0.1), nn.GELU(), nn.Linear(32, 1))
    optimizer = torch.optim.AdamW(model.parameters())
    step = wrap_step(lambda: optimizer.step())
    data = TensorDataset(torch.randn(24, 16))
    for (x,) in DataLoader(data, 8, shuffle=True, num_workers=1):
        optimizer.zero_grad()
        forward(model, x).float().square().mean().backward()
        step()
    print(name, digest(model.parameters()), len(pickle.dumps(copy.deepcopy(model))))


def autocast(model, x):
    with torch.autocast("cpu", torch.bfloat16):
        return model(x)


def offloaded(model, x):
    with torch.autograd.graph.save_on_cpu():
        return model(x)


class Broken(TensorDataset):
    def __getitem__(self, index):
        raise KeyError("no such item")


def eager():
    train("plain")
    train("autocast", autocast)
    train("save_on_cpu", offloaded)
    for reentrant in (True, False):
        train(
            "checkpoint",
            lambda m, x, r=reentrant: checkpoint(m, x.requires_grad_(), use_reentrant=r),
        )
    with torch.profiler.profile(profile_memory=True) as profile:
        train("profiled")
    print(sorted((e.key, e.count) for e in profile.key_averages() if e.key.startswith("aten::")))
    print(digest([torch.func.vmap(torch.func.grad(lambda x: x.sin().sum()))(torch.ones(3, 2))]))

    # Saved-tensor hooks would switch this check off.
    y = torch.ones(3, requires_grad=True).exp()
    y.add_(1)
    try:
        y.sum().backward()
    except RuntimeError as error:
        print(error)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        DataLoader(range(4), num_workers=1000)
        list(DataLoader(range(4), pin_memory=True))
    print([(warning.filename, warning.lineno) for warning in caught])
    for workers in (0, 1):
        try:
            list(DataLoader(Broken(torch.ones(2)), num_workers=workers))
        except KeyError:
            print(traceback.format_exc() if sys.version_info >= (3, 11) else "KeyError")
    print(inspect.signature(DataLoader), sorted(vars(DataLoader(range(4)))))


def compiled():
    from torch._dynamo.utils import counters

    models = {}

    def forward(model, x):
        return models.setdefault(model, torch.compile(model, backend=sys.argv[2], fullgraph=True))(
            x
        )

    train("compiled model", forward)
    train("compiled step", wrap_step=torch.compile(backend="eager"))
    print(counters["stats"]["unique_graphs"], sum(counters["graph_break"].values()))


if __name__ == "__main__":
    globals()[sys.argv[1]]()

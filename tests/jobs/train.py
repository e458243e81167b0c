"""train.py MODEL [count-saved]: three steps of Adam."""

import collections
import contextlib
import sys

import models
import torch
from oracle import DEVICE, bytes_of, finish


class SavedCounter:
    """The peak of distinct saved storages, by saved-tensor hooks. For an untraced run."""

    def __init__(self, model):
        self.parameters = {p.untyped_storage().data_ptr() for p in model.parameters()}
        self.holders = collections.Counter()
        self.live = {}
        self.peak, self.by_module = 0, {}
        self.modules = ["(no module)"]
        for name, module in model.named_modules():
            module.register_forward_pre_hook(lambda *_, name=name: self.modules.append(name))
            module.register_forward_hook(self.leave)

    def leave(self, *_):
        self.modules.pop()

    def hold(self, tensor):
        address = tensor.untyped_storage().data_ptr()
        self.holders[address] += 1
        if address not in self.parameters:
            self.live.setdefault(address, (tensor.untyped_storage().nbytes(), self.modules[-1]))
        total = sum(size for size, _ in self.live.values())
        if total > self.peak:
            self.peak, self.by_module = total, collections.Counter()
            for size, module in self.live.values():
                self.by_module[module] += size
        return Packed(self, tensor.detach(), address)

    def let_go(self, address):
        self.holders[address] -= 1
        if self.holders[address] == 0:
            self.live.pop(address, None)


class Packed:
    def __init__(self, counter, tensor, address):
        self.counter, self.tensor, self.address = counter, tensor, address

    def __del__(self):
        self.counter.let_go(self.address)


model, loss = getattr(models, sys.argv[1])()
model.to(DEVICE)
optimizer = torch.optim.Adam(model.parameters())
counter = SavedCounter(model) if "count-saved" in sys.argv else None
hooks = counter and torch.autograd.graph.saved_tensors_hooks(counter.hold, lambda p: p.tensor)
with hooks or contextlib.nullcontext():
    for _ in range(3):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
finish(
    parameter_bytes=bytes_of(model.parameters()),
    buffer_bytes=bytes_of(model.buffers()),
    saved=counter and counter.peak,
    saved_by_module=counter and counter.by_module,
)

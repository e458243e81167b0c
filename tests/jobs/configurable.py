"""configurable.py MODEL [KEY=VALUE]...: a training job that takes the keys of `pinscope whatif`."""

import contextlib
import fnmatch
import os
import sys
import time

settings = dict(word.split("=") for word in sys.argv[2:])
if settings.get("expandable_segments") == "true":
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"

import torch  # noqa: E402
import torch.distributed as dist  # noqa: E402
from models import Potential  # noqa: E402
from oracle import DEVICE, finish  # noqa: E402
from torch import nn  # noqa: E402
from torch.utils.checkpoint import checkpoint  # noqa: E402
from torch.utils.data import DataLoader, TensorDataset, default_collate  # noqa: E402


def repeated(sample, batches, batch_size):
    return TensorDataset(sample.expand(batches * batch_size, *sample.shape))


class Language(nn.Module):
    def __init__(self, width=512, depth=6):
        super().__init__()
        self.embed = nn.Embedding(4000, width)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, 8, 4 * width, batch_first=True) for _ in range(depth)
        )
        self.head = nn.Linear(width, 4000)

    def forward(self, tokens):
        x = self.embed(tokens)
        for layer in self.layers:
            x = layer(x)
        return nn.functional.cross_entropy(self.head(x).flatten(0, 1), tokens.flatten())


class Residual(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.body = nn.Sequential(
            *(nn.Conv2d(width, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU()),
            *(nn.Conv2d(width, width, 3, padding=1), nn.BatchNorm2d(width)),
        )

    def forward(self, x):
        return torch.relu(x + self.body(x))


class Vision(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 48, 3, padding=1)
        self.layers = nn.Sequential(*(Residual(48) for _ in range(6)))

    def forward(self, images):
        return self.layers(self.stem(images)).mean()


class Mlp(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            *(
                nn.Sequential(nn.Linear(768, 3072), nn.GELU(), nn.Linear(3072, 768))
                for _ in range(6)
            )
        )

    def forward(self, x):
        return self.layers(x).square().mean()


class Forces(nn.Module):
    def __init__(self):
        super().__init__()
        self.potential = Potential(width=128)

    def forward(self, positions):
        positions = positions.flatten(0, 1).clone().requires_grad_()
        atoms = torch.arange(len(positions), device=DEVICE)
        senders, receivers = (
            atoms.repeat(30),
            atoms.repeat_interleave(30, output_size=30 * len(atoms)),
        )
        energy = self.potential(atoms % 4, positions, senders, receivers)
        (slope,) = torch.autograd.grad(energy, positions, create_graph=True)
        return energy**2 + slope.square().mean()


class Reader(nn.Linear):
    """So slow that the queues fill."""

    def __init__(self):
        super().__init__(1, 1)

    def forward(self, batch):
        time.sleep(0.25)
        return (batch[0, 0, 0] * self.weight).sum()


MODELS = {
    "transformer": (Language, torch.zeros(256, dtype=torch.long)),
    "cnn": (Vision, torch.zeros(3, 96, 96)),
    "mlp": (Mlp, torch.zeros(200, 768)),
    "gnn": (Forces, torch.zeros(200, 3)),
    "loader": (Reader, torch.zeros(300, 1000)),
}


def wrap(model, pattern, call):
    for name, module in model.named_modules():
        if name.count(".") == pattern.count(".") and fnmatch.fnmatch(name, pattern):
            module.forward = lambda *inputs, forward=module.forward: call(forward, *inputs)


def slow_collate(samples):
    time.sleep(0.05)  # so that the loop has dropped its last batch before the next one is made
    return default_collate(samples)


def offloading():
    return torch.autograd.graph.save_on_cpu(pin_memory=True)


def offloaded(forward, *inputs):
    with offloading():
        return forward(*inputs)


def distributed(model):
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl")
    if "shard" in settings:
        from torch.distributed.fsdp import fully_shard

        for module in [*model.layers, model]:
            fully_shard(module)
        return model
    is_view = settings.get("gradient_as_bucket_view") == "true"
    return nn.parallel.DistributedDataParallel(model.cuda(), gradient_as_bucket_view=is_view)


make, sample = MODELS[sys.argv[1]]
model = make()
if "checkpoint" in settings:
    wrap(model, settings["checkpoint"], lambda *call: checkpoint(*call, use_reentrant=False))
if settings.get("offload", "all") != "all":
    wrap(model, settings["offload"], offloaded)
is_reader = make is Reader
model = distributed(model) if "RANK" in os.environ and not is_reader else model.to(DEVICE)
optimizer = None if is_reader else torch.optim.AdamW(model.parameters())

batch_size = int(settings.get("batch_size", 16))
workers = int(settings.get("num_workers", 2 if is_reader else 0))
loader = DataLoader(
    repeated(sample, 12 if is_reader else 3, batch_size),
    batch_size=batch_size,
    num_workers=workers,
    collate_fn=slow_collate if is_reader else None,
    prefetch_factor=int(settings.get("prefetch_factor", 2)) if workers else None,
    pin_memory=settings.get("pin_memory", str(is_reader).lower()) == "true",
)
for (batch,) in loader:
    model.zero_grad()
    with (
        offloading() if settings.get("offload") == "all" else contextlib.nullcontext(),
        torch.autocast(DEVICE, torch.bfloat16, enabled="amp" in settings),
    ):
        loss = model(batch.to(DEVICE, non_blocking=True))
    loss.backward()
    if optimizer:
        optimizer.step()
if dist.is_initialized():
    dist.destroy_process_group()
finish()

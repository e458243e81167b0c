"""allocate.py CASE: small jobs whose memory follows from arithmetic."""

import contextlib
import os
import random
import signal
import sys
import threading

import numpy
import torch
from oracle import DEVICE, bytes_of, finish
from torch import nn
from torch.utils.checkpoint import checkpoint

MIB = 1 << 20


def block(size, **options):
    return torch.empty(size, dtype=torch.uint8, **{"device": DEVICE, **options})


def churn():
    """Odd sizes, taken and dropped at random, with the cache emptied on the way."""
    rng, live = random.Random(0), []
    for turn in range(400):
        if live and rng.random() < 0.45:
            live.pop(rng.randrange(len(live)))
        elif rng.random() < 0.1:
            live.append(block(rng.randrange(1, 3 * MIB), device="cpu", pin_memory=True))
        else:
            live.append(block(rng.randrange(1, rng.choice([1000, MIB, 30 * MIB]))))
        if turn % 150 == 149:
            torch.cuda.empty_cache()


def snapshot():
    _older = [block(3 * MIB), block(2048)]
    torch.cuda.memory._record_memory_history(stacks="python")
    _older.pop()
    churn()
    _kept = block(300 * MIB + 1)
    with contextlib.suppress(torch.cuda.OutOfMemoryError):
        block(1 << 40)
    torch.cuda.memory._dump_snapshot(sys.argv[2])


def three_blocks():
    first, _second = block(5 * MIB), block(7 * MIB)
    del first
    block(3 * MIB)


def out_of_memory():
    _held = block(100 * MIB)
    size = 2 * torch.cuda.get_device_properties(0).total_memory
    try:
        block(size)
    except torch.cuda.OutOfMemoryError:
        return {"asked": size}


def too_much_for_the_host():
    try:
        block(1 << 60, device="cpu")
    except RuntimeError:
        return {"asked": 1 << 60}


def killed():
    held = [block(MIB) for _ in range(37)]
    held.append(block(5 * MIB))  # the last allocation
    os.kill(os.getpid(), signal.SIGKILL)


def threads():
    ready = threading.Barrier(8)

    def work():
        for _ in range(3000):
            block(100)
        ready.wait()
        _held = block(MIB)
        ready.wait()

    workers = [threading.Thread(target=work) for _ in range(8)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def one_after_another():
    """Two children hold 30 MiB each, never together, while the parent holds 10."""
    _held = block(10 * MIB)
    for _ in range(2):
        if (child := os.fork()) == 0:
            _own = block(30 * MIB)
            os._exit(0)
        os.waitpid(child, 0)


def layers(count=4):
    stack = [nn.Sequential(nn.Linear(256, 256), nn.Tanh()) for _ in range(count)]
    return nn.Sequential(*stack).to(DEVICE), torch.randn(1024, 256, device=DEVICE)


def inference():
    model, x = layers()
    model.requires_grad_(False)
    with torch.inference_mode():
        for _ in range(5):
            model(x)
    return {"parameter_bytes": bytes_of(model.parameters())}


def no_optimizer():
    """Raw tensors: no module, and updates by hand."""
    weights = torch.randn(512, 512, device=DEVICE, requires_grad=True)
    for _ in range(4):
        (torch.ones(8, 512, device=DEVICE) @ weights).tanh().sum().backward()
        with torch.no_grad():
            weights.sub_(weights.grad, alpha=0.1)
    return {"parameter_bytes": bytes_of([weights])}


def dropped_graphs():
    """Each graph saves a resident input and is never run."""
    weights = torch.randn(256, 1, device=DEVICE, requires_grad=True)
    for x in [torch.randn(1024, 256, device=DEVICE) for _ in range(6)]:
        x @ weights


class Square(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return x * x

    @staticmethod
    def backward(context, slope):
        return 2 * slope * context.saved_tensors[0]


def custom_function():
    model, x = layers(1)
    for _ in range(2):
        Square.apply(model(x) + 1).sum().backward()


def numpy_input():
    layer = nn.Linear(256, 1)
    for _ in range(3):
        layer(torch.from_numpy(numpy.ones((1024, 256), "float32"))).sum().backward()


def checkpointed():
    model, x = layers()
    x.requires_grad_()
    for _ in range(2):
        y = x
        for layer in model:
            y = checkpoint(layer, y, use_reentrant=sys.argv[2] == "reentrant")
        y.sum().backward()


def offloaded():
    model, x = layers()
    with torch.autograd.graph.save_on_cpu(pin_memory=True):
        loss = model(x).sum()
    loss.backward()


class Task(nn.Module):
    """Never called, as in Lightning: its method is, from inside the optimizer's step."""

    def __init__(self):
        super().__init__()
        self.network, self.x = layers(2)

    def training_step(self):
        loss = self.network(self.x).sum()
        loss.backward()
        return loss


def closure():
    task = Task()
    optimizer = torch.optim.SGD(task.parameters(), lr=0.1, momentum=0.9)
    for _ in range(3):
        optimizer.step(task.training_step)
    _marker = block(64 * MIB)
    return {"parameter_bytes": bytes_of(task.parameters())}


def state_moved_to_the_host():
    model, x = layers()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    model(x).sum().backward()
    optimizer.step()
    _copies = [state["momentum_buffer"].cpu() for state in optimizer.state.values()]
    _marker = block(MIB, device="cpu")
    return {"parameter_bytes": bytes_of(model.parameters())}


def step_that_raises():
    model, _ = layers(1)
    with contextlib.suppress(ZeroDivisionError):
        torch.optim.SGD(model.parameters(), lr=0.1).step(lambda: 1 / 0)
    _marker = block(64 * MIB)


def awkward_arguments():
    """What the bootstrap looks into must not be able to harm the job, nor it hide a signal."""

    class Exploding(torch.Tensor):
        def __tensor_flatten__(self):
            if sys.argv[2] == "signal":
                signal.raise_signal(signal.SIGUSR1)
            raise OSError("not today")

    class Model(nn.Module):
        def forward(self, x, _extra):
            return x.sin().cos()

    def handler(*_):
        raise TimeoutError

    signal.signal(signal.SIGUSR1, handler)
    try:
        Model()(torch.ones(4), torch.ones(4).as_subclass(Exploding))
    except TimeoutError:
        return {"saw": "the handler's error"}


def ddp():
    torch.distributed.init_process_group("nccl" if DEVICE == "cuda" else "gloo")
    if DEVICE == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    model, x = layers()
    parallel = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(parallel.parameters(), lr=0.1)
    for _ in range(3):
        parallel(x).sum().backward()
        optimizer.step()
    _marker = block(64 * MIB)
    torch.distributed.destroy_process_group()
    return {"parameter_bytes": bytes_of(model.parameters())}


finish(**(globals()[sys.argv[1]]() or {}))

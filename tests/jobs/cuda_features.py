"""cuda_features.py CASE: the parts of CUDA whose memory only a real GPU shows in full."""

import contextlib
import ctypes
import sys
import tempfile
import time

import torch
from oracle import finish
from torch import nn

MIB = 1 << 20


def block(size):
    return torch.empty(size, dtype=torch.uint8, device="cuda")


def mlp(width=1024, layers=4):
    stack = (nn.Sequential(nn.Linear(width, width), nn.GELU()) for _ in range(layers))
    return nn.Sequential(*stack).cuda()


def train(model, x, steps=3):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    for _ in range(steps):
        optimizer.zero_grad()
        model(x).mean().backward()
        optimizer.step()
    return optimizer


def convolution():
    layers = [nn.Conv2d(3, 64, 7, stride=2, padding=3)]
    for _ in range(3):
        layers += [nn.BatchNorm2d(64), nn.ReLU(), nn.Conv2d(64, 64, 3, padding=1)]
    train(nn.Sequential(*layers).cuda(), torch.randn(64, 3, 224, 224, device="cuda"))


def compiled():
    train(torch.compile(mlp()), torch.randn(8192, 1024, device="cuda"))


def graph():
    """A captured step, and then an eager one, as for a last batch of another shape."""
    model, x = mlp(), torch.randn(65536, 1024, device="cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        optimizer = train(model, x)
    captured = torch.cuda.CUDAGraph()
    optimizer.zero_grad()
    with torch.cuda.graph(captured):
        model(x).mean().backward()
        optimizer.step()
    for _ in range(3):
        captured.replay()
    optimizer.zero_grad(set_to_none=False)
    model(x).mean().backward()
    optimizer.step()
    private = [s for s in torch.cuda.memory_snapshot() if s["segment_pool_id"] != (0, 0)]
    return {"private": sum(segment["total_size"] for segment in private)}


def record_stream():
    """The side stream lags, so each freed block waits and the next one needs a new segment."""
    side = torch.cuda.Stream()
    for _ in range(3):
        for _ in range(12):
            gathered = block(256 * MIB)
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                torch.cuda._sleep(100_000_000)
                gathered.zero_()
            gathered.record_stream(side)  # the line that makes it wait
            del gathered
        torch.cuda.synchronize()
    return {"active": torch.cuda.memory_stats()["active_bytes.all.peak"]}


def fill():
    """A leak that ends the job."""
    held = [block(3 * MIB)]
    try:
        while True:
            held.append(block(1024 * MIB))  # the line that fails
    except torch.OutOfMemoryError:
        free, total = torch.cuda.mem_get_info()
        finish(blocks=len(held) - 1, free=free, total=total)
        raise


def no_room_for_cublas():
    """PyTorch's cache has the whole card, and cuBLAS cannot take from that."""
    x = torch.randn(64, 64, device="cuda")
    block(torch.cuda.mem_get_info()[0] - 6 * MIB)
    x @ x  # the first product


def recover():
    """A batch-size finder: it halves its request until that is granted."""
    size, failures = 4 * torch.cuda.get_device_properties(0).total_memory, 0
    while True:
        with contextlib.suppress(torch.OutOfMemoryError):
            block(size + MIB)
            break
        size, failures = size // 2, failures + 1
    torch.cuda.empty_cache()
    train(mlp(), torch.randn(64, 1024, device="cuda"))
    return {"failures": failures}


def context():
    """What the card has lost beyond the reserved bytes, as each library is first used."""
    sizes = {}

    def note(stage):
        torch.cuda.synchronize()
        free, total = torch.cuda.mem_get_info()
        sizes[stage] = total - free - torch.cuda.memory_reserved()

    note("bare")
    torch.ones(8, device="cuda").sum().item()
    note("first kernels")
    train(mlp(), torch.randn(64, 1024, device="cuda"))
    note("cuBLAS")
    train(nn.Conv2d(8, 8, 3).cuda(), torch.randn(8, 8, 64, 64, device="cuda"))
    note("cuDNN")
    layer = nn.TransformerEncoderLayer(256, 4, batch_first=True).cuda().bfloat16()
    train(layer, torch.randn(8, 128, 256, device="cuda", dtype=torch.bfloat16))
    note("attention")
    torch.distributed.init_process_group(
        "nccl", store=torch.distributed.HashStore(), rank=0, world_size=1
    )
    torch.distributed.all_reduce(torch.ones(8, device="cuda"))
    note("NCCL")
    time.sleep(2)
    torch.distributed.destroy_process_group()
    return {"outside": sizes, "total": torch.cuda.mem_get_info()[1]}


def proton():
    """Triton's profiler reaches CUPTI by dlopen, where the tracer cannot see it coming."""
    import triton.profiler

    model, x = mlp(), torch.randn(64, 1024, device="cuda")
    with tempfile.TemporaryDirectory() as folder:
        triton.profiler.start(f"{folder}/profile", backend="cupti")
        train(model, x)
        triton.profiler.finalize()
        with open(f"{folder}/profile.hatchet") as profile:
            return {"profiled_kernels": profile.read().count('"time (ns)"')}


def outside_the_allocator():
    """Two GiB from the driver, as CuPy or JAX would take them beside PyTorch."""
    train(mlp(), torch.randn(64, 1024, device="cuda"))
    address = ctypes.c_uint64()
    driver = ctypes.CDLL("libcuda.so.1")
    assert driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(2048 * MIB)) == 0
    time.sleep(2)


finish(**(globals()[sys.argv[1]]() or {}))

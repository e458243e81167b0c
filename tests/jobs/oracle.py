"""What the test jobs share: PyTorch's own counters, printed as the last line."""

import ctypes
import json
import time

import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
torch.manual_seed(0)
torch.set_num_threads(1)


def pinned_reserved():
    if hasattr(torch.cuda, "host_memory_stats"):
        return torch.cuda.host_memory_stats().get("allocated_bytes.current", 0)
    # An old PyTorch has no counter, and the stand-in has one.
    total = getattr(ctypes.CDLL(None), "pinscope_dry_run_pinned_bytes", None)
    if total is None:
        return None
    total.restype = ctypes.c_size_t
    return total()


def finish(**facts):
    if DEVICE == "cuda":
        counters = torch.cuda.memory_stats()
        for size in ("requested", "allocated", "reserved"):
            facts[size] = counters.get(f"{size}_bytes.all.peak")
        facts["pinned_reserved"] = pinned_reserved()
        # PyTorch aborts if its autograd thread is still dropping Python objects at exit.
        time.sleep(0.2)
    print(json.dumps(facts), flush=True)


def bytes_of(tensors):
    return sum(tensor.numel() * tensor.element_size() for tensor in tensors)

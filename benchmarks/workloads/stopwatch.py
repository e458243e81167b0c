"""A workload takes a turn for each line of its input, and prints what that cost."""

import json
import resource
import sys
import time
from collections.abc import Callable

import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def cpu_seconds() -> float:
    """With that of the workers that have ended."""
    both = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return sum(usage.ru_utime + usage.ru_stime for usage in both)


def gpu_seconds() -> float:
    torch.cuda.synchronize()
    return time.perf_counter()


def measure(loop: Callable[[int], None], steps_of_a_turn: int) -> None:
    torch.set_num_threads(1)
    clock = gpu_seconds if DEVICE == "cuda" else cpu_seconds
    for _ in sys.stdin:
        before = clock()
        loop(steps_of_a_turn)
        seconds = clock() - before
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(json.dumps({"seconds": seconds, "maxrss_mib": peak}), flush=True)

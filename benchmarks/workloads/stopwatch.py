"""A workload takes a turn for each line of its input, and prints what that cost."""

import json
import resource
import sys
from collections.abc import Callable

import torch


def cpu_seconds() -> float:
    """With that of the workers that have ended."""
    both = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return sum(usage.ru_utime + usage.ru_stime for usage in both)


def measure(loop: Callable[[int], None], steps_of_a_turn: int) -> None:
    torch.set_num_threads(1)
    for _ in sys.stdin:
        before = cpu_seconds()
        loop(steps_of_a_turn)
        seconds = cpu_seconds() - before
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(json.dumps({"cpu_s": seconds, "maxrss_mib": peak}), flush=True)

"""What every workload prints last: its loop's CPU time, with that of its workers."""

import json
import os
import resource
import sys
from collections.abc import Callable

import torch


def measure(loop: Callable[[int], None], usual_steps: int) -> None:
    torch.set_num_threads(1)
    loop(1)
    before = sum(os.times()[:4])
    loop(int(sys.argv[1]) if len(sys.argv) > 1 else usual_steps)
    seconds = sum(os.times()[:4]) - before
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps({"cpu_s": seconds, "maxrss_mib": peak}), flush=True)

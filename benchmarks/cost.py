"""What tracing costs a job under pinscope, memray and torch.profiler, and what its trace costs.

The runs of a round share one core at the same time, so the scheduler interleaves them and a noisy
host slows them alike. A second untraced run shows the noise that is left. memray is left out unless
it is installed.
"""

import argparse
import importlib.util
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
PINSCOPE = str(Path(os.environ.get("PINSCOPE_BUILD_DIR") or HERE.parent / "build", "bin/pinscope"))
WORKLOADS = [
    f"{HERE}/workloads/{name}.py" for name in ("small_tensors", "large_tensors", "large_batches")
]
# It leaves before the profiler would spend minutes on its events.
UNDER_PROFILER = """
import os, runpy, sys, torch
del sys.argv[0]
sys.path.insert(0, os.path.dirname(sys.argv[0]))
with torch.profiler.profile(profile_memory=True, with_stack=True):
    runpy.run_path(sys.argv[0], run_name="__main__")
    os._exit(0)
"""


def launchers(folder: str) -> dict[str, list[str]]:
    python = sys.executable
    memray = [python, "-m", "memray", "run", "-qf", "--follow-fork", "-o", f"{folder}/memray"]
    return {
        "untraced": [python],
        "untraced again": [python],
        "pinscope": [PINSCOPE, "run", "-qfo", f"{folder}/trace", "--", python],
        **({"memray": memray} if importlib.util.find_spec("memray") else {}),
        "torch.profiler": [python, "-c", UNDER_PROFILER],
    }


def one_round(commands: dict[str, list[str]], job: list[str]) -> dict[str, dict[str, float]]:
    core = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]
    runs = {
        name: subprocess.Popen([*core, *words, *job], stdout=subprocess.PIPE, text=True)
        for name, words in commands.items()
    }
    return {name: json.loads(run.communicate()[0].splitlines()[-1]) for name, run in runs.items()}


def print_trace_cost(trace: str) -> None:
    before = sum(os.times()[2:4])
    report = subprocess.check_output([PINSCOPE, "report", trace, "--json", "-"])
    seconds = sum(os.times()[2:4]) - before
    blocks = json.loads(report)["tracer"]["blocks"]
    size = sum(path.stat().st_size for path in Path(trace).iterdir())
    print(
        f"  trace: {blocks:,} tensors, {size / blocks:.1f} bytes each;"
        f" report: {blocks / max(seconds, 0.01) / 1e6:.2f} M a CPU second"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=WORKLOADS, metavar="'SCRIPT ARGS'")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--without", nargs="+", default=[], metavar="TOOL")
    args = parser.parse_args()
    os.environ |= {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}
    for workload in args.workloads:
        with tempfile.TemporaryDirectory() as folder:
            commands = {n: w for n, w in launchers(folder).items() if n not in args.without}
            rounds = [one_round(commands, shlex.split(workload)) for _ in range(args.rounds)]
            print(Path(workload).name)
            for name in list(commands)[1:]:
                ratios = [each[name]["cpu_s"] / each["untraced"]["cpu_s"] for each in rounds]
                more = [
                    each[name]["maxrss_mib"] - each["untraced"]["maxrss_mib"] for each in rounds
                ]
                print(
                    f"  {name:15} CPU {statistics.median(ratios):.3f}x"
                    f" ({min(ratios):.3f} to {max(ratios):.3f}),"
                    f" memory {statistics.median(more):+.1f} MiB"
                )
            print_trace_cost(f"{folder}/trace")
        sys.stdout.flush()


if __name__ == "__main__":
    main()

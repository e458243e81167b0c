"""How much of a core `pinscope run` itself takes, beside a job with four workers and 2 GiB.

The job makes few tensors, so the time is that of sampling, and not of compacting the trace.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
MOMENTS = (0, 30, 150)


def cpu_seconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=HERE.parent / "build")
    pinscope = parser.parse_args().build / "bin" / "pinscope"
    job = [sys.executable, str(HERE / "workloads" / "slow_steps.py"), str(MOMENTS[-1])]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([pinscope, "run", "-qo", f"{folder}/trace", "--", *job]) as run,
    ):
        for begin, end in itertools.pairwise(MOMENTS):
            before = cpu_seconds(run.pid)
            time.sleep(end - begin)
            share = (cpu_seconds(run.pid) - before) / (end - begin)
            print(f"from {begin} s to {end} s: {share:.2%} of a core")


if __name__ == "__main__":
    main()

"""Measures what tracing costs a job, how large its trace is, and how fast that is read."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
PINSCOPE = HERE.parent / "build" / "bin" / "pinscope"


def output_of(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--steps", type=int, default=500)
    args = parser.parse_args()
    job = (sys.executable, HERE / "small_tensors.py", args.steps)

    with tempfile.TemporaryDirectory() as trace:
        ratios, reads = [], []
        for _ in range(args.rounds):
            plain = float(output_of(*job))
            ratios.append(float(output_of(PINSCOPE, "run", "-qfo", trace, "--", *job)) / plain)
            start = time.perf_counter()
            text = output_of(PINSCOPE, "report", trace, "--json", "-")
            reads.append(time.perf_counter() - start)
        size = sum(path.stat().st_size for path in Path(trace).iterdir())

    counts = json.loads(text)["tracer"]
    blocks, read = counts["blocks"], statistics.median(reads)
    print(
        f"CPU time against untraced: median {statistics.median(ratios):.2f}x, "
        f"{min(ratios):.2f}x to {max(ratios):.2f}x"
    )
    print(f"trace: {size / blocks:.1f} bytes and {counts['events'] / blocks:.1f} events a tensor")
    print(f"analysis: {blocks / read / 1e6:.1f} M tensors a second")


if __name__ == "__main__":
    main()

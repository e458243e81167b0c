"""Traces of each kind that the viewer, the HTML report and `top` have to open."""

import pickle
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

from bench import BUILD, JOBS, MIB, PINSCOPE, ROOT, execute, pinscope

# The demo: four workers, pinned batches, and findings.
DEMO = ROOT / "tests" / "fixtures" / "format-1.pinscope"
SPIKE = 2048 * MIB


def synthetic(folder, events, ranks=1, parameters=10, name="model"):
    """See benchmarks/synthetic_trace.cpp."""
    trace = folder / "synthetic"
    done = execute(BUILD / "benchmarks" / "synthetic_trace", trace, events, ranks, parameters, name)
    assert done.returncode == 0, done.stderr
    return trace


def empty(folder):
    assert pinscope("run", "-q", "-o", folder / "empty", "--", "true").returncode == 0
    return folder / "empty"


def killed(folder):
    """The launcher left nothing, and each process's file lacks its end."""
    trace = shutil.copytree(DEMO, folder / "killed")
    for stream in trace.glob("*.stream"):
        if "launcher" in stream.name:
            stream.unlink()
        else:
            stream.write_bytes(stream.read_bytes()[: stream.stat().st_size * 9 // 10])
    return trace


def imported(folder):
    snapshot = folder / "snapshot.pickle"
    assert pinscope("export", DEMO, "--format", "torch-snapshot", "-o", snapshot).returncode == 0
    return snapshot


def two_devices(folder, with_times):
    """Device 1 peaks at 3 MiB while device 0, which ends up with 2 MiB, has 1 MiB."""

    def entry(action, address, size, time):
        times = {"time_us": 10**15 + 1000 * time} if with_times else {}
        return {"action": action, "addr": address * MIB, "size": size * MIB, **times}

    block = {"size": MIB, "state": "active_allocated"}
    segment = {"device": 0, "address": 16 * MIB, "total_size": 2 * MIB, "blocks": [block, block]}
    histories = [
        [entry("alloc", 16, 1, 0), entry("alloc", 17, 1, 30)],
        [entry("alloc", 64, 3, 10), entry("free_requested", 64, 3, 20)],
    ]
    path = folder / "two.pickle"
    path.write_bytes(pickle.dumps({"segments": [segment], "device_traces": histories}))
    return path


EVERY_KIND = {
    "empty": empty,
    "killed": killed,
    "imported": imported,
    "timeless": lambda folder: two_devices(folder, with_times=False),
    "many ranks": lambda folder: synthetic(folder, 1, ranks=64),
}


def main_peak(report):
    devices = [memory for memory in report["memory"] if memory["space"] == "device"]
    return max((memory["peak_allocated_bytes"] for memory in devices), default=None)


@contextmanager
def running_job(folder):
    """Yields the trace and a function that makes the job keep so many more MiB. 0 ends it."""
    trace = folder / "running"
    command = [PINSCOPE, "run", "-q", "-o", trace, "--", sys.executable, JOBS / "on_request.py"]
    job = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def keep(mebibytes):
        print(mebibytes, file=job.stdin, flush=True)
        assert job.stdout.readline() == ("kept\n" if mebibytes else "")

    try:
        yield trace, keep
    finally:
        job.stdin.close()
        job.wait()


def eventually(attempt):
    deadline = time.monotonic() + 60
    while not attempt():
        assert time.monotonic() < deadline
        time.sleep(0.05)

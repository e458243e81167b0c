"""Runs pinscope where /dev/shm is small, or where a mock cgroup has a memory limit."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from bench import PINSCOPE, Traced, execute, report_of


def with_mount(*mount):
    """The words before a command that is to see this mount, in a namespace of its own."""
    words = ["unshare", "-rm", "sh", "-c", f'mount {" ".join(map(str, mount))} && exec "$@"', "sh"]
    try:
        is_allowed = execute(*words, "true").returncode == 0
    except FileNotFoundError:
        is_allowed = False
    if not is_allowed:
        pytest.skip("this machine does not allow mounts in a user namespace")
    return words


def _resident_bytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def _child_of(pid, name):
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            text = stat.read_text()
        except OSError:
            continue
        if f"({name}" in text and text.rsplit(")", 1)[1].split()[1] == str(pid):
            return int(stat.parent.name)
    return None


def run_in_mock_cgroup(folder, limit, *command):
    """Plays the kernel: past the limit, it counts a kill and then makes it."""
    root = folder / "cgroup"
    paths = {line.split(":", 2)[2] for line in Path("/proc/self/cgroup").read_text().splitlines()}
    groups = [Path(f"{base}{path}") for base in (root, root / "memory") for path in {"/", *paths}]

    def write(names, text):
        for group in groups:
            group.mkdir(parents=True, exist_ok=True)
            for name in names:
                (group / "next").write_text(text)
                (group / "next").replace(group / name)

    write(["memory.max", "memory.limit_in_bytes"], f"{limit}\n")
    write(["memory.events", "memory.oom_control"], "oom_kill 0\n")
    trace = folder / "limited.pinscope"
    words = [*with_mount("--bind", root, "/sys/fs/cgroup"), PINSCOPE, "run", "-f", "-o", trace]
    with subprocess.Popen([*words, "--", *command], stderr=subprocess.PIPE, text=True) as launcher:
        job = None
        while launcher.poll() is None:
            time.sleep(0.01)
            job = job or _child_of(launcher.pid, "python")
            try:
                is_over = job is not None and _resident_bytes(job) > limit
            except OSError:
                break
            if is_over:
                write(["memory.events", "memory.oom_control"], "oom_kill 1\n")
                os.kill(job, signal.SIGKILL)
                break
        page = launcher.communicate()[1]
    done = subprocess.CompletedProcess(words, launcher.returncode, "", page)
    traced = Traced(done, trace, report_of(trace))
    if traced.report["hosts"][0]["cgroup_limit_bytes"] != limit:
        pytest.skip("this machine mounts its memory cgroup elsewhere than /sys/fs/cgroup")
    return traced

"""Jobs that exit with 0 although something went wrong, and what `check` makes of each."""

import sys

import pytest
from bench import pinscope
from schemas import validate

JOB = """\
import concurrent.futures, multiprocessing, threading, torch

FITS, TOO_MANY = 8, 60_000

def train(*batches):
    model = torch.nn.Sequential(*(torch.nn.Linear(1024, 1024) for _ in range(2))).cuda()
    optimizer = torch.optim.SGD(model.parameters())
    for rows in batches:
        model(torch.randn(rows, 1024, device="cuda")).sum().backward()
        optimizer.step()

def attempt(work, *arguments):
    try:
        work(*arguments)
    except torch.OutOfMemoryError:
        pass

def in_a_thread(work, *arguments):
    thread = threading.Thread(target=work, args=arguments)
    thread.start()
    thread.join()

def in_a_child(*batches):
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        attempt(pool.submit(train, *batches).result)

def save():
    torch.ones(8, device="cuda").half().cpu()

if __name__ == "__main__":
    {}
"""
# The job's last line, the outcome of its failed request, and whether it did all its work.
ENDINGS = {
    "a thread runs out": ("in_a_thread(train, FITS, TOO_MANY); save()", "ended_job", False),
    "a training thread fails": ("in_a_thread(train, FITS, FITS, -1); save()", None, False),
    "another thread fails": ("train(FITS, FITS); in_a_thread(int, 'x')", None, True),
    "it saves and leaves": ("attempt(train, FITS, TOO_MANY); save()", "gave_up", False),
    "it tries again": ("attempt(train, TOO_MANY); train(FITS, FITS)", "recovered", True),
    "a child tries first": ("in_a_child(TOO_MANY); train(FITS, FITS)", "recovered", True),
}


def run_job(dry_run, last_line):
    script = dry_run.folder / "job.py"
    script.write_text(JOB.format(last_line))
    dry_run.gpu = "512MiB"
    return dry_run.run(sys.executable, script)


@pytest.mark.parametrize("name", ENDINGS)
def test_check_passes_only_if_the_job_did_its_work(dry_run, name):
    last_line, outcome, has_finished = ENDINGS[name]
    traced = run_job(dry_run, last_line)
    validate(traced.report)
    outcomes = [each["outcome"] for each in traced.report["out_of_memory"]]
    assert outcomes == ([outcome] if outcome else [])
    assert (traced.report["verdict"]["answer"] == "fits") == (has_finished and not outcome)
    assert pinscope("check", traced.trace).returncode == (0 if has_finished else 1)


def test_a_batch_that_was_skipped_counts_towards_a_budget(dry_run):
    traced = run_job(dry_run, "attempt(train, 4 * TOO_MANY); train(FITS, FITS)")
    assert traced.memory("device")["peak_reserved_bytes"] < 100 << 20
    done = pinscope("check", traced.trace, "--budget", "device=100MiB")
    assert done.returncode == 1 and "ran out of memory" in done.stdout
    assert pinscope("check", traced.trace, "--budget", "device=2GiB").returncode == 0
    assert pinscope("check", traced.trace, "--baseline", "").returncode == 2

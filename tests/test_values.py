"""The values that a dry run computes, and what it concludes where it can only estimate them."""

import math
import subprocess
import sys

import pytest
import value_checks
from bench import JOBS, MIB, line_with, pinscope
from schemas import validate

pytestmark = pytest.mark.analysis

JOB = "estimated.py"
NO_TIME = ["--compute-time", 0]


def estimated(bench, way, *options, status=0):
    traced = bench.job(JOB, way, 0, options=[*NO_TIME, *options], status=status)
    validate(traced.report)
    assert traced.report["tracer"]["blind"] == []
    return traced, traced.report["verdict"]


def assert_is_named(verdict, way, effect):
    place = f"{JOB}:{line_with(JOBS / JOB, f' the {way}')}"
    estimate = next(each for each in verdict["estimates"] if each["place"].endswith(place))
    assert estimate["effect"] == effect and place in verdict["summary"]


@pytest.mark.parametrize("name", value_checks.IN_A_DRY_RUN)
def test_shapes_and_losses_equal_those_of_a_cpu_run(dry_run, name):
    value_checks.IN_A_DRY_RUN[name](dry_run)


def test_ranks_learn_each_others_lengths(dry_run):
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    job = [sys.executable, *torchrun, JOBS / "uneven_ranks.py"]
    traced = dry_run.run(*job, options=["--gpus", 2])
    truths = {"gathered": [100, 3000], "stacked": [100, 3000], "sum": 3100, "most": 3000}
    truths |= {"sent": 3000, "shuffled": [100, 3000], "steps": [2, 4]}
    assert traced.facts.items() >= truths.items()
    assert traced.report["verdict"]["estimates"] == []


def test_nested_and_sparse_results_do_not_stop_the_computing(dry_run):
    job = """import torch
layer = torch.nn.TransformerEncoderLayer(32, 4, 64, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 1).cuda().eval().requires_grad_(False)
padding = torch.arange(10).cuda() >= torch.tensor([[4], [7]]).cuda()
model(torch.randn(2, 10, 32).cuda(), src_key_padding_mask=padding)
print(padding.to_sparse()._nnz())
"""
    traced = dry_run.run(sys.executable, "-c", job)
    assert (traced.done.stdout, traced.report["verdict"]["answer"]) == ("9\n", "fits")


def test_computing_is_not_in_the_jobs_own_figures(dry_run):
    job = "import os, sys, torch, time\n"
    job += "x = torch.ones(1 << 26, device='cuda')\n"
    job += "print(int(torch.cat([x, x + 1]).sum(dtype=torch.int64)) if sys.argv[1:] else 0)\n"
    # The libraries' destructors touch pages, which only some runs would sample.
    job += "time.sleep(0.5); sys.stdout.flush(); os._exit(0)"
    # PSS depends on who else has PyTorch loaded, so a process has it throughout.
    neighbour = [sys.executable, "-uc", "import sys, torch; print(); sys.stdin.read()"]
    with subprocess.Popen(neighbour, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as sharing:
        sharing.stdout.readline()
        silent, reading = (dry_run.run(sys.executable, "-c", job, *way) for way in ([], ["read"]))
    assert reading.done.stdout == f"{3 << 26}\n"
    on_cpu = [m for m in reading.report["memory"] if m["space"] == "cpu"]
    assert all(memory["peak_allocated_bytes"] < MIB for memory in on_cpu)
    # The values took over 1 GiB.
    for figure in ("peak_rss_bytes", "peak_pss_bytes"):
        before, after = (run.report["processes"][0]["usage"][figure] for run in (silent, reading))
        assert after < before + 128 * MIB


def test_logging_estimates_needs_no_further_run(dry_run):
    traced, verdict = estimated(dry_run, "logging")
    assert verdict["answer"] == "fits" and verdict["needs_at_most_bytes"] is None
    assert {each["effect"] for each in verdict["estimates"]} == {"none"}
    assert not list(traced.trace.glob("*.rerun"))
    assert all(map(math.isfinite, traced.facts["losses"]))


def test_the_range_of_a_mask_is_that_of_selecting_no_row_and_every_row(dry_run):
    least, most = (dry_run.job(JOB, "mask", bias) for bias in (-100, 100))
    assert most.report["verdict"]["estimates"] == []
    traced, verdict = estimated(dry_run, "mask")
    assert_is_named(verdict, "mask", "size")
    assert verdict["answer"] == "fits"
    assert verdict["needs_bytes"] < verdict["needs_at_most_bytes"] == most.facts["reserved"]
    for budget, status in ((most.facts["reserved"], 0), (most.facts["reserved"] - 1, 1)):
        assert pinscope("check", traced.trace, "--budget", f"device={budget}").returncode == status

    dry_run.gpu = str(most.facts["allocated"] - MIB)
    _, verdict = estimated(dry_run, "mask")
    assert verdict["answer"] == "cannot tell"
    assert_is_named(verdict, "mask", "size")
    assert verdict["needs_at_least_bytes"] == least.facts["allocated"]

    dry_run.gpu = str(traced.facts["allocated"] - MIB)
    failed, verdict = estimated(dry_run, "mask", status=1)
    assert verdict["answer"] == "cannot tell"
    assert "sizes that the dry run estimated" in " ".join(failed.findings[0]["evidence"])


def test_every_expert_gets_tokens_and_none_is_lost(dry_run):
    traced, verdict = estimated(dry_run, "experts")
    assert all(min(counts) > 0 and sum(counts) == 2 * 4096 for counts in traced.facts["tokens"])
    assert_is_named(verdict, "experts", "size")
    assert verdict["answer"] == "fits" and verdict["needs_at_most_bytes"] > verdict["needs_bytes"]


@pytest.mark.parametrize(
    ("way", "effect", "worst_mib"),
    [
        ("empty", "size", 17 * 32),
        ("loop", "size", 16 * 32),
        ("numpy", "size", 2 * 8 * 16),
        ("confident", "size", 8 * 32),
        ("fewer", "size", 16 * 32),
        ("sparse", "size", 16 * 32),
        ("branch", "branch", 2 * 8 * 16),
    ],
)
def test_a_size_that_goes_through_python_gets_its_worst_case(dry_run, way, effect, worst_mib):
    _, verdict = estimated(dry_run, way)
    assert_is_named(verdict, way, effect)
    assert verdict["answer"] == "fits" and verdict["needs_at_most_bytes"] > worst_mib * MIB


@pytest.mark.parametrize(
    ("way", "options", "effect"),
    [
        ("float", [], "unbounded"),
        ("search", [], "unbounded"),
        ("classes", [], "unbounded"),
        ("mask", ["--no-rerun"], "unchecked"),
    ],
)
def test_a_size_with_no_known_worst_case_is_not_said_to_fit(dry_run, way, options, effect):
    traced, verdict = estimated(dry_run, way, *options)
    assert_is_named(verdict, way, effect)
    assert verdict["answer"] == "cannot tell" and verdict["headroom_bytes"] is None
    checked = pinscope("check", traced.trace, "--budget", "device=30GiB")
    assert checked.returncode == 1 and "may be too low" in " ".join(checked.stdout.split())
    assert pinscope("check", traced.trace, "--baseline", traced.trace).returncode == 1
    assert pinscope("check", traced.trace, "--budget", "cpu=1GiB").returncode == 0

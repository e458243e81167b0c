"""What a dry run finds out by running a job again after it ran out of memory."""

import pytest
from bench import MIB, pinscope, report_of
from schemas import validate

JOB = "too_large.py"
WEIGHTS = 6 * 64 * MIB


def on_a_small_card(bench, *arguments, options=()):
    bench.gpu = "1GiB"
    traced = bench.job(JOB, *arguments, options=options, status=1)
    validate(traced.report)
    assert traced.report["verdict"]["answer"] == "does not fit"
    return traced, traced.report["verdict"]


def test_the_need_is_the_peak_on_a_card_that_is_large_enough(dry_run, tmp_path):
    truth = dry_run.job(JOB, "endless", options=["--steps", 3]).facts
    (logs := tmp_path / "logs").mkdir()
    options = ["--allow-write", logs]
    traced, verdict = on_a_small_card(dry_run, "endless", logs / "log", options=options)
    assert traced.memory("device")["at_peak"]["optimizer_state"] == 0
    assert verdict["needs_bytes"] == truth["reserved"]
    full = verdict["full_peak"]
    assert full["peak_allocated_bytes"] == truth["allocated"]
    assert full["at_peak"]["optimizer_state"] == 2 * WEIGHTS
    excess = truth["allocated"] / (1024 * MIB) - 1
    assert f"{excess:.2f} GiB more than the card has room for" in verdict["summary"]
    assert "on a larger card" in traced.done.stderr
    # The job's own output, and its files, are those of one run.
    assert traced.done.stderr.count("Traceback") == 1 and traced.done.stdout == ""
    assert (logs / "log").read_text() == "started\n"

    assert report_of(traced.trace / "whole.rerun")["out_of_memory"] == []
    assert pinscope("run", "-qfo", traced.trace, "--", "true").returncode == 0
    assert not list(traced.trace.glob("*.rerun"))


def test_a_search_for_the_batch_size_sees_its_errors_again(dry_run):
    traced, verdict = on_a_small_card(dry_run, "search")
    again = report_of(traced.trace / "whole.rerun")
    assert [each["requested_bytes"] for each in again["out_of_memory"]] == [16384 * MIB, 2048 * MIB]
    assert 4 * WEIGHTS < verdict["needs_bytes"] < 4096 * MIB


@pytest.mark.parametrize("options", [[], ["--no-rerun"]])
def test_a_leak_is_given_no_need(dry_run, options):
    traced, verdict = on_a_small_card(dry_run, "leak", options=options)
    assert verdict["needs_bytes"] is None
    assert ("may grow without end" in verdict["summary"]) == (not options)
    assert len(list(traced.trace.glob("*.rerun"))) == (not options)

"""`run --max-size`, against PyTorch's counters. tests/unit/thinning_test.cpp has random jobs."""

from bench import JOBS, MIB, line_with, pinscope
from checks import assert_counters_agree, assert_sound
from schemas import validate

STEPS = 1500


def test_a_long_job_keeps_its_peak_its_steps_and_its_live_set(dry_run):
    traced = dry_run.job("long_run.py", options=["--max-size", "8MiB"], env={"STEPS": str(STEPS)})
    report, job = traced.report, JOBS / "long_run.py"
    validate(report)
    assert_sound(traced)
    assert_counters_agree(traced)
    assert sum(path.stat().st_size for path in traced.trace.iterdir()) < 8 * MIB
    assert "were thinned" in " ".join(report["run"]["caveats"])
    assert report["tracer"]["blocks"] < STEPS * 1000
    assert report["run"]["steps"] == report["loaders"][0]["batches"] == STEPS

    device = traced.memory("device")
    assert device["peak_moment"]["step"] == 151
    assert device["top_sites"][0]["line"] == line_with(job, "# the spike")
    assert device["at_peak"]["optimizer_state"] > 2 * device["at_peak"]["parameters"] > 0
    (held,) = report["post_mortem"]["memory"]
    assert held["allocated_bytes"] == traced.facts["at_end"]
    leak = held["top_sites"][0]
    assert (leak["line"], leak["blocks"]) == (line_with(job, "# the leak"), STEPS // 10)
    assert "steady-growth" in [finding["id"] for finding in report["findings"]]
    assert pinscope("report", traced.trace, "--html", "-").returncode == 0

"""Each sample raises its own finding and no other; its control and its advice raise none."""

import re
import sys
from dataclasses import dataclass

import limits
import pytest
from bench import MIB, NO_WATCHDOG, ROOT, Bench, line_with, pinscope
from predictions import fullest
from schemas import validate

pytestmark = pytest.mark.analysis

SAMPLES = ROOT / "samples" / "findings"


@dataclass(frozen=True)
class Sample:
    id: str
    line: str | None  # the text of the line that it has to name
    advice: str  # in the fix that --fix follows
    bytes: int | None = None
    saves: tuple = ()  # the space and size in which --fix has to match the prediction
    also: tuple = ()  # what is true of the sample as well
    gpu: str | None = "a100-40gb"
    status: int = 0

    @property
    def path(self):
        return SAMPLES / f"{self.id.replace('-', '_')}.py"


DEVICE, PINNED = ("device", "allocated"), ("pinned", "reserved")
BLOCK = 4 << 20  # a Linear(1024, 1024)'s weight
LOADER = "DataLoader("

CASES = [
    Sample("pinned-rounding", "= " + LOADER, "batch_size=3", None, PINNED, ("prefetch-memory",)),
    Sample("pinned-cache-idle", "pin_memory()", "_host_emptyCache", 112 * MIB, PINNED,
           ("fragmentation",)),
    Sample("pinning-ineffective", "= " + LOADER, "pin_memory() method", 48 * MIB),
    Sample("prefetch-memory", "= " + LOADER, "prefetch_factor=1", None, ("shared", "allocated"),
           gpu=None),
    Sample("worker-copy-on-write", "= " + LOADER, "one NumPy array", gpu=None),
    Sample("batches-retained", "= " + LOADER, "clone()", gpu=None),
    Sample("shm-limit", "= " + LOADER, "num_workers=4, prefetch_factor=1", gpu=None, status=1),
    Sample("fd-limit", "= " + LOADER, "file_system", gpu=None, status=1),
    Sample("host-limit", "output = model(", "running sum", also=("steady-growth",), gpu=None),
    Sample("loader-starved", "= " + LOADER, "num_workers=", gpu=None),
    Sample("worker-restart", "= " + LOADER, "persistent_workers=True", gpu=None),
    Sample("gpu-unused", "model = ", 'model.to("cuda")', 4 * (257 * 512 + 513 * 10)),
    Sample("device-oom", ".backward()", "batch_size=16", 64 * MIB,
           also=("saved-tensors-dominate",), gpu="1GiB", status=1),
    Sample("saved-tensors-dominate", "autograd.grad(", "save_on_cpu", None, DEVICE,
           ("pinned-rounding", "fragmentation")),
    Sample("graph-retained", "total = total", "detach()", 11 * 10 * MIB, DEVICE),
    Sample("graph-without-backward", "error = ", "no_grad", 8 * 16 * MIB, DEVICE),
    Sample("reference-cycle", "features = model(", "weakref", 15 * 16 * MIB, DEVICE),
    Sample("steady-growth", "predictions = ", "running sum", 10 * 8 * MIB, DEVICE),
    Sample("kept-tensors", "similarities = ", "delete similarities", 256 * MIB, DEVICE,
           ("fragmentation",)),
    Sample("stored-tensors", "torch.load(", "map_location", 4 * (4 * BLOCK + 8192), DEVICE),
    Sample("worker-memory", "np.full(", "before the workers start", also=("steady-growth",),
           gpu=None),
    Sample("malloc-retention", "np.ones(", "malloc_trim", gpu=None),
    Sample("host-growth", None, "find the process", gpu=None),
    Sample("setup-peak", "torch.zeros(", "list of the pairs", gpu=None),
    Sample("float-images", "torch.zeros(", "uint8", 5000 * 4 * 84 * 84 * 4, DEVICE),
    Sample("idle-loader", "validation = ", "anew", 4 * 8 * MIB, gpu=None),
    Sample("pinned-mappings", "cache = [", "slices of one", also=("pinned-rounding",)),
    Sample("pageable-copies", "= " + LOADER, "pin_memory=True", 10 * 16 * MIB),
    Sample("made-on-cpu", "torch.randn(", "device=", 64 * MIB),
    Sample("slow-collections", "        gc.collect()", "do not call gc.collect()", gpu=None),
    Sample("frequent-syncs", "bool(each)", "read the result once"),
    Sample("untrained-parameters", "target = ", "requires_grad_(False)", 8 * (4 * BLOCK + 8192),
           DEVICE),
    Sample("earlier-models", "model = nn.", "drop every reference", 3 * 4 * 4 * (4 * BLOCK + 8192)
           + 3 * 8 * 4, DEVICE),
    Sample("recompilation", "model(torch.ones(", "keep the shape of", gpu=None),
    Sample("outlier-batch", "pad_sequence(", "1600 is at most 250", None, DEVICE,
           ("saved-tensors-dominate", "fragmentation")),
    Sample("fragmentation", "torch.empty(", "expandable_segments:True", 136 * MIB,
           ("device", "reserved"), ("device-oom",), gpu="256MiB", status=1),
    Sample("optimizer-peak", "optimizer.step()", "fused=True", 24 * (BLOCK + 4096), DEVICE),
    Sample("ddp-bucket-copy", "model = Dist", "gradient_as_bucket_view=True", 24 * (BLOCK + 4096)),
    Sample("replicated-state", "model = Dist", "FSDP", None, DEVICE),
    Sample("foreign-device", "table = torch.zeros", "set_device", 64 * MIB),
    Sample("rank-imbalance", "energy = model(", "budget",
           also=("saved-tensors-dominate", "fragmentation", "outlier-batch")),
    Sample("data-parallel", "scores = model(", "DistributedDataParallel"),
]  # fmt: skip


def with_64_mib_of_shared_memory():
    return limits.with_mount("-t", "tmpfs", "-o", "size=64m", "tmpfs", "/dev/shm")


def run(sample, folder, *arguments, status=0):
    bench = Bench(folder, "dry-run" if sample.gpu else "cpu", gpu=sample.gpu, protects_files=False)
    command = [sys.executable, sample.path, *arguments]
    if sample.id == "host-limit":
        return limits.run_in_mock_cgroup(folder, 1100 * MIB, *command)
    if sample.id == "shm-limit" and "--control" not in arguments:
        command[:0] = with_64_mib_of_shared_memory()
    if sample.id == "data-parallel" and "--fix" not in arguments:
        return bench.run(*command, options=["--gpus", 2])
    if "torchrun" in sample.path.read_text():
        command[1:1] = ["-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
        # No quick start: FSDP leaves a weight in a cycle, so the collector's timing sets its peak.
        env = {**NO_WATCHDOG, "PYTHONPATH": str(folder)}
        return bench.run(*command, options=["--gpus", 2], env=env)
    return bench.run(*command, status=status, env=NO_WATCHDOG)


def findings_of(traced, timed=None):
    """Of the findings that go by the clock, only the one named `timed`."""
    asked_for = [finding for finding in traced.report["findings"] if finding["id"] == timed]
    return {finding["id"]: finding for finding in traced.findings + asked_for}


def assert_advice_removes(sample, folder):
    fixed = run(sample, folder, "--fix")
    remaining = findings_of(fixed, sample.id)
    assert sample.id not in remaining and remaining.keys() <= set(sample.also)
    return fixed


def name_of(sample):
    return sample.id


def test_every_finding_has_a_sample_and_a_row_in_the_manual():
    registry = (ROOT / "analyzer" / "findings" / "registry.def").read_text()
    ids = set(re.findall(r'^FINDING\(\w+, "([a-z-]+)"', registry, re.MULTILINE))
    assert ids == {sample.id for sample in CASES}
    assert {path.name for path in SAMPLES.glob("*.py")} == {sample.path.name for sample in CASES}
    manual = (ROOT / "docs" / "findings.md").read_text()
    assert ids == set(re.findall(r"^\| \[`([a-z-]+)`\]", manual, re.MULTILINE))


@pytest.mark.parametrize("sample", CASES, ids=name_of)
def test_it_fires_alone_and_any_saving_is_as_predicted(sample, tmp_path):
    traced = run(sample, tmp_path, status=sample.status)
    validate(traced.report)
    findings = findings_of(traced, sample.id)
    assert sample.id in findings and findings.keys() <= {sample.id, *sample.also}
    finding = findings[sample.id]
    where = finding["where"] and (finding["where"]["file"], finding["where"]["line"])
    assert where == (sample.line and (str(sample.path), line_with(sample.path, sample.line)))
    assert sample.id != "earlier-models" or traced.report["run"]["steps"] == 4 * 3
    assert finding["bytes"] == sample.bytes or sample.bytes is None
    assert f"[{sample.id}]" in traced.done.stderr
    (fix,) = [fix for fix in finding["fixes"] if sample.advice in fix["change"]]

    if sample.saves:
        fixed = assert_advice_removes(sample, tmp_path)
        (effect,) = [e for e in fix["effects"] if e["of"].startswith(sample.saves[0])]
        assert effect["after"] == pytest.approx(fullest(fixed.report, *sample.saves), rel=0.15)


@pytest.mark.parametrize("sample", [s for s in CASES if not s.saves], ids=name_of)
def test_its_advice_removes_it(sample, tmp_path):
    assert_advice_removes(sample, tmp_path)


WITH_CONTROLS = [s for s in CASES if "--control" in s.path.read_text() or s.id == "shm-limit"]


@pytest.mark.parametrize("sample", WITH_CONTROLS, ids=name_of)
def test_its_control_gets_no_warning(sample, tmp_path):
    findings = findings_of(run(sample, tmp_path, "--control"), sample.id)
    warnings = {id for id, finding in findings.items() if finding["severity"] != "info"}
    assert sample.id not in findings and not warnings


def run_beside_16_mib_in_shared_memory(cpu, *arguments):
    filled = ["sh", "-c", 'head -c 16M /dev/zero >/dev/shm/other && exec "$@"', "sh"]
    return cpu.run(*with_64_mib_of_shared_memory(), *filled, cpu.python, *arguments, status=1)


def test_other_files_in_shared_memory_are_told_from_tensors_that_peak_between_readings(cpu):
    job = """import torch
held = [torch.zeros(2 << 20).share_memory_()]
list(torch.utils.data.DataLoader([0], num_workers=1))  # /dev/shm is read here, and not again
held += [torch.zeros(2 << 20).share_memory_() for _ in range(8)]"""
    traced = run_beside_16_mib_in_shared_memory(cpu, "-c", job)
    finding = findings_of(traced)["shm-limit"]
    assert "Other files there took some 16.0 MiB." in finding["evidence"]
    # Those tensors are no batches, so shorter queues would not help.
    assert [fix["change"].split(",")[0] for fix in finding["fixes"]] == ["give /dev/shm 128.0 MiB"]


def test_other_files_in_shared_memory_leave_room_for_fewer_workers(cpu):
    traced = run_beside_16_mib_in_shared_memory(cpu, SAMPLES / "shm_limit.py")
    finding = findings_of(traced)["shm-limit"]
    assert "Other files there took some 16.0 MiB." in finding["evidence"]
    # Four batches of 8 MiB and those 16 are the most that stay under four fifths of 64.
    assert finding["fixes"][0]["change"] == "num_workers=2, prefetch_factor=1"


def test_slow_computing_is_told_from_slow_reads(cpu):
    sample = SAMPLES / "loader_starved.py"
    reading, computing = (
        findings_of(cpu.run(cpu.python, sample, *arguments), "loader-starved")["loader-starved"]
        for arguments in ([], ["--compute"])
    )
    assert "blocked" in reading["message"] and "local disk" in reading["fix"]
    assert "time.sleep(0.05)" in " ".join(reading["evidence"])
    assert "preparing" in computing["message"] and "local disk" not in computing["fix"]


def test_findings_with_one_cause_are_shown_as_one(tmp_path):
    sample = next(sample for sample in CASES if sample.id == "fragmentation")
    traced = run(sample, tmp_path, status=1)
    failure, cause = traced.report["findings"]
    assert (failure["shown_with"], cause["shown_with"]) == (None, "device-oom")
    assert "expandable_segments" in failure["fixes"][0]["change"]
    assert len(re.findall(r"^(?:error|warning|info)\[", traced.done.stderr, re.MULTILINE)) == 1
    free = traced.report["post_mortem"]["free_blocks"]
    assert free["largest_bytes"] == free["between_live_blocks_bytes"] == 136 * MIB
    assert pinscope("report", traced.trace).stdout.splitlines()[-1].endswith("segments=true")


def test_a_job_that_the_kernel_killed_gets_a_post_mortem(tmp_path):
    traced = limits.run_in_mock_cgroup(
        tmp_path, 1100 * MIB, sys.executable, SAMPLES / "host_limit.py"
    )
    finding = traced.report["findings"][0]
    assert (finding["id"], finding["severity"]) == ("host-limit", "error")
    assert "kernel killed" in finding["message"] and "1.07 GiB" in finding["message"]
    (held,) = [each for each in traced.report["post_mortem"]["memory"] if each["space"] == "cpu"]
    outputs = held["top_sites"][0]
    steps = traced.report["run"]["steps"]
    assert steps > 8 and outputs["bytes"] // (32 * MIB) in (steps - 1, steps)


@pytest.mark.parametrize("job", ["mlp", "gnn", "cnn", "transformer amp=on checkpoint=layers.*"])
def test_a_healthy_job_gets_no_warning(dry_run, job):
    findings = dry_run.job("configurable.py", *job.split()).findings
    assert [finding for finding in findings if finding["severity"] != "info"] == []


# The same mechanisms in other code, and sound code that looks like them.
LOOKALIKES = {
    "two_optimizers": set(),
    "accumulated_gradients": set(),
    "ring_buffer": set(),
    "outputs_cleared_each_epoch": set(),
    "trainer_in_a_cycle": {"steady-growth"},
    "growth_by_concatenation": {"steady-growth"},
    "growth_in_evaluation": {"steady-growth"},
    "growth_over_a_long_run": {"steady-growth"},
    "undetached_hidden_state": {"graph-retained"},
    "summed_validation_loss": {"graph-retained", "graph-without-backward"},
    "sum_in_a_bare_loop": {"graph-retained", "graph-without-backward"},
    "preloaded_batches": set(),
    "views_of_a_few_large_batches": {"batches-retained"},
    "cache_written_in_training": {"graph-retained"},
    "targets_kept_after_the_loss": {"steady-growth"},
    "views_of_the_data_set": {"worker-memory"},
    "inference_with_gradients": {"graph-without-backward"},
    "frames_in_a_traceback": {"reference-cycle"},
    "cycles_that_hold_a_graph": {"reference-cycle"},
    "pinned_request_refused": {"device-oom"},
    "batch_size_search": {"device-oom"},
    "cache_of_another_stream": {"fragmentation"},
    "weights_as_they_load": set(),
    "pinned_memory_rewritten_after_a_fork": set(),
    "weights_rewritten_after_a_fork": set(),
    "memory_fraction": {"device-oom"},
    "memory_pool": set(),
}


@pytest.mark.parametrize("name", LOOKALIKES)
def test_mechanisms_and_not_samples_are_detected(dry_run, name):
    findings = dry_run.job("lookalikes.py", name).findings
    usual = {"saved-tensors-dominate", "optimizer-peak"}
    assert {finding["id"] for finding in findings} - usual == LOOKALIKES[name]
    expected = {
        "pinned_request_refused": "pinned host memory, not the GPU",
        "batch_size_search": "The job went on",
        "memory_fraction": "the job needs 38.92 GiB, and the GPU has room for 38.71 GiB",
        "cache_of_another_stream": "belongs to other streams",
        "targets_kept_after_the_loss": "running sum",
        "undetached_hidden_state": "retain_graph=True",
        "cache_written_in_training": "detach() the inputs of lookalikes.py:",
        "views_of_the_data_set": "160.0 MiB of the data set to shared memory, 320.0 MiB in all",
    }
    if name in expected:
        first = findings[0]
        assert expected[name] in " ".join(
            [first["message"], *first["evidence"], first["fixes"][0]["change"]]
        )


@pytest.mark.parametrize(("version", "is_offered"), [("2.12.1", False), ("2.13.0", True)])
def test_advice_fits_the_jobs_pytorch(dry_run, version, is_offered):
    (finding,) = dry_run.job("lookalikes.py", "pinned_in_version", version).findings
    assert ("pinned_max_round_threshold_mb:128" in finding["fix"]) == is_offered
    assert ("pinned_max_cached_size_mb:128" in finding["fix"]) == is_offered


def test_workers_that_outlive_a_killed_job_have_copied_nothing(cpu):
    job = """
import os, torch
for step, _ in enumerate(torch.utils.data.DataLoader(torch.zeros(128, 8), 4, num_workers=1)):
    if step == 10: os.kill(os.getpid(), 15)
"""
    # Its output ends only when the orphaned worker has, which is after its last reading.
    traced = cpu.run(sys.executable, "-c", job, status=-15)
    assert [process["kind"] for process in traced.report["processes"]] == ["main", "worker"]
    assert traced.findings == []


@pytest.mark.parametrize(
    "message", ["CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling", "CUDA error: out of memory"]
)
def test_a_library_that_runs_out_is_recognised_by_its_error(dry_run, message):
    script = dry_run.folder / "job.py"
    script.write_text(f"""import torch
torch.empty(1 << 30, device="cuda")
raise RuntimeError({message!r})
""")
    report = dry_run.run(sys.executable, script, status=1).report
    (finding,) = report["findings"]
    assert (finding["id"], finding["severity"], finding["where"]["line"]) == (
        "device-oom",
        "error",
        3,
    )
    assert "empty_cache" in finding["fix"] and report["verdict"]["answer"] == "does not fit"

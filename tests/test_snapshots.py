"""PyTorch's own snapshot pickles as input."""

import os
import pickle

import pytest
from bench import JOBS, MIB, ROOT, line_with, pinscope, report_of
from schemas import validate

SIZES = ("requested", "allocated", "reserved")


@pytest.mark.parametrize("setting", ["", "expandable_segments:True"])
def test_a_snapshot_gives_pytorchs_own_counters(dry_run, setting):
    path = dry_run.folder / "snapshot.pickle"
    env = {"PYTORCH_CUDA_ALLOC_CONF": setting}
    facts = dry_run.job(
        "allocate.py", "snapshot", path, env=env, options=["--allow-write", dry_run.folder]
    ).facts
    report = report_of(path)
    validate(report)
    (device,) = report["memory"]
    assert [device[f"peak_{size}_bytes"] for size in SIZES] == [facts[size] for size in SIZES]
    assert device["top_sites"][0]["line"] == line_with(JOBS / "allocate.py", "return torch.empty(")
    assert device["bytes_without_site"] == 3 * MIB
    assert [failure["requested_bytes"] for failure in report["out_of_memory"]] == [1 << 40]
    assert (report["run"]["mode"], report["run"]["steps"]) == ("import", None)
    assert report["autograd"]["peak_saved_bytes"] is None and len(report["run"]["caveats"]) == 1


@pytest.mark.parametrize(
    ("name", "blocks", "requested", "reserved"),
    [("train", 6526, 7_013_335_044, 7_235_174_400), ("infer", 1280, 1_736_962_048, 1_763_704_832)],
)
def test_snapshots_from_a_real_gpu(name, blocks, requested, reserved):
    path = ROOT.parent / "shared" / "data" / f"snapshot_{name}_ctx128.pickle"
    if not path.exists():
        pytest.skip(f"{path.name} is another project's file, and is not here")
    report = report_of(path)
    (device,) = report["memory"]
    assert report["tracer"]["blocks"] == blocks
    assert (device["peak_requested_bytes"], device["peak_reserved_bytes"]) == (requested, reserved)
    # AdamW's two moments are about half of the training job: the rest is weights and gradients.
    assert (device["at_peak"]["optimizer_state"] > 0.45 * requested) == (name == "train")


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_a_snapshot_with_no_history_and_a_high_address(tmp_path, protocol):
    blocks = [
        {"size": 1024, "requested_size": 1000, "state": "active_allocated"},
        {"size": 3072, "requested_size": 3000, "state": "inactive"},
    ]
    segment = {"device": 1, "address": 1 << 63, "total_size": 4096, "blocks": blocks}
    path = tmp_path / "snapshot"
    path.write_bytes(pickle.dumps({"segments": [segment], "device_traces": [[], []]}, protocol))
    (device,) = report_of(path)["memory"]
    assert [device[f"peak_{size}_bytes"] for size in SIZES] == [1000, 1024, 4096]
    assert device["device"] == 1 and "no history" in pinscope("report", path).stdout


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("made",)


REFUSED = {
    "is not plain data": pickle.dumps({"segments": MakesAFolder()}),
    "is truncated": pickle.dumps({"segments": list(range(100))})[:-20],
    "nests more than": b"\x80\x04" + b"]" * 100_000 + b"a" * 99_999 + b".",
    "is damaged": b"\x80\x04h\x07.",
    "has no 'segments'": pickle.dumps([1, 2, 3]),
    "no valid 'address'": pickle.dumps({"segments": [{"address": "here"}]}),
    "repeats its lists": pickle.dumps({"segments": [{"blocks": [{}] * 5000}] * 5000}),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_other_pickles_get_one_line_and_run_nothing(tmp_path, cause):
    (tmp_path / "file").write_bytes(REFUSED[cause])
    done = pinscope("report", "file", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.count("\n") == 1 and cause in done.stderr
    assert os.listdir(tmp_path) == ["file"]

"""Every kind of DataLoader, held against arithmetic."""

import pytest
from bench import MIB, ROOT
from checks import assert_sound

BATCH = 4 * 300 * 300
BLOCK = 512 * 1024


def slots_of(loader):
    return {(slot["worker"], slot["slot"]): slot for slot in loader["slots"]}


@pytest.mark.parametrize(
    "flags",
    [
        "--private",
        "--data=Stream --batches=12",
        "--persistent --epochs=3 --stop-after=5",
        "--epochs=2 --stop-after=5",
        "--sharing=file_system",
    ],
)
def test_each_slot_holds_one_batch(dry_run, flags):
    traced = dry_run.job("load.py", *flags.split())
    assert_sound(traced)
    (loader,) = traced.report["loaders"]
    assert loader["batches"] == traced.facts["delivered"]
    assert (loader["num_workers"], loader["prefetch_factor"], loader["batch_size"]) == (2, 2, 4)
    assert loader["batch_bytes"] == BATCH
    assert set(slots_of(loader)) == {(0, 0), (0, 1), (1, 0), (1, 1)}
    for slot in loader["slots"]:
        assert (slot["peak_requested_bytes"], slot["peak_pinned_bytes"]) == (BATCH, BLOCK)
        assert slot["peak_shared_bytes"] - BATCH in (0, 64)
    assert loader["in_use"]["peak_device_bytes"] >= BATCH
    assert traced.memory("pinned")["peak_reserved_bytes"] == traced.facts["pinned_reserved"]
    # No segment is left behind to pile up.
    assert traced.memory("shared")["peak_allocated_bytes"] <= 5 * (BATCH + 64)


def test_batches_out_of_order(cpu):
    traced = cpu.job("load.py", "--unordered")
    (loader,) = traced.report["loaders"]
    assert (loader["batches"], loader["batch_bytes"], len(loader["slots"])) == (12, BATCH, 4)


@pytest.mark.parametrize("data", ["Squares", "Caching", "Stream"])
def test_no_workers(cpu, data):
    traced = cpu.job("load.py", "--workers=0", f"--data={data}", "--pause=0")
    (loader,) = traced.report["loaders"]
    assert (loader["num_workers"], loader["prefetch_factor"], loader["slots"]) == (0, None, [])
    assert (loader["batches"], loader["batch_bytes"]) == (12, BATCH)
    # A data set's own cache is not a batch.
    assert traced.memory("cpu")["at_peak"]["other"] == (12 * BATCH if data == "Caching" else 0)


@pytest.mark.parametrize("sharing", ["file_descriptor", "file_system"])
def test_kept_batches_stay_in_shared_memory(cpu, sharing):
    traced = cpu.job("load.py", "--keep", "--epochs=2", "--pause=0", f"--sharing={sharing}")
    assert traced.memory("shared")["peak_requested_bytes"] == 24 * BATCH
    # The workers of both passes have ended, and what they made lives on.
    assert sum(process["kind"] == "worker" for process in traced.report["processes"]) == 4


def test_two_loaders_stay_apart(cpu):
    loaders = cpu.job("load.py", "--second-loader", "--pause=0").report["loaders"]
    assert [(each["batches"], each["batch_bytes"], len(each["slots"])) for each in loaders] == [
        (12, BATCH, 4),
        (3, 2 * 100 * 100, 2),
    ]


def test_the_demo_shows_its_slots(dry_run):
    traced = dry_run.run(dry_run.python, ROOT / "samples" / "image_training.py", "--steps=12")
    assert_sound(traced)
    rows = [line.split() for line in traced.done.stderr.splitlines()]
    cell = ["34.9", "MiB", "in", "64.0", "MiB"]
    for worker in range(4):
        assert ["worker", str(worker), *cell, *cell] in rows
    assert ["in", "use", *cell] in rows
    assert traced.memory("pinned")["peak_reserved_bytes"] % (64 * MIB) == 0

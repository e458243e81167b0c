"""The trainer on CUDA. pytest runs these in a dry run, and tests/gpu/run on a real GPU."""

import importlib.util
import os
from functools import partial
from pathlib import Path

from checks import assert_sound
from training import (
    TRAINER,
    WATER,
    WATER_1536,
    Checkpoint,
    first_gradient,
    logged,
    one_step,
    torchrun,
    trainer_command,
    worst_difference,
)


def with_libtorch():
    """A trainer that was built on another machine needs to be told where this one's is."""
    libraries = Path(importlib.util.find_spec("torch").origin).parent / "lib"
    return {"LD_LIBRARY_PATH": f"{libraries}:{os.environ.get('LD_LIBRARY_PATH', '')}".rstrip(":")}


def large_box(settings, bench):
    traced = bench.run(TRAINER, WATER_1536, "train.steps=2", *settings, env=with_libtorch())
    assert "device: cuda:0" in traced.done.stderr
    assert_sound(traced)
    device = traced.memory("device")
    assert traced.report["run"]["steps"] == 2
    assert device["at_peak"]["other"] < 0.02 * device["peak_allocated_bytes"], device["at_peak"]
    return {
        "allocated": device["peak_allocated_bytes"],
        "reserved": device["peak_reserved_bytes"],
        "pinned": traced.memory("pinned")["peak_reserved_bytes"],
    }


def gradients(bench):
    """Where there is no GPU to compute them, the CPU rehearses."""
    device = "device=cuda" if bench.mode == "gpu" else "device=cpu"
    env = with_libtorch()
    reference = first_gradient(bench.folder, "model.dtype=float64", env=env)
    worst = 0
    for settings in (
        ["data.pin_memory=false"],
        ["memory.offload=true"],
        ["memory.offload=true", "memory.offload_pinned=false"],
        ["memory.offload=true", "memory.chunks=5", "data.num_workers=0"],
    ):
        gradient = first_gradient(bench.folder, "model.dtype=float64", device, *settings, env=env)
        worst = max(worst, worst_difference(gradient, reference))
        assert worst < 1e-5, settings
    return {"gradient_error": worst}


def learning(bench):
    log = bench.folder / "log.jsonl"
    log.unlink(missing_ok=True)
    options = ["--allow-write", bench.folder] if bench.mode == "dry-run" else []
    settings = ("train.steps=100", f"train.log={log}")
    bench.run(TRAINER, WATER, *settings, options=options, env=with_libtorch())
    losses = [line["loss"] for line in logged(log)]
    if bench.mode == "dry-run":
        assert losses == [None] * 100
        return {}
    assert sum(losses[-10:]) / 10 < losses[0] / 4, losses
    return {"first_loss": losses[0], "last_loss": losses[-1]}


def two_ranks(bench):
    path, env = bench.folder / "ranks.safetensors", with_libtorch()
    command = trainer_command("device=cuda", "model.dtype=float64", *one_step(path))
    options = ["--gpus=2"] if bench.mode == "dry-run" else []
    traced = bench.run(*torchrun(2), *command, options=options, env=env)
    assert "ranks: 2 from torchrun, on nccl" in traced.done.stderr
    devices = [memory for memory in traced.report["memory"] if memory["space"] == "device"]
    assert sorted(memory["device"] for memory in devices) == [0, 1]
    (parameters,) = {memory["at_peak"]["parameters"] for memory in devices}
    assert parameters > 0
    if bench.mode == "dry-run":
        assert not path.exists()
        return {}
    reference = first_gradient(bench.folder, "model.dtype=float64", env=env)
    worst = worst_difference(Checkpoint.read(path).first_gradient(), reference)
    assert worst < 1e-5
    return {"gradient_error": worst}


ON_ONE_GPU = {
    "trainer": partial(large_box, []),
    "trainer, offload": partial(large_box, ["memory.offload=true"]),
    "trainer, chunks": partial(large_box, ["memory.chunks=8"]),
    "trainer's gradients": gradients,
    "trainer learns": learning,
}
ON_TWO_GPUS = {"trainer, two ranks": two_ranks}

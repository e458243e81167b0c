"""Checks of NCCL, sharding and the whole card. As those of checks.py, they also run on a GPU."""

from functools import partial

from bench import JOBS, MIB, NO_WATCHDOG
from checks import assert_sound

LAYER = 4 * MIB
WEIGHTS = 4 * LAYER


def on_gpus(bench, count, *options):
    return [*options, "--gpus", count] if bench.mode == "dry-run" else [*options]


def on_ranks(bench, ranks, kind):
    torchrun = ["-m", "torch.distributed.run", "--standalone", f"--nproc-per-node={ranks}"]
    command = [bench.python, *torchrun, JOBS / "parallel.py", kind]
    return bench.run(*command, options=on_gpus(bench, ranks), env=NO_WATCHDOG)


def rank_0(traced):
    processes = traced.report["processes"]
    return next(p for p in processes if p["kind"] == "main" and p["rank"] == 0)


def assert_divided(traced, kind, ranks):
    assert_sound(traced)
    process = rank_0(traced)
    (memory,) = [entry for entry in process["memory"] if entry["space"] == "device"]
    assert [memory["peak_allocated_bytes"]] == traced.facts["allocated"]
    roles, share = memory["at_peak"], WEIGHTS if kind == "ddp" else WEIGHTS // ranks
    assert (roles["parameters"], roles["optimizer_state"]) == (share, 2 * share), roles
    assert roles["other"] < MIB // 16, roles

    (communicator,) = process["communicators"]
    assert (communicator["size"], communicator["rank"], communicator["device"]) == (ranks, 0, 0)
    moved = {each["operation"]: each["bytes_per_step"] for each in communicator["collectives"]}
    if kind == "ddp":
        assert moved["all_reduce"] == roles["ddp_buckets"] == WEIGHTS
    else:
        # Each layer is gathered for forward, and again for backward.
        assert (moved["all_gather"], moved["reduce_scatter"]) == (2 * WEIGHTS, WEIGHTS), moved
    return memory


def divided(kind, ranks, bench):
    memory = assert_divided(on_ranks(bench, ranks, kind), kind, ranks)
    return {"allocated": memory["peak_allocated_bytes"]}


def data_parallel(bench):
    traced = bench.job("parallel.py", "data_parallel", options=on_gpus(bench, 2))
    assert_sound(traced)
    devices = [memory for memory in traced.report["memory"] if memory["space"] == "device"]
    assert [memory["peak_allocated_bytes"] for memory in devices] == traced.facts["allocated"]
    assert devices[1]["at_peak_detail"]["replicas"] == devices[1]["at_peak"]["parameters"] > 0
    assert all(memory["at_peak"]["other"] < MIB // 16 for memory in devices)
    return {}


ON_TWO_GPUS = {
    **{kind: partial(divided, kind, 2) for kind in ("ddp", "fsdp", "fsdp2")},
    "data parallel": data_parallel,
}


def whole_card(bench):
    """Only a real GPU can pass this and the next."""
    traced = bench.job("whole_card.py", options=["--gpu-activity"])
    assert_sound(traced)
    facts, nvml = traced.facts, traced.memory("device")["outside"]["nvml"]
    libraries = {row["name"]: row["bytes"] for row in nvml["libraries"]}
    assert nvml["reserved_bytes"] == facts["reserved"], (nvml, facts)
    assert abs(nvml["card_used_bytes"] - facts["nvidia_smi"]) <= 2 * MIB, (nvml, facts)
    assert 0 < libraries["NCCL"] <= facts["taken_by_nccl"], (libraries, facts)
    assert 0 < nvml["remainder_bytes"] < 2048 * MIB, nvml
    (activity,) = traced.report["processes"][0]["gpu_activity"]
    for kind in ("pageable_copies", "pinned_copies"):
        assert 0 <= activity[kind]["bytes"] - facts["copied"] < 16 * MIB, (activity, facts)
    assert 0.9 < activity["idle_in_loader_waits_seconds"] / facts["slept"] < 1.2, activity
    return {"nvml": nvml, "activity": activity}


def beside_the_profiler(bench):
    traced = bench.job("whole_card.py", "profile", options=["--gpu-activity"])
    assert traced.facts["profiled_kernels"] > 0
    blind = {entry["hook"] for entry in traced.report["tracer"]["blind"]}
    assert blind == {"driver_memory", "gpu_activity"}
    return {}


ON_A_REAL_GPU = {"whole card": whole_card, "beside the profiler": beside_the_profiler}

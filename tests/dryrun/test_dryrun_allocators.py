"""PyTorch's allocators on the stand-in, against their documented rounding."""

import pytest
from dryrun_support import MIB, run_job

CAPACITY = 260 * MIB


def history(*pairs):
    return [{"reserved": reserved * MIB, "driver": driver * MIB} for reserved, driver in pairs]


@pytest.mark.parametrize(
    ("configuration", "segment"),
    [
        ("pinned_use_cuda_host_register:False", 30),
        # Pages of 20 MiB.
        ("expandable_segments:True,pinned_use_cuda_host_register:True", 40),
        ("backend:cudaMallocAsync", 32),
    ],
)
def test_a_caching_allocator(configuration, segment):
    run = run_job("allocators.py", memory=CAPACITY, env={"PYTORCH_CUDA_ALLOC_CONF": configuration})
    assert run.result["life_of_a_block"] == history((segment, segment), (segment, segment), (0, 0))
    assert run.result["out_of_memory"]["blocks"] == CAPACITY // (20 * MIB)
    assert run.result["out_of_memory"]["error"] == "OutOfMemoryError"
    assert run.result["pinned"] == {"is_pinned": [True, False], "sum": 21 * MIB, "held": 4 * MIB}
    assert run.texts("unsupported") == []


def test_without_caching_each_tensor_goes_to_the_driver():
    run = run_job("allocators.py", memory=CAPACITY, env={"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"})
    assert run.result["life_of_a_block"] == history((0, 30), (0, 0), (0, 0))
    assert run.result["out_of_memory"]["blocks"] == CAPACITY // (20 * MIB)
    assert "out of memory" in run.result["out_of_memory"]["message"]


def test_a_loader_pins_a_block_for_each_slot_and_one_for_the_batch_in_use():
    expected = {"seen": list(range(10)), "pinned": True, "held": (2 * 2 + 1) * 4 * MIB}
    assert run_job("loader.py").result == dict.fromkeys(("fork", "spawn", "forkserver"), expected)

"""NCCL, DDP, FSDP and DataParallel in a dry run, and one rank that stands for a world."""

import parallel_checks as parallel
import pytest
from bench import NO_WATCHDOG
from schemas import validate


@pytest.mark.parametrize("kind", ["ddp", "fsdp", "fsdp2"])
def test_one_rank_stands_for_a_world_as_real_ranks_do(dry_run, kind):
    real = parallel.assert_divided(parallel.on_ranks(dry_run, 2, kind), kind, 2)
    alone = dry_run.job("parallel.py", kind, options=["--world-size", 2], env=NO_WATCHDOG)
    validate(alone.report)
    assert parallel.assert_divided(alone, kind, 2)["at_peak"] == real["at_peak"]
    assert alone.report["verdict"]["answer"] == "fits"
    caveats = " ".join(alone.report["run"]["caveats"])
    assert "for NCCL's buffers" in caveats and "stood for a world of 2" in caveats


@pytest.mark.parametrize("kind", ["fsdp", "fsdp2"])
def test_in_a_large_world_the_gathered_weights_outweigh_the_shards(dry_run, kind):
    traced = dry_run.job("parallel.py", kind, options=["--world-size", 64], env=NO_WATCHDOG)
    gathered = parallel.assert_divided(traced, kind, 64)["at_peak_detail"]["gathered_parameters"]
    assert gathered in (parallel.LAYER, 2 * parallel.LAYER)


def test_a_lone_rank_has_groups_of_every_kind(dry_run):
    traced = dry_run.job("parallel.py", "groups", options=["--world-size", 64])
    assert traced.facts == {"on_host": 64, "ranks": [0] * 64, "config": "of rank 0"}
    assert [each["size"] for each in parallel.rank_0(traced)["communicators"]] == [64, 16, 4]


def test_objects_travel_between_ranks(dry_run):
    traced = parallel.on_ranks(dry_run, 2, "objects")
    assert traced.facts == {"ranks": [0, 1], "config": "of rank 1"}


def test_data_parallel_has_replicas_on_the_second_gpu(dry_run):
    parallel.data_parallel(dry_run)

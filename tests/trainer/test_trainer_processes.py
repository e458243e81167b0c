"""Ranks and workers: meeting, stopping and dying."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from bench import free_port
from training import (
    Checkpoint,
    first_gradient,
    logged,
    one_step,
    trainer_command,
    worst_difference,
)


@pytest.fixture
def start():
    started = []

    def start(*settings, env=None):
        variables = {**os.environ, "OMP_NUM_THREADS": "1", **(env or {})}
        command = trainer_command(*settings)
        started.append(subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def srun_variables(ranks):
    shared = {
        "SLURM_STEP_NUM_TASKS": str(ranks),
        "SLURM_STEP_NODELIST": "localhost",
        "MASTER_PORT": str(free_port()),
    }
    return [{**shared, "SLURM_PROCID": str(n), "SLURM_LOCALID": str(n)} for n in range(ranks)]


def endless(log):
    return ["train.steps=1e6", f"train.log={log}"]


def wait_for_a_step(log, process):
    while not (log.exists() and log.stat().st_size):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.05)


def ending_of(process):
    _, said = process.communicate(timeout=120)
    return process.returncode, said.splitlines()[-1] if said else ""


def children_of(process):
    children = []
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            if f"\nPPid:\t{process.pid}\n" in status.read_text():
                children.append(int(status.parent.name))
    return sorted(children)


def test_ranks_with_no_structure_leave_the_gradient_as_it_is(tmp_path, start):
    settings = ["data.batch_size=2", "data.num_workers=1"]
    path = tmp_path / "ranks"
    ranks = [start(*settings, "memory.chunks=2", *one_step(path), env=v) for v in srun_variables(3)]
    assert [ending_of(rank)[0] for rank in ranks] == [0, 0, 0]
    gradient = Checkpoint.read(path).first_gradient()
    assert worst_difference(gradient, first_gradient(tmp_path, *settings)) < 1e-5


def test_a_signal_to_one_rank_stops_all_after_a_checkpoint(tmp_path, start):
    log, path = tmp_path / "log", tmp_path / "model"
    ranks = [start(*endless(log), f"train.checkpoint={path}", env=v) for v in srun_variables(2)]
    wait_for_a_step(log, ranks[0])
    ranks[1].terminate()
    (first_status, said), (second_status, _) = map(ending_of, ranks)
    assert first_status == second_status == 128 + signal.SIGTERM
    last_step = logged(log)[-1]["step"]
    assert f"stopped after step {last_step}; the same command goes on" in said
    assert Checkpoint.read(path).step == last_step


@pytest.mark.parametrize(
    ("blow", "settings", "message"),
    [
        (signal.SIGKILL, [], "died of signal 9"),
        (signal.SIGSTOP, ["data.timeout=2"], "gave no batch in 2 s"),
    ],
)
def test_a_lost_worker_ends_the_job(tmp_path, start, blow, settings, message):
    trainer = start(*endless(tmp_path / "log"), *settings)
    wait_for_a_step(tmp_path / "log", trainer)
    _, worker = children_of(trainer)
    os.kill(worker, blow)
    status, said = ending_of(trainer)
    assert status == 1 and f"(pid {worker}) {message}" in said


@pytest.mark.parametrize(
    ("victim", "blow", "message"),
    [
        (0, signal.SIGKILL, "died"),
        (1, signal.SIGKILL, "another rank has died"),
        (1, signal.SIGSTOP, "rank 1 has given no sign of life for 4 s"),
    ],
)
def test_a_lost_rank_ends_the_job(tmp_path, start, victim, blow, message):
    log = tmp_path / "log"
    ranks = [start(*endless(log), "ddp.heartbeat_timeout=4", env=v) for v in srun_variables(2)]
    wait_for_a_step(log, ranks[0])
    ranks[victim].send_signal(blow)
    status, said = ending_of(ranks[1 - victim])
    assert status == 1 and message in said


def test_ranks_with_other_settings_do_not_train(start):
    ranks = [start(f"model.layers={n + 1}", env=v) for n, v in enumerate(srun_variables(2))]
    for status, said in map(ending_of, ranks):
        assert status == 2 and "rank 1 has model.layers=2, but rank 0 has model.layers=1" in said

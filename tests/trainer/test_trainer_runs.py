"""Whole runs on the CPU: learning, settings that must not change the gradient, and resuming."""

import os
import pty
import shutil
import subprocess

import pytest
from bench import ROOT
from training import (
    Checkpoint,
    first_gradient,
    logged,
    torchrun,
    train,
    trainer_command,
    worst_difference,
)


@pytest.fixture(scope="module")
def plain_gradient(tmp_path_factory):
    return first_gradient(tmp_path_factory.mktemp("plain"), "data.num_workers=0")


@pytest.mark.parametrize(
    "settings",
    [
        "memory.offload=true",
        "memory.chunks=3",
        "memory.chunks=1000 memory.offload=true",
        "data.num_workers=1 data.prefetch_factor=1",
        "data.num_workers=5 data.prefetch_factor=3",
    ],
)
def test_a_setting_gives_the_plain_gradient(tmp_path, plain_gradient, settings):
    assert worst_difference(first_gradient(tmp_path, *settings.split()), plain_gradient) < 1e-5


def test_two_ranks_under_torchrun_give_the_plain_gradient(tmp_path, plain_gradient):
    gradient = first_gradient(tmp_path, "ddp.bucket_mb=0.01", launcher=torchrun(2))
    assert worst_difference(gradient, plain_gradient) < 1e-5


def test_another_seed_gives_another_gradient(tmp_path, plain_gradient):
    assert worst_difference(first_gradient(tmp_path, "train.seed=1"), plain_gradient) > 0.1


def test_it_learns_what_it_has_not_seen(tmp_path):
    log = tmp_path / "log"
    train(
        *("data.water.boxes=100", "data.batch_size=1", "model.cutoff=3.5", "model.l_max=1"),
        *("train.steps=300", "train.decay_steps=300", f"train.log={log}"),
    )
    lines = logged(log)
    assert [line["step"] for line in lines] == list(range(1, 301))
    assert [line["step"] for line in lines if "validation" in line] == [100, 200, 300]
    rates = [line["learning_rate"] for line in lines]
    assert rates.index(max(rates)) == 9 and rates[-1] == pytest.approx(1e-4)
    assert lines[-1]["validation"]["forces_rmse"] < lines[0]["forces_rmse"] / 2


def test_a_resumed_run_is_the_same_to_the_bit(tmp_path):
    def run(name, *settings):
        files = [f"train.checkpoint={tmp_path / name}", f"train.log={tmp_path / name}.log"]
        return train("data.max_atoms=80", "train.validate_every=2", *files, *settings)

    run("whole", "train.steps=9")
    run("cut", "train.steps=6")
    # As a kill between two checkpoints leaves it.
    with open(tmp_path / "cut.log", "a") as log:
        log.write('{"step":7,"loss":1}\n{"step":8,"lo')
    assert "going on from step 6" in run("cut", "train.steps=9", "data.num_workers=3").stderr
    assert (tmp_path / "cut").read_bytes() == (tmp_path / "whole").read_bytes()
    assert logged(tmp_path / "cut.log") == logged(tmp_path / "whole.log")
    assert logged(tmp_path / "whole.log")[-1]["epoch"] > 2
    assert len(list(tmp_path.iterdir())) == 4


TINY_MODEL = [
    *("model.l_max=1", "model.multiplicity=2", "model.latent=4"),
    *("model.two_body_mlp=4", "model.edge_mlp=4", "model.dtype=float64"),
]


def test_a_checkpoint_of_format_1_goes_on_as_it_did_when_it_was_written(tmp_path):
    path, log = tmp_path / "model", tmp_path / "log"
    shutil.copy(ROOT / "tests" / "fixtures" / "format-1.safetensors", path)
    train(*TINY_MODEL, "train.steps=5", f"train.checkpoint={path}", f"train.log={log}")
    losses = {line["step"]: line["loss"] for line in logged(log)}
    assert losses == pytest.approx({4: 1.1522950925348896, 5: 1.0041261592101056}, rel=1e-9)


def test_a_checkpoint_that_does_not_fit_is_refused_and_kept(tmp_path):
    whole, path = (
        (ROOT / "tests" / "fixtures" / "format-1.safetensors").read_bytes(),
        tmp_path / "m",
    )
    for content, settings, message in [
        (whole, [], "was trained with model.edge_mlp=[4], not [32]"),
        (whole[:-8], TINY_MODEL, "is not a whole checkpoint"),
        (whole.replace(rb"format\":1", rb"format\":2"), TINY_MODEL, "needs a later pinscope-train"),
    ]:
        path.write_bytes(content)
        assert message in train(*settings, f"train.checkpoint={path}", status=2).stderr
        assert path.read_bytes() == content


def test_a_run_that_diverges_keeps_its_last_sound_checkpoint(tmp_path):
    path = tmp_path / "model"
    settings = ["train.learning_rate=1e9", "train.checkpoint_every=1", f"train.checkpoint={path}"]
    assert "step 2 has a loss of" in train(*settings, status=1).stderr
    assert Checkpoint.read(path).step == 1


def test_a_terminal_gets_a_progress_line_and_a_pipe_whole_lines():
    leader, follower = pty.openpty()
    subprocess.run(trainer_command(), stderr=follower, check=True, timeout=120)
    shown = os.read(leader, 1 << 16).decode()
    os.close(leader)
    os.close(follower)
    assert "\rstep 1/3  epoch 1  loss " in shown

    piped = train("device=auto", env={"CUDA_VISIBLE_DEVICES": ""}).stderr
    assert "\nstep 1/3  epoch 1  loss " in piped and "\033" not in piped
    assert "device: cpu, because CUDA finds no GPU" in piped

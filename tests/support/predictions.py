"""Holds `pinscope whatif` against running the job again with the change."""

import json
from dataclasses import dataclass

from bench import JOBS, NO_WATCHDOG, pinscope


@dataclass(frozen=True)
class Trial:
    job: str  # the words after configurable.py
    change: str
    spaces: tuple = ("device",)
    is_exact: bool = False
    ranks: int = 0  # under torchrun

    def __str__(self):
        return f"{self.job}: {self.change}"


def of_loader(job, change, space="pinned"):
    return Trial(job, change, (space,), is_exact=True)


TRIALS = [
    of_loader("loader", "num_workers=4"),
    of_loader("loader", "num_workers=0"),
    of_loader("loader", "prefetch_factor=1"),
    of_loader("loader", "num_workers=1 prefetch_factor=5"),
    of_loader("loader", "batch_size=12"),
    of_loader("loader", "pin_memory=false", "shared"),
    of_loader("loader pin_memory=false", "pin_memory=true"),
    of_loader("loader pin_memory=false", "prefetch_factor=4", "shared"),
    of_loader("loader num_workers=0", "num_workers=3"),
    Trial("transformer", "batch_size=64"),
    Trial("transformer", "batch_size=2"),
    Trial("transformer amp=on", "batch_size=48"),
    Trial("transformer amp=on batch_size=2", "batch_size=32"),
    Trial("cnn", "batch_size=40"),
    Trial("gnn", "batch_size=5"),
    Trial("transformer", "offload=all", ("device", "pinned")),
    Trial("transformer", "offload=layers.*", ("device", "pinned")),
    Trial("cnn", "offload=all", ("device", "pinned")),
    Trial("mlp", "offload=layers.2", ("device", "pinned")),
    Trial("gnn", "offload=all", ("device", "pinned")),
    Trial("transformer", "checkpoint=layers.*"),
    Trial("cnn", "checkpoint=layers.*"),
    Trial("mlp", "checkpoint=layers.*"),
    Trial("transformer", "checkpoint=layers.* batch_size=64"),
    Trial("transformer", "expandable_segments=true"),
    Trial("gnn", "expandable_segments=true"),
    Trial("transformer batch_size=2", "gradient_as_bucket_view=true", ranks=2),
    Trial("transformer batch_size=2", "shard=2", ranks=2),
    Trial("mlp batch_size=2", "shard=4", ranks=4),
    Trial("loader", "ranks_per_host=2", ("pinned",), ranks=1),
]


def whatif(trace, *arguments):
    done = pinscope("whatif", trace, *arguments, "--json", "-")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def fullest(document, space, size):
    peaks = [m[f"peak_{size}_bytes"] for m in document["memory"] if m["space"] == space]
    return max(peaks, default=0)


class Trials:
    """Runs each job once, however many trials start from it."""

    def __init__(self, bench):
        self.bench, self.traced = bench, {}

    def run(self, words, ranks=0):
        if (words, ranks) not in self.traced:
            launcher = ["-m", "torch.distributed.run", "--standalone", f"--nproc-per-node={ranks}"]
            self.traced[words, ranks] = self.bench.run(
                self.bench.python, *(launcher if ranks else []), JOBS / "configurable.py",
                *words.split(), env=NO_WATCHDOG,
                options=["--gpus", ranks] if ranks and self.bench.mode == "dry-run" else [],
            )  # fmt: skip
        return self.traced[words, ranks]

    def figures(self, trial):
        """Rows of space, size, and the bytes before, as predicted and in the rerun."""
        before = self.run(trial.job, trial.ranks)
        predicted = whatif(before.trace, *(f"--set={pair}" for pair in trial.change.split()))
        ranks = int(trial.change[-1]) if "ranks_per_host" in trial.change else trial.ranks
        rerun = self.run(f"{trial.job} {trial.change}", ranks)
        return [
            (
                space,
                size,
                *(fullest(d, space, size) for d in (before.report, predicted, rerun.report)),
            )
            for space in trial.spaces
            for size in (("allocated", "reserved") if space == "device" else ("reserved",))
        ]

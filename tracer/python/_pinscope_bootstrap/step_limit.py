"""`run --steps`: ends the job as sys.exit(0) would, so that its own cleanup runs."""

import os
import weakref
from importlib import import_module
from typing import Any

import torch
from torch.optim import Optimizer
from torch.utils.data import dataloader

from _pinscope_bootstrap import bridge, models

# How many more steps an optimizer is waited for that steps less often, as a GAN's generator does.
_PATIENCE = 20


class StepLimit:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.steps: weakref.WeakKeyDictionary[Optimizer, int] = weakref.WeakKeyDictionary()
        self.has_optimizer = False
        self.batches = 0

    def stop(self) -> None:
        bridge.set_property("stopped_after", max([self.limit, *self.steps.values()]))
        raise SystemExit(0)

    def on_optimizer(self, optimizer: Optimizer, *_: Any) -> None:
        self.has_optimizer = True
        self.steps[optimizer] = 0

    def after_step(self, optimizer: Optimizer, *_: Any) -> None:
        if not torch.compiler.is_dynamo_compiling():
            self.steps[optimizer] = self.steps.get(optimizer, 0) + 1
            most, fewest = max(self.steps.values()), min(self.steps.values())
            if most >= self.limit and fewest >= min(self.limit, 2):
                self.stop()
            if most >= self.limit + _PATIENCE:
                bridge.set_property("idle_optimizer", "yes")
                self.stop()

    def before_batch(self, *_: Any) -> None:
        # A pass over the data before any model has run, as for its statistics, has no steps.
        if not models.has_seen_a_call():
            self.batches = 0
        elif not self.has_optimizer and self.batches >= self.limit:
            self.stop()

    def after_batch(self, batch: Any, *_: Any) -> None:
        self.batches += batch is not bridge.FAILED


def install() -> None:
    if limit := int(os.environ.get("PINSCOPE_STEPS", "0")):
        state = StepLimit(limit)
        import_module("torch.optim.optimizer").register_optimizer_step_post_hook(state.after_step)
        bridge.surround(Optimizer, "__init__", before=state.on_optimizer)
        iterator = dataloader._BaseDataLoaderIter
        bridge.surround(iterator, "__next__", state.before_batch, state.after_batch)

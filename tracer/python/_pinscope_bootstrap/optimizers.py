"""Optimizer steps, and the parameters and state that they show."""

from importlib import import_module
from typing import Any

import torch
from torch.optim import Optimizer

from _pinscope_bootstrap import bridge
from _pinscope_bootstrap.tensors import impls_of, tensors_in

_steps: dict[int, int] = {}


def _label(optimizer: Optimizer) -> None:
    parameters = [tensor for group in optimizer.param_groups for tensor in group["params"]]
    bridge.label_tensors(impls_of(parameters), bridge.PARAMETER)
    with torch._C.DisableTorchFunction():
        gradients = [tensor.grad for tensor in parameters if tensor.is_leaf]
    bridge.label_tensors(impls_of(gradients), bridge.GRADIENT)
    state = [tensor for entry in list(optimizer.state.values()) for tensor in tensors_in([entry])]
    bridge.label_tensors(impls_of(state), bridge.OPTIMIZER_STATE)


@bridge.harmless("optimizers")
def _begin(optimizer: Optimizer) -> None:
    bridge.api.begin(bridge.OPTIMIZER_SCOPE, None)
    steps = _steps[id(optimizer)] = _steps.get(id(optimizer), 0) + 1
    # A label lasts for the life of its block, and state that a step makes is known by outliving
    # it. So this is needed only now and then, for tensors that were given new storage.
    if steps & (steps - 1) == 0:
        _label(optimizer)


@bridge.harmless("optimizers")
def _end(optimizer: Optimizer) -> None:
    bridge.api.end(bridge.OPTIMIZER_SCOPE)
    bridge.optimizer_stepped(id(optimizer))


# Dynamo follows a compiled step into these hooks, and must find nothing in them to break on.
def _before_step(optimizer: Optimizer, _args: Any, _kwargs: Any) -> None:
    if not torch.compiler.is_dynamo_compiling():
        _uncompiled(_begin, optimizer)


def _after_step(optimizer: Optimizer, _args: Any, _kwargs: Any) -> None:
    if not torch.compiler.is_dynamo_compiling():
        _uncompiled(_end, optimizer)


def _uncompiled(hook: Any, optimizer: Optimizer) -> None:
    set_eval_frame = torch._C._dynamo.eval_frame.set_eval_frame
    compiler = set_eval_frame(None)
    try:
        hook(optimizer)
    finally:
        set_eval_frame(compiler)


def install() -> None:
    # torch.optim deletes this submodule's name.
    hooks = import_module("torch.optim.optimizer")
    hooks.register_optimizer_step_pre_hook(_before_step)
    hooks.register_optimizer_step_post_hook(_after_step)

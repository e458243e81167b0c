"""Names a model's modules, and labels its parameters, buffers and inputs.

The tracer calls `observe` early in each call of a model; see stacks/model_calls.h.
"""

import weakref
from collections.abc import Iterator
from types import CellType
from typing import Any

import torch
from torch.nn import Module

from _pinscope_bootstrap import bridge
from _pinscope_bootstrap.rank import report_rank
from _pinscope_bootstrap.tensors import impls_of, label_inputs

# A model whose forward makes modules would otherwise be gone through on every call.
_MAX_DESCRIPTIONS = 8


class Described:
    def __init__(self, root: Module, is_tree: bool) -> None:
        # A lone module that is made anew in each step, as a loss often is, keeps its id.
        self.reference = weakref.ref(root, bridge.forget_modules if is_tree else None)
        self.times = 0


_described: dict[int, Described] = {}


def _members(module: Module, table: str) -> list[tuple[str, Any]]:
    return list(vars(module).get(table, {}).items())


def _walk(module: Module, path: str, seen: set[int]) -> Iterator[tuple[str, Module]]:
    """As named_modules(), which a subclass may have overridden to do more."""
    if id(module) in seen:
        return
    seen.add(id(module))
    yield path, module
    for name, child in _members(module, "_modules"):
        if child is not None:
            yield from _walk(child, f"{path}.{name}" if path else name, seen)


def _describe(root: Module, seen: set[int]) -> None:
    modules = list(_walk(root, "", seen))
    if not modules:
        return
    described = _described.get(id(root))
    if described is None or described.reference() is not root:
        for key in [key for key, old in _described.items() if old.reference() is None]:
            del _described[key]
        described = _described[id(root)] = Described(root, is_tree=len(modules) > 1)
    described.times += 1
    if described.times > _MAX_DESCRIPTIONS:
        return
    for path, module in modules:
        bridge.name_module(module, root, bridge.encode(path))
    for table, use in (("_parameters", bridge.PARAMETER), ("_buffers", bridge.BUFFER)):
        tensors = (tensor for _, module in modules for _, tensor in _members(module, table))
        bridge.label_tensors(impls_of(tensors), use)


def _describe_owners(owners: list[Any]) -> None:
    # A model whose method was called directly, as Lightning's are, is only some frame's `self`.
    seen: set[int] = set()
    for owner in owners:
        if type(owner) is CellType:
            try:
                owner = owner.cell_contents
            except ValueError:
                continue
        if issubclass(type(owner), Module):
            _describe(owner, seen)
    report_rank()


@bridge.harmless("modules")
def observe(_model: Module, args: Any, kwargs: Any, owners: list[Any] | None) -> None:
    if owners is not None:
        _describe_owners(owners)
    label_inputs(*args, *kwargs.values())


def install() -> None:
    if not bridge.observe_models(observe, torch._C._dynamo.eval_frame.set_eval_frame):
        raise LookupError("this Python lacks a function of the C API")

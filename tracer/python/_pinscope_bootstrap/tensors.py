"""Finds the TensorImpls inside Python objects, without running the job's code."""

from collections.abc import Iterable
from itertools import islice
from types import ModuleType
from typing import Any

import torch

from _pinscope_bootstrap import bridge

_PLAIN = (torch.Tensor, torch.nn.Parameter)
_SCALARS = (type(None), bool, int, float, str)
_HOLD_NO_INPUT = (torch.nn.Module, type, ModuleType)
_MAX_DEPTH = 4
_MAX_VALUES = 1024  # so that a whole data set or trainer passed as an argument costs little


def impls_of(values: Iterable[Any]) -> list[int]:
    """Of the tensors among `values`. A wrapper, such as a DTensor, gives those inside it."""
    impls = []
    with torch._C.DisableTorchFunction():
        for value in values:
            if type(value) in _PLAIN:
                impls.append(value._cdata)
            elif issubclass(type(value), torch.Tensor):
                impls.append(value._cdata)
                if hasattr(type(value), "__tensor_flatten__"):
                    names = value.__tensor_flatten__()[0]
                    impls += impls_of(getattr(value, name) for name in names)
    return impls


def tensors_in(values: Iterable[Any]) -> list[torch.Tensor]:
    """Looks through containers and plain objects, such as a graph library's batch."""
    found = []
    level, budget = list(values), _MAX_VALUES
    for _ in range(_MAX_DEPTH + 1):
        below: list[Any] = []
        for value in level:
            kind = type(value)
            if issubclass(kind, torch.Tensor):
                found.append(value)
            elif kind not in _SCALARS and len(below) < budget:
                below += islice(_items_of(value), budget - len(below))
        if not below:
            break
        level, budget = below, budget - len(below)
    return found


def label_inputs(*values: Any) -> None:
    bridge.label_tensors(impls_of(tensors_in(values)), bridge.MODEL_INPUT)


def _items_of(value: Any) -> Iterable[Any]:
    kind = type(value)
    if issubclass(kind, tuple):
        return tuple.__iter__(value)
    if issubclass(kind, list):
        return list.__iter__(value)
    if issubclass(kind, dict):
        return dict.values(value)
    if kind.__dictoffset__ == 0 or issubclass(kind, _HOLD_NO_INPUT):
        return ()
    attributes: Iterable[Any] = dict.values(object.__getattribute__(value, "__dict__"))
    return attributes

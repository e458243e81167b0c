"""Finds the TensorImpls inside Python objects, without running the job's code."""

from collections.abc import Iterable
from typing import Any

import torch

from _pinscope_bootstrap import bridge

_PLAIN = (torch.Tensor, torch.nn.Parameter)
_SCALARS = (type(None), bool, int, float, str)
_MAX_ITEMS = 256  # of one container, so that a data set passed as an argument costs little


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


def tensors_in(value: Any, found: list[torch.Tensor], depth: int = 4) -> None:
    """Looks through containers and plain objects, such as a graph library's batch."""
    kind = type(value)
    if kind in _SCALARS:
        return
    if issubclass(kind, torch.Tensor):
        found.append(value)
    elif depth > 0 and not issubclass(kind, torch.nn.Module | type):
        for count, item in enumerate(_items_of(value)):
            if count == _MAX_ITEMS:
                break
            tensors_in(item, found, depth - 1)


def label_inputs(*values: Any) -> None:
    tensors: list[torch.Tensor] = []
    for value in values:
        tensors_in(value, tensors)
    bridge.label_tensors(impls_of(tensors), bridge.MODEL_INPUT)


def _items_of(value: Any) -> Iterable[Any]:
    kind = type(value)
    if issubclass(kind, tuple):
        return tuple.__iter__(value)
    if issubclass(kind, list):
        return list.__iter__(value)
    if not issubclass(kind, dict):
        if kind.__dictoffset__ == 0 or callable(value):
            return ()
        value = object.__getattribute__(value, "__dict__")
    return list(dict.values(value)) if len(value) <= _MAX_ITEMS else ()

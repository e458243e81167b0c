"""How DataParallel cuts up the arguments of a call."""

from collections.abc import Iterator
from typing import Any

import torch

from _pinscope_bootstrap import bridge

_MAX_DEPTH = 8


def _lengths(value: Any, dimension: int, depth: int = 0) -> Iterator[int]:
    """Of the tensors that scatter reaches. Any other object goes whole to every device."""
    kind = type(value)
    if issubclass(kind, torch.Tensor):
        if value.dim() > max(dimension, -1 - dimension):
            yield value.size(dimension)
    elif depth < _MAX_DEPTH and issubclass(kind, (tuple, list, dict)):
        for item in dict.values(value) if issubclass(kind, dict) else value:
            yield from _lengths(item, dimension, depth + 1)


@bridge.harmless("data_parallel")
def _record(model: Any, inputs: Any, kwargs: Any, devices: Any) -> None:
    with torch._C.DisableTorchFunction():
        lengths = list(_lengths((inputs, kwargs), model.dim)) or [0]
    bridge.scatter(len(devices), min(lengths), max(lengths))


def _before_scatter(*args: Any) -> None:
    if not torch.compiler.is_dynamo_compiling():
        _record(*args)


def install() -> None:
    bridge.surround(torch.nn.DataParallel, "scatter", before=_before_scatter)

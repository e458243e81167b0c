"""Keeps torch.compile from compiling pinscope's own functions.

Inside a compiled function, Dynamo takes on every frame that is not PyTorch's own, and so would
compile a loader's hooks. They are skipped one by one, so that what they call is treated as ever.
"""

import sys
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

import torch

_PACKAGES = ("_pinscope_bootstrap", "_pinscope_dry_run")


def _code_in(value: Any, seen: set[int]) -> Iterator[CodeType]:
    if id(value) in seen:
        return
    seen.add(id(value))
    parts: list[Any] = []
    if type(value) is CodeType:
        yield value
        parts = list(value.co_consts)
    elif type(value) is FunctionType and str(value.__module__).startswith(_PACKAGES):
        parts = [value.__code__, *(cell.cell_contents for cell in value.__closure__ or ())]
    elif isinstance(value, type) and str(value.__module__).startswith(_PACKAGES):
        parts = list(vars(value).values())
    for part in parts:
        yield from _code_in(part, seen)


def _skip(code: CodeType) -> None:
    frames: Any = torch._C._dynamo.eval_frame
    if hasattr(frames, "skip_code"):
        frames.skip_code(code)
    else:
        action = frames._FrameAction
        frames.set_code_exec_strategy(code, frames._FrameExecStrategy(action.SKIP, action.DEFAULT))


def install() -> None:
    seen: set[int] = set()
    for name, module in list(sys.modules.items()):
        for value in list(vars(module).values()) if name.startswith(_PACKAGES) else ():
            for code in _code_in(value, seen):
                _skip(code)

"""`--world-size`: this process is rank 0 of a world whose other ranks never come."""

import ctypes
import functools
import inspect
import os
from collections.abc import Iterator
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed import distributed_c10d as c10d

from _pinscope_dry_run import patching


def world_size() -> int:
    """0 if every rank is really there."""
    return int(os.environ.get("PINSCOPE_DRY_RUN_WORLD_SIZE", "0"))


def _rendezvous(*_: Any, **__: Any) -> Iterator[tuple[Any, int, int]]:
    if os.environ.get("LOCAL_RANK", "0") != "0":
        raise RuntimeError(
            "pinscope: --world-size runs one rank; start the script without torchrun"
        )
    yield torch._C._distributed_c10d.HashStore(), 0, world_size()


def _stand_in_for_gloo(backend: str) -> str:
    """Gloo would wait for its peers. PyTorch's own fake backend answers at once."""
    if backend == "undefined":
        return "nccl"
    if "gloo" in backend:
        import torch.testing._internal.distributed.fake_pg  # noqa: F401, which registers it

    return backend.replace("gloo", "fake")


def _before(name: str, change: Any) -> None:
    original = getattr(c10d, name, None)
    if original is None:
        return

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        call = inspect.signature(original).bind(*args, **kwargs)
        change(call.arguments)
        return original(*call.args, **call.kwargs)

    patching.replace(original, wrapper)


def _expect_split(size: int) -> None:
    ctypes.CDLL(None).pinscope_dry_run_expect_split(max(size, 1))


def _on_group(arguments: dict[str, Any]) -> None:
    _expect_split(arguments["group_size"])
    arguments["backend"] = dist.Backend(_stand_in_for_gloo(str(arguments["backend"])))


def _on_split(arguments: dict[str, Any]) -> None:
    _expect_split(sum(len(ranks) for ranks in arguments.get("split_ranks") or [] if 0 in ranks))


def install() -> None:
    if not world_size() or not torch.distributed.is_available():
        return
    # torchrun with one process has set its own.
    os.environ["WORLD_SIZE"] = str(world_size())
    vars(c10d)["rendezvous"] = _rendezvous
    _before("_new_process_group_helper", _on_group)
    _before("split_group", _on_split)

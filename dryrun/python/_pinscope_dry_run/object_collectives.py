"""Sends Python objects between ranks through the group's store, since NCCL moves no data."""

import collections
import functools
import inspect
import pickle
from collections.abc import Callable
from typing import Any

import torch.distributed as dist
from torch.distributed import distributed_c10d as c10d

from _pinscope_dry_run import patching
from _pinscope_dry_run.lone_rank import world_size

_rounds: collections.Counter[str] = collections.Counter()


def _exchange(group: Any, own: Any) -> list[Any]:
    """What each rank of the group passed."""
    size, message = dist.get_world_size(group), pickle.dumps(own)
    if world_size():
        return [pickle.loads(message) for _ in range(size)]
    _rounds[group.group_name] += 1
    prefix = f"pinscope/{_rounds[group.group_name]}/"
    store: Any = c10d._get_process_group_store(group)
    store.set(f"{prefix}{dist.get_rank(group)}", message)
    messages = [store.get(f"{prefix}{rank}") for rank in range(size)]
    # The store lives in rank 0, which must not end before the others have read.
    if store.add(f"{prefix}read", 1) == size:
        store.set(f"{prefix}done", b"")
    if dist.get_rank() == 0:
        store.wait([f"{prefix}done"])
    return [pickle.loads(message) for message in messages]


def _root(group: Any, arguments: dict[str, Any], name: str) -> int:
    if arguments.get(f"group_{name}") is not None:
        return int(arguments[f"group_{name}"])
    return dist.get_group_rank(group, arguments.get(name) or 0)


def _all_gather(group: Any, arguments: dict[str, Any]) -> None:
    arguments["object_list"][:] = _exchange(group, arguments["obj"])


def _gather(group: Any, arguments: dict[str, Any]) -> None:
    objects = _exchange(group, arguments["obj"])
    if dist.get_rank(group) == _root(group, arguments, "dst"):
        arguments["object_gather_list"][:] = objects


def _broadcast(group: Any, arguments: dict[str, Any]) -> None:
    root, objects = _root(group, arguments, "src"), arguments["object_list"]
    is_root = dist.get_rank(group) == root
    sent = _exchange(group, list(objects) if is_root or world_size() else None)[root]
    if not is_root:
        objects[:] = sent


def _scatter(group: Any, arguments: dict[str, Any]) -> None:
    sent = _exchange(group, arguments.get("scatter_object_input_list"))
    objects = sent[_root(group, arguments, "src")]
    arguments["scatter_object_output_list"][0] = objects[dist.get_rank(group)]


def _replace(name: str, run: Callable[[Any, dict[str, Any]], None]) -> None:
    original = getattr(c10d, name)

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        arguments = inspect.signature(original).bind(*args, **kwargs).arguments
        group = arguments.get("group") or dist.group.WORLD
        if not isinstance(group, dist.ProcessGroup):
            return original(*args, **kwargs)
        if not world_size() and "gloo" in dist.get_backend_config(group):
            return original(*args, **kwargs)
        return run(group, arguments)

    patching.replace(original, wrapper)


def install() -> None:
    if dist.is_available():
        _replace("all_gather_object", _all_gather)
        _replace("gather_object", _gather)
        _replace("broadcast_object_list", _broadcast)
        _replace("scatter_object_list", _scatter)

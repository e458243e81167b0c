"""Shared tensors on their way between processes, which only a file descriptor holds."""

import functools
from multiprocessing import resource_sharer
from typing import Any

from _pinscope_bootstrap import bridge


@bridge.harmless("queued_shared_memory")
def _sent(result: Any, _duplicate: Any, descriptor: int) -> None:
    if result is not bridge.FAILED:
        bridge.api.shared_sent(descriptor)


def install() -> None:
    duplicate: Any = resource_sharer.DupFd
    detach = duplicate.detach

    @functools.wraps(detach)
    def detach_and_record(self: Any) -> Any:
        try:
            descriptor = detach(self)
        except BaseException as error:
            bridge.hide_frame(error)
            raise
        bridge.api.shared_received(descriptor)
        return descriptor

    duplicate.detach = detach_and_record
    bridge.surround(duplicate, "__init__", after=_sent)

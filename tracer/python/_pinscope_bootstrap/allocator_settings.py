"""What the job tells PyTorch's CUDA allocator: a limit on its size, and private pools."""

from typing import Any

import torch

from _pinscope_bootstrap import bridge

harmless = bridge.harmless("allocator_settings")


@harmless
def _after_fraction(result: Any, fraction: float, device: int) -> None:
    if result is not bridge.FAILED:
        total = torch.cuda.get_device_properties(device).total_memory
        bridge.memory_limit(device, int(fraction * total))


def _after_pool_begins(result: Any, *_: Any) -> None:
    if result is not bridge.FAILED:
        bridge.private_pool(True)


def _after_pool_ends(*_: Any) -> None:
    bridge.private_pool(False)


_CALLS: dict[str, Any] = {
    "_cuda_setMemoryFraction": _after_fraction,
    # torch.compile's CUDA graphs warm up in their pool before they capture, and MemPool never does.
    "_cuda_beginAllocateToPool": _after_pool_begins,
    "_cuda_beginAllocateCurrentThreadToPool": _after_pool_begins,
    "_cuda_beginAllocateCurrentStreamToPool": _after_pool_begins,
    "_cuda_endAllocateToPool": _after_pool_ends,
    "_cuda_endAllocateCurrentStreamToPool": _after_pool_ends,
}


def install() -> None:
    for owner in (torch._C, torch.cuda.memory):
        for name, after in _CALLS.items():
            if hasattr(owner, name):
                bridge.surround(owner, name, after=after)

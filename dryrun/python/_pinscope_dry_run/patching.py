"""Replaces a function of torch.distributed, also where it has been imported by name."""

import sys
from typing import Any


def replace(original: Any, wrapper: Any) -> None:
    for name, module in list(sys.modules.items()):
        if name.startswith("torch.distributed"):
            members = getattr(module, "__dict__", {})
            if members.get(original.__name__) is original:
                members[original.__name__] = wrapper

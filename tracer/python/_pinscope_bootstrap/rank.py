"""The rank of a job that passes it to init_process_group, not through the environment."""

import torch.distributed as dist

from _pinscope_bootstrap import bridge


def report_rank() -> None:
    if dist.is_available() and dist.is_initialized():
        bridge.set_property("rank", dist.get_rank())
        bridge.set_property("world_size", dist.get_world_size())

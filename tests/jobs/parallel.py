"""Four equal layers under `ddp`, `fsdp`, `fsdp2` or `data_parallel`; and `groups` and `objects`."""

import gc
import json
import os
import sys

import torch
import torch._dynamo  # or sharding would, and the quick start would freeze its garbage
import torch.distributed as dist
from torch import nn

WIDTH, LAYERS = 1024, 4
kind = sys.argv[1]
device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
torch.cuda.set_device(device)
if kind != "data_parallel":
    dist.init_process_group("nccl", device_id=device if kind == "groups" else None)


def groups():
    from torch.distributed.device_mesh import init_device_mesh

    mesh = init_device_mesh("cuda", (dist.get_world_size() // 4, 4))
    for dimension in range(2):
        dist.all_reduce(torch.zeros(256, device=device), group=mesh.get_group(dimension))
    on_host = dist.new_group(backend="gloo")
    dist.barrier(on_host)
    dist.all_reduce(torch.zeros(4), group=on_host)
    dist.barrier()
    return {"on_host": dist.get_world_size(on_host), **objects()}


def objects():
    ranks, config = [None] * dist.get_world_size(), [f"of rank {dist.get_rank()}"]
    dist.all_gather_object(ranks, {"rank": dist.get_rank()})
    dist.broadcast_object_list(config, src=dist.get_world_size() - 1)
    share = [None]
    dist.scatter_object_list(share, ranks if dist.get_rank() == 0 else None)
    assert share == [{"rank": dist.get_rank()}]
    return {"ranks": [each["rank"] for each in ranks], "config": config[0]}


def train():
    model = nn.Sequential(*(nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(LAYERS)))
    if kind == "ddp":
        model = nn.parallel.DistributedDataParallel(model.to(device))
    elif kind == "fsdp":
        from torch.distributed import fsdp

        by_layer = fsdp.wrap.ModuleWrapPolicy({nn.Linear})
        model = fsdp.FullyShardedDataParallel(model, auto_wrap_policy=by_layer, device_id=device)
    elif kind == "fsdp2":
        try:
            from torch.distributed.fsdp import fully_shard
        except ImportError:
            from torch.distributed._composable.fsdp import fully_shard

        for module in [*model, model]:
            fully_shard(module)
    else:
        model = nn.DataParallel(model.to(device))
    # Sharding leaves a whole weight in a cycle.
    gc.collect()
    rows = 16384 if kind == "data_parallel" else 8
    optimizer = torch.optim.Adam(model.parameters(), foreach=False)
    for _ in range(4):
        model(torch.randn(rows, WIDTH, device=device)).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
    devices = range(torch.cuda.device_count()) if kind == "data_parallel" else [device]
    return {"allocated": [torch.cuda.max_memory_allocated(each) for each in devices]}


facts = {"groups": groups, "objects": objects}.get(kind, train)()
if not dist.is_initialized() or dist.get_rank() == 0:
    print(json.dumps(facts))
if dist.is_initialized():
    dist.destroy_process_group()

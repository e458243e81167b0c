"""One rank of a DDP job. Writes what it saw to FOLDER/RANK.json."""

import gc
import json
import os
import sys
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn


def bytes_held_by_training(group):
    def train():
        model = nn.parallel.DistributedDataParallel(nn.Linear(512, 512).cuda(), process_group=group)
        for _ in range(3):
            model(torch.randn(8, 512, device="cuda")).sum().backward()
        return model

    def requested():
        gc.collect()
        return torch.cuda.memory_stats()["requested_bytes.all.current"]

    # The first model absorbs cuBLAS's workspaces.
    models = [train()]
    before = requested()
    models.append(train())
    return requested() - before


def total(value, group=None):
    tensor = torch.tensor([value], device="cuda")
    dist.all_reduce(tensor, group=group)
    return tensor.item()


def main():
    rank = int(os.environ["LOCAL_RANK"])
    torch.cuda.set_device(rank)
    dist.init_process_group("nccl", device_id=torch.device("cuda", rank))
    both = dist.new_group([0, 1])
    alone = [dist.new_group([each]) for each in range(2)][rank]
    result = {
        "held": [bytes_held_by_training(None), bytes_held_by_training(both)],
        "totals": [total(3), total(1.5, both), total(3, alone)],
        "used_devices": [torch.cuda.memory_reserved(each) > 0 for each in range(2)],
    }
    dist.barrier()
    dist.destroy_process_group()
    Path(sys.argv[1], f"{rank}.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main()

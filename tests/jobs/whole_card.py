"""Uses NCCL, both kinds of copy and a slow loader, and asks nvidia-smi. `profile` also profiles."""

import json
import subprocess
import sys
import time

import torch
import torch.distributed as dist

STEPS, NAP, COPY = 10, 0.1, 64 << 20


class Slow(torch.utils.data.Dataset):
    def __len__(self):
        return STEPS

    def __getitem__(self, index):
        time.sleep(NAP)
        return torch.ones(256)


model = torch.nn.Linear(256, 256).cuda()
optimizer = torch.optim.SGD(model.parameters())
free_before = torch.cuda.mem_get_info()[0]
dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
dist.all_reduce(model.bias.detach())
facts = {"taken_by_nccl": free_before - torch.cuda.mem_get_info()[0]}

sources = [torch.ones(COPY, dtype=torch.uint8, pin_memory=pin) for pin in (False, True)]
for batch in torch.utils.data.DataLoader(Slow()):
    copies = [source.cuda() for source in sources]
    model(batch.cuda()).sum().backward()
    optimizer.step()
    torch.cuda.synchronize()
if "profile" in sys.argv:
    with torch.profiler.profile() as profiler:
        model(batch.cuda()).sum().item()
    facts["profiled_kernels"] = sum("CUDA" in str(e.device_type) for e in profiler.events())

time.sleep(3)
card = f"--id=GPU-{torch.cuda.get_device_properties(0).uuid}"
ask = ["nvidia-smi", card, "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
facts["nvidia_smi"] = int(subprocess.check_output(ask)) << 20
facts |= {"reserved": torch.cuda.memory_reserved(), "copied": STEPS * COPY}
print(json.dumps({**facts, "slept": (STEPS - 1) * NAP}))
dist.destroy_process_group()

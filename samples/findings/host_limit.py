"""Keeps every output until the kernel kills it. To give it a limit:

pinscope run -- systemd-run --user --scope -p MemoryMax=900M python host_limit.py

--fix keeps only their means.
"""

import sys
import time

import torch

model = torch.nn.Linear(16, 4096)
outputs = []
with torch.no_grad():
    for _ in range(32):
        output = model(torch.randn(2048, 16))
        outputs.append(output.mean() if "--fix" in sys.argv else output)
        time.sleep(0.05)  # stands for a larger model

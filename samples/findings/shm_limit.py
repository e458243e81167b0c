"""The queues need more than the 64 MiB of /dev/shm that a container has by default. To get that:

unshare -rm sh -c 'mount -t tmpfs -o size=64m tmpfs /dev/shm && python shm_limit.py'

--fix takes the advised settings.
"""

import sys
import time

import torch
from torch.utils.data import DataLoader, TensorDataset

workers, depth = (4, 1) if "--fix" in sys.argv else (4, 4)
data = TensorDataset(torch.zeros(1, 512, 1024).expand(4 * 20, -1, -1))

loader = DataLoader(
    data, batch_size=4, num_workers=workers, prefetch_factor=depth, multiprocessing_context="fork"
)
for (batch,) in loader:
    batch.sum()
    time.sleep(0.1)  # stands for a training step

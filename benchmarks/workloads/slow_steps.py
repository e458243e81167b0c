"""Holds 2 GiB and four workers for as many seconds as its argument says, and mostly sleeps."""

import sys
import time

import torch
from torch.utils.data import DataLoader, TensorDataset

seconds = int(sys.argv[1])
samples = TensorDataset(torch.ones(1 << 19, 1024))
end = time.monotonic() + seconds
for _ in DataLoader(samples, batch_size=64, num_workers=4):
    time.sleep(0.5)
    if time.monotonic() > end:
        break

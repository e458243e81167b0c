"""Host memory climbs to several times its usual level after the loader's prefetch is raised.

The report is https://github.com/pytorch/pytorch/issues/97432.
Run the job with --dry-run=a10.

Cause: every prefetched batch is copied to pinned memory, so the loader pins num_workers times
prefetch_factor batches, and the pinned allocator never returns the blocks.
Guilty line: the DataLoader with pin_memory=True and a large prefetch_factor.
Fix: set prefetch_factor back to 2.
"""

import sys
import time

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

FIX = "--fix" in sys.argv


class Images(Dataset):
    def __len__(self):
        return 32 * 70

    def __getitem__(self, index):
        return torch.full((3, 224, 224), index / 2240), index % 10


loader = DataLoader(  # cause
    Images(),
    batch_size=32,
    num_workers=2,
    pin_memory=True,
    prefetch_factor=2 if FIX else 16,
    persistent_workers=True,
)
model = nn.Sequential(
    nn.Conv2d(3, 64, 7, stride=2),
    nn.ReLU(),
    nn.Conv2d(64, 128, 3, stride=2),
    nn.ReLU(),
    nn.AdaptiveAvgPool2d(1),
    nn.Flatten(),
    nn.Linear(128, 10),
).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for images, labels in loader:
    images, labels = images.cuda(non_blocking=True), labels.cuda(non_blocking=True)
    loss = nn.functional.cross_entropy(model(images), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    time.sleep(0.1)  # This stands for the time that a real GPU takes over the step.
print("The epoch has finished.")

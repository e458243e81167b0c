"""Inference over a slide's patches dies partway through with too many open files.

The report is https://github.com/SBU-BMI/wsinfer/pull/182.
Run the job on the CPU, with no option.

Cause: each batch of coordinates arrives from a worker in shared memory, and keeping it in a
list keeps its shared segment and file descriptor open.
Guilty line: the append of the loader's coordinate tensor.
Fix: append a clone of the tensor.
"""

import resource
import sys

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

FIX = "--fix" in sys.argv
# Many desktops have a limit of 1024 open files.
resource.setrlimit(resource.RLIMIT_NOFILE, (1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
torch.set_num_threads(1)


class Patches(Dataset):
    def __len__(self):
        return 8 * 1400

    def __getitem__(self, index):
        row, column = divmod(index, 100)
        return torch.rand(3, 32, 32), torch.tensor([column * 32, row * 32, 32, 32])


model = nn.Sequential(
    nn.Conv2d(3, 16, 3, stride=2),
    nn.ReLU(),
    nn.AdaptiveAvgPool2d(1),
    nn.Flatten(),
    nn.Linear(16, 2),
).eval()
all_coords, all_probs = [], []
for patches, coords in DataLoader(Patches(), batch_size=8, num_workers=2, timeout=5):
    with torch.no_grad():
        probs = model(patches).softmax(1)
    if FIX:
        coords = coords.clone()
    all_coords.append(coords.numpy())  # cause
    all_probs.append(probs.numpy())
print("The job classified", sum(map(len, all_coords)), "patches.")

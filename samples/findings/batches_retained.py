"""Keeping each batch's labels keeps a shared segment and a file descriptor for each.

--fix keeps clones.
"""

import sys

import torch
from torch.utils.data import DataLoader, TensorDataset

data = TensorDataset(torch.randn(1200, 16), torch.randint(10, (1200,)))
model = torch.nn.Linear(16, 10)

truth = []
loader = DataLoader(data, batch_size=8, num_workers=2, multiprocessing_context="fork")
for inputs, labels in loader:
    torch.nn.functional.cross_entropy(model(inputs), labels).backward()
    truth.append(labels.clone() if "--fix" in sys.argv else labels)

"""An image classifier trains from scratch, but it runs out of GPU memory when it resumes.

The report is https://github.com/huggingface/pytorch-image-models/pull/23.
Run the job with --dry-run=8GiB.

Cause: torch.load puts the saved weights back on the GPU, and the checkpoint dictionary keeps
that second copy alive throughout training.
Guilty line: the torch.load call, which has no map_location.
Fix: load the checkpoint with map_location="cpu".
"""

import os
import sys
import tempfile

import torch
from torch import nn

FIX = "--fix" in sys.argv


def build():
    layers = [nn.Conv2d(3, 1024, 4, stride=4, device="cuda")]
    for _ in range(16):
        layers += [nn.Conv2d(1024, 1024, 3, padding=1, device="cuda"), nn.ReLU(inplace=True)]
    layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(1024, 1000, device="cuda")]
    return nn.Sequential(*layers)


def earlier_run(path):
    torch.save({"epoch": 7, "model": build().state_dict()}, path)


def main(path):
    model = build()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    checkpoint = torch.load(path, map_location="cpu" if FIX else None)  # cause
    model.load_state_dict(checkpoint["model"])
    print("The job resumes at epoch", checkpoint["epoch"])
    for _ in range(8):
        images = torch.randn(23, 3, 224, 224).cuda()
        labels = torch.randint(1000, (23,)).cuda()
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
    print("The peak was", torch.cuda.max_memory_allocated() >> 20, "MiB.")


with tempfile.TemporaryDirectory(dir=".") as folder:
    file = os.path.join(folder, "last.pt")
    earlier_run(file)
    main(file)

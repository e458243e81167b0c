"""Extracting one small vector per image from a vision transformer fills the GPU.

The report is https://github.com/ViCCo-Group/thingsvision/pull/150.
Run the job with --dry-run=8GiB.

Cause: the class token is a view, so each kept token keeps all 197 tokens of its image alive.
Guilty line: the slice that takes the class token without a copy.
Fix: clone the slice.
"""

import sys

import torch
from torch import nn

FIX = "--fix" in sys.argv


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.patches = nn.Conv2d(3, 1024, 16, stride=16)
        self.token = nn.Parameter(torch.zeros(1, 1, 1024))
        self.blocks = nn.Sequential(
            *[nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True) for _ in range(3)]
        )
        self.norm = nn.LayerNorm(1024)
        self.head = nn.Linear(1024, 1000)

    def forward(self, images):
        x = self.patches(images).flatten(2).transpose(1, 2)
        x = torch.cat([self.token.expand(len(x), -1, -1), x], 1)
        return self.head(self.norm(self.blocks(x))[:, 0])


class Extractor:
    def __init__(self, model):
        self.model = model
        self.seen = {}
        model.norm.register_forward_hook(lambda _, __, out: self.seen.update(norm=out))

    @torch.no_grad()
    def extract_batch(self, images):
        self.model(images)
        token = self.seen["norm"][:, 0, :]  # cause
        return token.clone() if FIX else token

    def extract(self, count):
        features = []
        for _ in range(count):
            images = torch.rand(128, 3, 224, 224, device="cuda")
            features.append(self.extract_batch(images))
        return torch.cat(features).cpu()


print("The features have the shape", Extractor(Transformer().cuda().eval()).extract(120).shape)

"""A transformer layer, whose time goes to a few large products."""

import torch
from stopwatch import DEVICE, measure
from torch import nn

model = nn.TransformerEncoderLayer(512, 8, 2048, dropout=0, batch_first=True, device=DEVICE)
optimizer = torch.optim.AdamW(model.parameters())
tokens = torch.randn(256 if DEVICE == "cuda" else 2, 256, 512, device=DEVICE)


def train(steps: int) -> None:
    for _ in range(steps):
        optimizer.zero_grad()
        model(tokens).abs().mean().backward()
        optimizer.step()


measure(train, 1)

"""Training loops that read from the GPU in the way that the argument names. They never end."""

import sys

import torch
from torch import nn

way = sys.argv[1]
BALLAST = torch.empty(int(sys.argv[2]) << 20, dtype=torch.uint8, device="cuda")


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(64, 64)

    def forward(self, x):
        x = self.layer(x)
        if way == "mask":
            x = x[x[:, 0] > 0]  # the mask
        elif way == "branch" and (x > 3).any():  # the branch
            x = x.repeat(4, 1)
        elif way == "count":
            x = x.repeat(1 + int((x > 3).sum()), 1)  # the count
        return x


model = Network().cuda()
optimizer = torch.optim.Adam(model.parameters())
scaler = torch.amp.GradScaler("cuda")
losses, correct = [], 0
rare = torch.optim.SGD(model.parameters()) if "optimizer" in way else None
try:
    while True:
        optimizer.zero_grad()
        with torch.autocast("cuda"):
            scores = model(torch.randn(32, 64).cuda())
        loss = scores.float().sum()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        if torch.isnan(loss):
            break
        losses.append(loss.item())
        hits = (scores.argmax(1) == 0).sum().item()
        correct += hits
        print(loss, scores.detach().cpu().numpy().sum(), file=sys.stderr)
        if way == "crop":
            mean = scores.mean().item()  # the crop
            scores = scores[: int(mean)]
        if way == "rare optimizer" and len(losses) == 5:
            torch.empty(9 << 30, dtype=torch.uint8, device="cuda")
        if way == "failure":
            raise ValueError
finally:
    print(len(losses))

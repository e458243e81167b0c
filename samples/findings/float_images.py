"""A replay buffer stores an Atari game's 8-bit frames as floats.

--fix stores them as they come, and converts each batch.
"""

import sys

import torch
from torch import nn

dtype = torch.uint8 if "--fix" in sys.argv else torch.float32
frames = torch.zeros(5000, 4, 84, 84, dtype=dtype, device="cuda")
model = nn.Conv2d(4, 16, 8, stride=4).cuda()
for step in range(3):
    frames[step] = torch.randint(256, (4, 84, 84), dtype=torch.uint8)
    model(frames[torch.randint(step + 1, (32,))] / 255).mean().backward()

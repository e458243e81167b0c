"""An Atari agent needs four times the host memory that its replay frames should take.

The report is https://github.com/younggyoseo/pytorch-acer/issues/1.
Run the job on the CPU, with no option.

Cause: the replay buffer holds 8-bit frames in a float32 tensor.
Guilty line: the torch.zeros call that makes the observation buffer.
Fix: make the buffer with dtype=torch.uint8, and convert each sampled batch to float.
"""

import sys

import numpy as np
import torch
from torch import nn

FIX = "--fix" in sys.argv
STEPS, ENVS, SHAPE = 20, 4, (4, 84, 84)


class Replay:
    def __init__(self, size):
        dtype = torch.uint8 if FIX else torch.float32
        self.obs = torch.zeros(size, STEPS + 1, ENVS, *SHAPE, dtype=dtype)  # cause
        self.rewards = torch.zeros(size, STEPS + 1, ENVS)
        self.size, self.count = size, 0

    def add(self, obs, rewards):
        self.obs[self.count % self.size].copy_(obs)
        self.rewards[self.count % self.size].copy_(rewards)
        self.count += 1

    def sample(self):
        index = np.random.randint(min(self.count, self.size))
        return self.obs[index].flatten(0, 1).float() / 255, self.rewards[index].flatten()


def rollout():
    frames = np.random.randint(0, 256, (STEPS + 1, ENVS, *SHAPE), dtype=np.uint8)
    return torch.from_numpy(frames), torch.randn(STEPS + 1, ENVS)


critic = nn.Sequential(
    nn.Conv2d(4, 16, 8, stride=4),
    nn.ReLU(),
    nn.Conv2d(16, 32, 4, stride=2),
    nn.ReLU(),
    nn.Flatten(),
    nn.Linear(32 * 81, 1),
)
optimizer = torch.optim.RMSprop(critic.parameters(), lr=1e-4)
replay = Replay(180)
for _ in range(100):
    replay.add(*rollout())
    obs, rewards = replay.sample()
    loss = nn.functional.mse_loss(critic(obs).squeeze(1), rewards)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print("Training has finished.")

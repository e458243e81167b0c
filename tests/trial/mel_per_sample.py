"""A lip-sync model trains slowly, and its GPU sits idle while the loader works.

The report is https://github.com/Rudrabha/Wav2Lip/issues/447.
Run the job with --dry-run=a10.

Cause: each sample resamples a whole clip and computes its mel spectrogram to use 16 frames.
Guilty line: the call to mel(resample(...)) in __getitem__.
Fix: compute each clip's spectrogram once beforehand, and only read it in __getitem__.
"""

import sys
import time

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

FIX = "--fix" in sys.argv
BANK = np.random.rand(401, 80).astype(np.float32)


def resample(wave):
    smooth = np.convolve(wave, np.sinc(np.arange(-128, 129) / 3) / 3, mode="same")
    return smooth[::3]


def mel(wave):
    frames = np.lib.stride_tricks.sliding_window_view(wave, 800)[::200] * np.hanning(800)
    return np.log1p(np.abs(np.fft.rfft(frames)).astype(np.float32) @ BANK)


class Clips(Dataset):
    def __init__(self):
        self.waves = [np.random.randn(48000 * 5).astype(np.float32) for _ in range(16)]
        self.mels = [mel(resample(wave)) for wave in self.waves] if FIX else None

    def __len__(self):
        return 16 * 50

    def __getitem__(self, index):
        clip = index % 16
        spectrum = self.mels[clip] if FIX else mel(resample(self.waves[clip]))  # cause
        start = np.random.randint(len(spectrum) - 16)
        return torch.from_numpy(spectrum[None, start : start + 16].copy()), torch.randn(128)


model = nn.Sequential(
    nn.Conv2d(1, 64, 3), nn.ReLU(), nn.Conv2d(64, 128, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten()
).cuda()
optimizer = torch.optim.Adam(model.parameters())
began = time.time()
for audio, face in DataLoader(Clips(), batch_size=16, num_workers=2):
    loss = nn.functional.mse_loss(model(audio.cuda()), face.cuda())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    time.sleep(0.03)  # This stands for the time that a real GPU takes over the step.
print(f"The epoch took {time.time() - began:.1f} seconds.")

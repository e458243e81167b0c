"""A speech recognizer trains for a while and then runs out of GPU memory on one batch.

The report is https://github.com/espnet/espnet/pull/209.
Run the job with --dry-run=t4.

Cause: a few utterances have more than 3000 frames, and one of them pads its whole batch.
Guilty line: the pad_sequence call, which pads to the longest utterance without a limit.
Fix: remove the utterances with more than 3000 frames from the training set.
"""

import random
import sys

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

FIX = "--fix" in sys.argv
random.seed(0)
lengths = [random.randint(300, 1600) for _ in range(32 * 40)]
lengths[32 * 27 + 5], lengths[32 * 35 + 9] = 5200, 4700
if FIX:
    lengths = [n for n in lengths if n <= 3000]


class Speech(Dataset):
    def __len__(self):
        return len(lengths)

    def __getitem__(self, index):
        return torch.randn(lengths[index], 80)


def collate(items):
    return nn.utils.rnn.pad_sequence(items, batch_first=True)  # cause


class Recognizer(nn.Module):
    def __init__(self):
        super().__init__()
        self.front = nn.Conv1d(80, 512, 3, stride=2, padding=1)
        layer = nn.TransformerEncoderLayer(512, 8, 2048, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 8, enable_nested_tensor=False)
        self.head = nn.Linear(512, 500)

    def forward(self, features):
        x = self.front(features.transpose(1, 2)).transpose(1, 2)
        return self.head(self.encoder(x))


model = Recognizer().cuda()
optimizer = torch.optim.Adam(model.parameters())
for features in DataLoader(Speech(), batch_size=32, collate_fn=collate):
    logits = model(features.cuda()).flatten(0, 1)
    labels = torch.randint(500, (len(logits),)).cuda()
    loss = nn.functional.cross_entropy(logits, labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print("The epoch has finished.")

"""A privately trained text classifier runs out of GPU memory in validation, despite no_grad.

The report is https://github.com/meta-pytorch/opacus/issues/176.
Run the job with --dry-run=t4.

Cause: the forward hooks for per-sample gradients save each layer's input in training mode, and
only the backward pass removes it. Validation runs in training mode and has no backward pass.
Guilty line: the append to module.activations in the forward hook.
Fix: call model.eval() before validation, or make the hook save nothing under no_grad.
"""

import sys

import torch
from torch import nn

FIX = "--fix" in sys.argv


def save_input(module, inputs, output):
    if module.training:
        module.activations.append(inputs[0].detach())  # cause


def sample_norms(module, grad_input, grad_output):
    saved = module.activations.pop()
    module.norms = saved.flatten(1).norm(dim=1) * grad_output[0].flatten(1).norm(dim=1)


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(20000, 512)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(512, 2048), nn.GELU(), nn.Linear(2048, 512)) for _ in range(4)
        )
        self.head = nn.Linear(512, 2)

    def forward(self, tokens):
        x = self.embed(tokens)
        for block in self.blocks:
            x = x + block(x)
        return self.head(x.mean(1))


def batches(count):
    for _ in range(count):
        yield torch.randint(20000, (32, 256)).cuda(), torch.randint(2, (32,)).cuda()


model = Classifier().cuda()
for layer in model.modules():
    if isinstance(layer, nn.Linear):
        layer.activations = []
        layer.register_forward_hook(save_input)
        layer.register_full_backward_hook(sample_norms)
optimizer = torch.optim.Adam(model.parameters())
for tokens, labels in batches(20):
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(tokens), labels).backward()
    optimizer.step()
if FIX:
    model.eval()
correct = 0
with torch.no_grad():
    for tokens, labels in batches(80):
        correct += (model(tokens).argmax(1) == labels).sum().item()
print("Validation has finished.")

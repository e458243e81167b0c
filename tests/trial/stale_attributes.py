"""Explaining several small sequence models in turn runs out of GPU memory on a later model.

The report is https://github.com/jmschrei/tangermeme/pull/84.
Run the job with --dry-run=t4.

Cause: hooks store copies of activations as module.input and module.output. The cleanup removes
the hooks and leaves those attributes, so every model keeps its last batch's activations.
Guilty line: the assignment in the hook, which clear_hooks never undoes.
Fix: delete module.input and module.output in clear_hooks.
"""

import sys

import torch
from torch import nn

FIX = "--fix" in sys.argv


def build():
    layers = [nn.Conv1d(4, 256, 21, padding=10), nn.ReLU()]
    for _ in range(7):
        layers += [nn.Conv1d(256, 256, 3, padding=1), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(256, 1))


def remember(module, inputs, output):
    module.input, module.output = inputs[0].detach().clone(), output.detach().clone()  # cause


def clear_hooks(layers, handles):
    for handle in handles:
        handle.remove()
    if FIX:
        for layer in layers:
            del layer.input, layer.output


def explain(model, sequences):
    layers = [layer for layer in model.modules() if isinstance(layer, nn.ReLU)]
    handles = [layer.register_forward_hook(remember) for layer in layers]
    scores = []
    for batch in sequences.split(64):
        batch = batch.cuda().requires_grad_()
        (gradient,) = torch.autograd.grad(model(batch).sum(), batch)
        scale = sum(layer.output.mean() / layer.input.abs().mean() for layer in layers)
        scores.append((gradient * scale).cpu())
    clear_hooks(layers, handles)
    return torch.cat(scores)


models = [build().cuda().eval() for _ in range(10)]
sequences = torch.rand(256, 4, 2114)
results = [explain(model, sequences) for model in models]
print("The job explained", len(results), "models.")

"""An MLP, a transformer and a force-training GNN, each as a model and a loss."""

import torch
from oracle import DEVICE
from torch import nn
from torch.nn import functional


def mlp():
    model = nn.Sequential(*(nn.Sequential(nn.Linear(512, 512), nn.GELU()) for _ in range(3)))
    x = torch.randn(256, 512, device=DEVICE)
    return model, lambda: model(x).square().mean()


class Language(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(500, 128)
        layer = nn.TransformerEncoderLayer(128, 4, 512, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.head = nn.Linear(128, 500)

    def forward(self, tokens):
        return self.head(self.encoder(self.embed(tokens)))


def transformer():
    model = Language()

    def loss():
        tokens = torch.randint(500, (8, 64)).to(DEVICE)
        return functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())

    return model, loss


class Interaction(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.radial = nn.Sequential(nn.Linear(8, width), nn.SiLU(), nn.Linear(width, width))
        self.mix = nn.Linear(width, width)

    def forward(self, features, basis, senders, receivers):
        messages = features[senders] * self.radial(basis)
        return features + self.mix(torch.zeros_like(features).index_add(0, receivers, messages))


class Potential(nn.Module):
    def __init__(self, width=64):
        super().__init__()
        self.embed = nn.Embedding(4, width)
        self.interactions = nn.ModuleList(Interaction(width) for _ in range(3))
        self.readout = nn.Linear(width, 1)
        self.register_buffer("frequencies", torch.arange(1.0, 9.0))

    def forward(self, species, positions, senders, receivers):
        lengths = (positions[senders] - positions[receivers]).norm(dim=1, keepdim=True) + 0.1
        basis = torch.sin(lengths * self.frequencies) / lengths
        features = self.embed(species)
        for interaction in self.interactions:
            features = interaction(features, basis, senders, receivers)
        return self.readout(features).sum()


def gnn():
    model = Potential()
    atoms, edges = 200, 4000
    species = torch.randint(4, (atoms,)).to(DEVICE)
    senders = torch.randint(atoms, (edges,))
    receivers = ((senders + torch.randint(1, atoms, (edges,))) % atoms).to(DEVICE)
    senders = senders.to(DEVICE)

    def loss():
        positions = torch.randn(atoms, 3).to(DEVICE).requires_grad_()
        energy = model(species, positions, senders, receivers)
        (slope,) = torch.autograd.grad(energy, positions, create_graph=True)
        return energy**2 + slope.square().mean()

    return model, loss

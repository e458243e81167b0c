"""One structure of 1,536 atoms of water passes validation on a 40 GB card, and fails in backward.
The model has the tensor shapes of a local equivariant potential, but not its symmetry.

pinscope run --dry-run=a100-40gb -- python samples/stories/out_of_memory_in_backward.py
"""

import argparse

import torch
from torch import Tensor, nn

ATOMS, BOX_ANGSTROMS = 1536, 24.85
CHANNELS, LATENT = 32, 128


def neighbours(positions: Tensor, cutoff: float) -> tuple[Tensor, Tensor]:
    offsets = positions[:, None] - positions[None]
    offsets -= BOX_ANGSTROMS * (offsets / BOX_ANGSTROMS).round()
    lengths = offsets.norm(dim=2)
    centres, others = torch.nonzero((lengths < cutoff) & (lengths > 0), as_tuple=True)
    return centres, others


class TensorProduct(nn.Module):
    def __init__(self, components: int) -> None:
        super().__init__()
        self.coupling = nn.Parameter(torch.randn(components**2, components))

    def forward(self, features: Tensor, environment: Tensor) -> Tensor:
        pairs = features[..., :, None] * environment[..., None, :]
        return pairs.flatten(-2) @ self.coupling


class Layer(nn.Module):
    def __init__(self, components: int) -> None:
        super().__init__()
        self.weigh = nn.Linear(LATENT, CHANNELS)
        self.product = TensorProduct(components)
        self.update = nn.Sequential(nn.Linear(LATENT + CHANNELS, LATENT), nn.SiLU())

    def forward(
        self, latent: Tensor, features: Tensor, harmonics: Tensor, centres: Tensor
    ) -> tuple[Tensor, Tensor]:
        weighed = self.weigh(latent)[:, :, None] * harmonics[:, None]
        around = weighed.new_zeros(ATOMS, *weighed.shape[1:]).index_add(0, centres, weighed)
        features = self.product(features, around[centres])
        return latent + self.update(torch.cat([latent, features[:, :, 0]], dim=1)), features


class Potential(nn.Module):
    def __init__(self, l_max: int) -> None:
        super().__init__()
        components = (l_max + 1) ** 2
        self.angular = nn.Linear(3, components)
        self.two_body = nn.Sequential(nn.Linear(8, 64), nn.SiLU(), nn.Linear(64, LATENT))
        self.embed = nn.Linear(LATENT, CHANNELS)
        self.layers = nn.ModuleList(Layer(components) for _ in range(3))
        self.readout = nn.Linear(LATENT, 1)

    def forward(self, offsets: Tensor, centres: Tensor) -> Tensor:
        lengths = offsets.norm(dim=1, keepdim=True)
        basis = torch.sin(lengths * torch.arange(1, 9, device=offsets.device)) / lengths
        harmonics = self.angular(offsets / lengths)
        latent = self.two_body(basis)
        features = self.embed(latent)[:, :, None] * harmonics[:, None]
        for layer in self.layers:
            latent, features = layer(latent, features, harmonics, centres)
        energy: Tensor = self.readout(latent).sum()
        return energy


def error(model: Potential, positions: Tensor, centres: Tensor, others: Tensor) -> Tensor:
    positions = positions.clone().requires_grad_()
    strain = torch.zeros(3, 3, device=positions.device, requires_grad=True)
    offsets = positions[others] - positions[centres]
    energy: Tensor = model(offsets + offsets @ strain, centres)
    slopes, stress = torch.autograd.grad(energy, [positions, strain], create_graph=model.training)
    return energy.square() + slopes.square().mean() + stress.square().mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--l-max", type=int, default=3)
    parser.add_argument("--cutoff", type=float, default=6.0)
    parser.add_argument("--parts", type=int, default=1, help="split the edges by centre atom")
    args = parser.parse_args()

    torch.manual_seed(0)
    positions = torch.rand(ATOMS, 3) * BOX_ANGSTROMS
    centres, others = (index.cuda() for index in neighbours(positions, args.cutoff))
    positions = positions.cuda()
    model = Potential(args.l_max).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    parts = list(zip(centres.chunk(args.parts), others.chunk(args.parts), strict=True))

    model.eval()
    for part in parts:
        error(model, positions, *part).detach()
    print("validation passed", flush=True)

    model.train()
    for _ in range(2):
        optimizer.zero_grad()
        # This shows the memory of parts. A true loss on forces must first sum them over the parts.
        for part in parts:
            error(model, positions, *part).backward()
        optimizer.step()


if __name__ == "__main__":
    main()

"""The model's symmetries and derivatives, in float64, through `--predict`."""

import ase.io
import numpy as np
import pytest
from ase import Atoms
from training import Checkpoint, first_gradient, logged, train

CUTOFF = 3.5
MODELS = [(0, "full"), (1, "full"), (2, "restricted"), (2, "full"), (3, "full")]


def crystal():
    """Triclinic, and thinner than the cutoff."""
    cell = [[2.9, 0.1, 0.2], [0.8, 3.3, -0.3], [-0.5, 0.9, 4.1]]
    places = np.random.default_rng(1).uniform(-0.2, 1.2, (5, 3))
    return Atoms("OHHOH", scaled_positions=places, cell=cell, pbc=True)


def transformed(atoms, matrix):
    moved = atoms.copy()
    moved.set_cell(atoms.cell[:] @ matrix.T)
    moved.positions = atoms.positions @ matrix.T
    return moved


def nudged(atoms, atom, axis, by):
    moved = atoms.copy()
    moved.positions[atom, axis] += by
    return moved


def strained(atoms, row, column, by):
    strain = np.zeros((3, 3))
    strain[row, column] = by / 2
    return transformed(atoms, np.eye(3) + strain + strain.T)


def predictions(folder, model, named):
    """The structures, labelled by a model that has taken a step from its random weights."""
    settings = [
        *(f"model.l_max={model[0]}", f"model.parity={model[1]}", f"model.cutoff={CUTOFF}"),
        *("model.layers=3", "model.dtype=float64", f"train.checkpoint={folder / 'model'}"),
    ]
    train(*settings, "train.steps=1", "data.batch_size=1", "train.validate_every=0")
    # ASE's writer rounds positions to 8 places, and its database does not.
    ase.io.write(folder / "in.db", list(named.values()))
    train(*settings, f"data.path={folder / 'in.db'}", "--predict", folder / "out.xyz")
    return dict(zip(named, ase.io.read(folder / "out.xyz", ":"), strict=True))


def close(actual, expected, tolerance):
    return np.linalg.norm(actual - expected) < tolerance * np.linalg.norm(expected)


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_symmetries_and_derivatives(tmp_path, model):
    atoms, step = crystal(), 1e-5
    rotation, _ = np.linalg.qr(np.random.default_rng(2).normal(size=(3, 3)))
    rotation *= np.linalg.det(rotation)
    turns = {"rotated": rotation, "reflected": rotation @ np.diag([1, -1, 1])}
    order, shifted = [3, 1, 0, 4, 2], atoms.copy()
    shifted.translate([7.3, -11.9, 0.4])
    coordinates, strains, signs = list(np.ndindex(5, 3)), list(np.ndindex(3, 3)), (1, -1)
    seen = predictions(
        tmp_path,
        model,
        {
            "plain": atoms,
            **{name: transformed(atoms, matrix) for name, matrix in turns.items()},
            "shifted": shifted,
            "permuted": atoms[order],
            "doubled": atoms * (2, 1, 1),
            **{("x", at, s): nudged(atoms, *at, s * step) for at in coordinates for s in signs},
            **{("e", at, s): strained(atoms, *at, s * step) for at in strains for s in signs},
            "inside": Atoms("OH", [(0, 0, 0), (CUTOFF - 1e-4, 0, 0)]),
            "outside": Atoms("OH", [(0, 0, 0), (CUTOFF + 1e-4, 0, 0)]),
        },
    )
    energy = {name: one.get_potential_energy() for name, one in seen.items()}
    forces, stress = seen["plain"].get_forces(), seen["plain"].get_stress(voigt=False)

    for name in ("rotated", "reflected", "shifted", "permuted"):
        assert energy[name] == pytest.approx(energy["plain"], abs=1e-10), name
    assert energy["doubled"] == pytest.approx(2 * energy["plain"], abs=1e-10)
    for name, matrix in turns.items():
        assert close(seen[name].get_forces(), forces @ matrix.T, 1e-10), name
        assert close(seen[name].get_stress(voigt=False), matrix @ stress @ matrix.T, 1e-10), name
    assert close(seen["shifted"].get_forces(), forces, 1e-10)
    assert close(seen["permuted"].get_forces(), forces[order], 1e-10)

    def slopes(kind, places):
        rises = [energy[kind, at, 1] - energy[kind, at, -1] for at in places]
        return np.reshape(rises, (-1, 3)) / (2 * step)

    assert close(forces, -slopes("x", coordinates), 1e-6)
    assert close(stress, slopes("e", strains) / atoms.get_volume(), 1e-6)

    assert energy["inside"] == pytest.approx(energy["outside"], abs=1e-9)
    assert 0 < np.abs(seen["inside"].get_forces()).max() < 1e-6
    assert not seen["outside"].get_forces().any()


def test_the_gradient_is_the_slope_of_the_loss(tmp_path):
    # With one batch and no update, each step has the same loss.
    settings = ["model.dtype=float64", "data.water.boxes=2", "train.learning_rate=0"]
    gradient = first_gradient(tmp_path, *settings)
    random, step = np.random.default_rng(3), 1e-6
    # Each parameter adds about as much to the slope, so each has to be right.
    direction = {
        name: np.sign(own) * random.uniform(size=len(own)) / np.abs(own).sum()
        for name, own in gradient.items()
    }

    def loss_at(distance):
        checkpoint = Checkpoint.read(tmp_path / "one-step.safetensors")
        for name, change in direction.items():
            np.frombuffer(checkpoint.arrays[name])[:] += distance * change
        checkpoint.write(tmp_path / "moved")
        log = tmp_path / "log"
        train(*settings, "train.steps=2", f"train.checkpoint={tmp_path}/moved", f"train.log={log}")
        return logged(log)[-1]["loss"]

    expected = sum(np.dot(gradient[name], direction[name]) for name in gradient)
    assert (loss_at(step) - loss_at(-step)) / (2 * step) == pytest.approx(expected, rel=1e-5)

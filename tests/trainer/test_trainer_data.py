"""What the trainer reads and generates, against ASE and NumPy."""

import json

import ase.io
import numpy as np
import pytest
from ase import Atoms
from ase.calculators.singlepoint import SinglePointCalculator
from ase.neighborlist import neighbor_list
from bench import ROOT
from training import logged, train


def described(path, *settings):
    return json.loads(train(f"data.path={path}", *settings, "--describe").stdout)


def labelled_structures():
    random = np.random.default_rng(4)
    structures = []
    for count in range(1, 9):
        cell = np.diag(random.uniform(2, 7, 3)) + random.uniform(-0.9, 0.9, (3, 3))
        places = random.uniform(-1, 2, (count, 3))
        periodic = [bool(count & bit) for bit in (1, 2, 4)]
        atoms = Atoms(random.choice([1, 6, 79], count), cell=cell, pbc=periodic)
        atoms.positions = (places @ cell).round(6)
        labels = {"energy": random.normal(), "forces": random.normal(size=(count, 3)).round(6)}
        if all(periodic):
            labels["stress"] = random.normal(size=6)
        atoms.calc = SinglePointCalculator(atoms, **labels)
        structures.append(atoms)
    return structures


@pytest.mark.parametrize("name", ["set.xyz", "set.db"])
def test_reads_what_ase_wrote(tmp_path, name):
    structures = labelled_structures()
    ase.io.write(tmp_path / name, structures)
    edges = sum(len(neighbor_list("i", atoms, 5.0)) for atoms in structures)
    assert described(tmp_path / name)["edges"] == edges

    train(f"data.path={tmp_path / name}", "--write-data", tmp_path / "copy.xyz")
    for copy, atoms in zip(ase.io.read(tmp_path / "copy.xyz", ":"), structures, strict=True):
        assert copy == atoms
        assert copy.calc.results.keys() == atoms.calc.results.keys()
        for label, value in atoms.calc.results.items():
            assert np.array_equal(copy.calc.results[label], value), label


@pytest.mark.parametrize(
    ("name", "energy_key", "counts"),
    [
        ("qm9_100.xyz", "U0", (100, 1001, 9894)),
        ("ethanol_100.xyz", "", (100, 900, 7200)),
        ("carbon_100.xyz", "", (100, 400, 30352)),
        ("qm9_schnetpack.db", "energy_U0", (20, 135, 884)),
    ],
)
def test_published_files_have_their_counts_and_train(tmp_path, name, energy_key, counts):
    path, key = ROOT.parent / "shared" / "data" / name, f"data.energy_key={energy_key}"
    if not path.exists():
        pytest.skip(f"{name} is not beside the checkout")
    census = described(path, key)
    assert (census["structures"], census["atoms"], census["edges"]) == counts
    assert census["structures_with_energy"] == counts[0]
    train(f"data.path={path}", key, f"train.log={tmp_path / 'log'}")
    assert [line["loss"] > 0 for line in logged(tmp_path / "log")] == [True] * 3


def documented_energy(box):
    oxygen, first, second = (box.positions[n::3] for n in range(3))
    bonds = [first - oxygen, second - oxygen]
    lengths = np.linalg.norm(bonds, axis=2)
    angles = np.arccos((bonds[0] * bonds[1]).sum(1) / lengths.prod(0))
    inside = 45 / 2 * ((lengths - 1) ** 2).sum() + 3.3 / 2 * ((angles - 1.9) ** 2).sum()

    i, j, r, image = neighbor_list("ijdS", box, 5.0)
    charge = np.where(box.numbers == 8, -0.82, 0.41)
    repulsion = 4 * 0.0067 * ((3.17 / r) ** 12 - (3.17 / r) ** 6)
    pairs = 14.4 * charge[i] * charge[j] / r + (box.numbers[i] + box.numbers[j] == 16) * repulsion
    between = (i // 3 != j // 3) | image.any(1)
    return inside + (pairs * (1 - r**2 / 25) ** 2)[between].sum() / 2


def test_water_is_labelled_by_the_documented_potential(tmp_path):
    train("data.water.boxes=1", "--write-data", tmp_path / "water.xyz")
    box, step = ase.io.read(tmp_path / "water.xyz"), 1e-6
    assert box.get_chemical_formula() == "H16O8"
    assert box.get_potential_energy() == pytest.approx(documented_energy(box), rel=1e-12)

    random = np.random.default_rng(5)
    motion, strain = random.normal(size=(24, 3)), random.normal(size=(3, 3))

    def slope(motion, strain):
        energies = []
        for by in (step, -step):
            moved = box.copy()
            moved.positions += by * motion
            moved.set_cell(box.cell[:] @ (np.eye(3) + by * strain), scale_atoms=True)
            energies.append(documented_energy(moved))
        return (energies[0] - energies[1]) / (2 * step)

    assert slope(motion, 0 * strain) == pytest.approx(-(box.get_forces() * motion).sum(), rel=1e-6)
    work = box.get_volume() * (box.get_stress(voigt=False) * strain).sum()
    assert slope(0 * motion, strain) == pytest.approx(work, rel=1e-6)


def test_workdir_gets_a_copy_that_is_used_until_the_original_changes(tmp_path):
    original, fast = tmp_path / "set.db", tmp_path / "fast"
    ase.io.write(original, labelled_structures())
    settings = [f"data.path={original}", f"data.workdir={fast}", "--describe"]
    assert "copying" in train(*settings).stderr
    (copy,) = fast.iterdir()
    assert copy.read_bytes() == original.read_bytes()

    copy.write_bytes(b"SQLite format 3\0".ljust(copy.stat().st_size, b"x"))
    assert "cannot read" in train(*settings, status=2).stderr

    ase.io.write(original, labelled_structures()[:3], append=False)
    assert json.loads(train(*settings).stdout)["structures"] == 3


def test_a_mistake_gets_one_line_and_loses_nothing(tmp_path):
    path = tmp_path / "set.xyz"
    path.write_text(text := "1\nenergy=1\nH 0 0 0\n1\nenergy=2\nH 0 O 0\n")
    for settings, message in [
        (["data.numworkers=8"], "did you mean data.num_workers?"),
        (["device=a\033\u202e\udc9bb"], "not 'a???b'"),
        ([f"data.path={path}"], f"{path}:6: 'O' in pos is not a number"),
        ([f"data.path={path}", "--write-data", path], "is an input"),
        (["device=cuda"], "device=cuda, but CUDA finds no GPU with CUDA_VISIBLE_DEVICES=''"),
    ]:
        (line,) = train(*settings, status=2, env={"CUDA_VISIBLE_DEVICES": ""}).stderr.splitlines()
        assert message in line
    assert path.read_text() == text


def test_a_likely_force_column_that_is_ignored_is_named(tmp_path):
    path = tmp_path / "set.xyz"
    ase.io.write(path, labelled_structures()[:2])
    path.write_text(path.read_text().replace("forces:R:3", "REF_forces:R:3"))
    settings = (f"data.path={path}", "train.steps=1", "model.cutoff=2")
    assert "set data.forces_key=REF_forces" in train(*settings).stderr
    for key in ("REF_forces", "none"):
        assert "ignored" not in train(*settings, f"data.forces_key={key}").stderr

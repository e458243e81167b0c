"""Trains pinscope-train on four fifths of a file, and measures its forces on the rest.

It fails unless their error is below a quarter of that of predicting zero.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import ase.io
import numpy as np
from ase import Atoms

ROOT = Path(__file__).resolve().parents[1]


def read(path: Path) -> list[Atoms]:
    return list(ase.io.iread(path))


def forces_of(structures: list[Atoms]) -> np.ndarray:
    return np.concatenate([atoms.get_forces() for atoms in structures])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="structures with forces, as ASE reads them")
    parser.add_argument("settings", nargs="*", metavar="KEY=VALUE")
    args = parser.parse_args()
    structures = read(args.file)
    held_out = structures[::5]

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ase.io.write(folder / "train.xyz", [a for n, a in enumerate(structures) if n % 5])
        ase.io.write(folder / "test.xyz", held_out)
        command = [
            *(ROOT / "build" / "bin" / "pinscope-train", ROOT / "samples" / "water.yaml"),
            *("train.steps=600", "train.decay_steps=600", "data.validation=0"),
            *(f"train.checkpoint={folder / 'model'}", *args.settings),
        ]
        words = [str(word) for word in command]
        began = time.monotonic()
        subprocess.run([*words, f"data.path={folder / 'train.xyz'}"], check=True)
        seconds = time.monotonic() - began
        predict = [f"data.path={folder / 'test.xyz'}", f"--predict={folder / 'predicted.xyz'}"]
        subprocess.run([*words, *predict], check=True)
        predicted = forces_of(read(folder / "predicted.xyz"))

    true = forces_of(held_out)
    error, error_of_zero = np.abs(predicted - true).mean(), np.abs(true).mean()
    print(
        f"force MAE on {len(held_out)} held-out structures: {error:.3g}, against"
        f" {error_of_zero:.3g} for zero ({error / error_of_zero:.1%}), after {seconds:.0f} s"
    )
    return 0 if error < error_of_zero / 4 else 1


if __name__ == "__main__":
    sys.exit(main())

"""Runs jobs on the stand-in directly, with no launcher and no tracer."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench import BUILD, QUICK_START

MIB = 1 << 20
JOBS = Path(__file__).parent / "jobs"
FOLDER = BUILD / "lib" / "pinscope" / "dryrun"
LIBRARY = FOLDER / "libpinscope-dryrun.so"


@dataclass
class Run:
    stdout: str
    stderr: str
    notes: list[tuple[str, str]]

    @property
    def result(self):
        """What the job printed last, as JSON."""
        return json.loads(self.stdout.splitlines()[-1])

    def texts(self, kind):
        return [text for note_kind, text in self.notes if note_kind == kind]


def run(*command, env=None, **settings):
    """Runs a command that must succeed. `memory=1` sets PINSCOPE_DRY_RUN_MEMORY, and so on."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("PINSCOPE_DRY_RUN_", "PYTORCH_", "CUDA_", "CUBLAS"))
    }
    with tempfile.TemporaryDirectory() as scratch:
        notes = Path(scratch, "notes")
        notes.touch()
        variables = {
            **inherited,
            **QUICK_START,
            "LD_PRELOAD": str(LIBRARY),
            "LD_LIBRARY_PATH": str(FOLDER),
            "PINSCOPE_DRY_RUN_NOTES": str(notes),
            "PYTORCH_KERNEL_CACHE_PATH": scratch,
            "TRITON_CACHE_DIR": scratch,
            "TORCHINDUCTOR_CACHE_DIR": scratch,
            **{f"PINSCOPE_DRY_RUN_{name.upper()}": str(value) for name, value in settings.items()},
            **(env or {}),
        }
        done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=300)
        lines = [tuple(line.split("\t")) for line in notes.read_text().splitlines()]
    assert done.returncode == 0, done.stderr
    return Run(done.stdout, done.stderr, lines)


def run_job(job, *arguments, **options):
    return run(sys.executable, JOBS / job, *arguments, **options)

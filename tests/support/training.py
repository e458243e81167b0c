"""Runs pinscope-train and reads what it writes. Like bench.py, it needs only Python."""

import json
import math
import struct
import sys
from array import array
from dataclasses import dataclass

from bench import BUILD, ROOT, execute, free_port

TRAINER = BUILD / "bin" / "pinscope-train"
WATER = ROOT / "samples" / "water.yaml"
WATER_1536 = ROOT / "samples" / "water-1536.yaml"
# Few boxes, as fitting the shifts and scales reads them all.
QUICK = ("device=cpu", "data.water.boxes=12")


def trainer_command(*settings):
    return [TRAINER, WATER, *QUICK, *settings]


def train(*settings, status=0, launcher=(), **options):
    done = execute(*launcher, *trainer_command(*settings), **options)
    assert done.returncode == status, done.stderr
    return done


def torchrun(ranks):
    return [
        *(sys.executable, "-m", "torch.distributed.run", "--no-python"),
        *(f"--nproc-per-node={ranks}", "--master-addr=127.0.0.1", f"--master-port={free_port()}"),
    ]


def logged(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@dataclass
class Checkpoint:
    header: dict
    arrays: dict

    @classmethod
    def read(cls, path):
        content = path.read_bytes()
        (size,) = struct.unpack_from("<Q", content)
        header, data = json.loads(content[8 : 8 + size]), content[8 + size :]
        arrays = {
            name: array({"F32": "f", "F64": "d"}[at["dtype"]], data[slice(*at["data_offsets"])])
            for name, at in header.items()
            if name != "__metadata__"
        }
        return cls(header, arrays)

    def write(self, path):
        header = json.dumps(self.header).encode()
        names = sorted(self.arrays, key=lambda name: self.header[name]["data_offsets"])
        data = b"".join(self.arrays[name].tobytes() for name in names)
        path.write_bytes(struct.pack("<Q", len(header)) + header + data)

    @property
    def step(self):
        return json.loads(self.header["__metadata__"]["pinscope-train"])["step"]

    def first_gradient(self):
        """After one step, Adam's first moment is a tenth of it."""
        assert self.step == 1
        prefix = "adam.exp_avg."
        return {
            name.removeprefix(prefix): [10 * value for value in values]
            for name, values in self.arrays.items()
            if name.startswith(prefix)
        }


def one_step(path):
    return ["train.steps=1", f"train.checkpoint={path}", "train.resume=false"]


def first_gradient(folder, *settings, **options):
    path = folder / "one-step.safetensors"
    train(*one_step(path), *settings, **options)
    return Checkpoint.read(path).first_gradient()


def worst_difference(gradient, reference):
    """Relative, and for each parameter apart, so that a large one cannot hide a small one."""
    assert gradient.keys() == reference.keys()
    return max(math.dist(gradient[name], own) / math.hypot(*own) for name, own in reference.items())

"""Changes the files of its folder in every usual way, and prints what it then sees of them."""

import ctypes
import hashlib
import importlib
import json
import mmap
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy
import safetensors.torch
import torch

SYS_RENAME = 82


class WritingData(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        Path(f"cache/sample-{index}").write_text(str(index))
        return torch.ones(2)


def save_checkpoints():
    torch.save({"weight": torch.arange(100_000)}, "last.pt")
    safetensors.torch.save_file({"weight": torch.ones(100_000)}, "model.safetensors")
    assert torch.load("last.pt")["weight"][-1] == 99_999
    assert safetensors.torch.load_file("model.safetensors")["weight"].sum() == 100_000
    os.remove("last.pt")  # its archive has a random id
    shutil.copytree("checkpoint-1", "tmp-checkpoint-2")
    os.rename("tmp-checkpoint-2", "checkpoint-2")
    shutil.rmtree("checkpoint-1")


def change_in_place():
    with open("log.txt", "a") as log:
        log.write("more\n")
    with open("mapped.bin", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
        mapping[:3] = b"new"
    numpy.memmap("array.bin")[:] = 7
    with open("large.bin", "r+b") as file:
        file.seek(5)
        file.write(bytes(200_000) + b"end")
    os.truncate("long.txt", 2)
    os.chmod("log.txt", 0o600)
    os.utime("long.txt", (1, 1))
    Path("link").write_text("through a link")
    with sqlite3.connect("runs.db") as database:
        database.execute("pragma journal_mode=wal")
        database.execute("insert into runs values (2)")
    assert database.execute("select count(*) from runs").fetchone() == (2,)
    database.close()
    os.remove("runs.db")


def change_names():
    os.rename("data", "moved")
    Path("moved/deep/new").write_text("new")
    os.remove("moved/deep/b")
    os.chdir("moved/deep")
    assert os.getcwd().endswith("/moved/deep") and Path("../a").read_text() == "a"
    os.chdir("../..")
    os.link("moved/a", "twin")
    os.symlink("moved/deep", "latest")
    with tempfile.NamedTemporaryFile(dir=".", delete=False) as file:
        file.write(b"whole")
    os.replace(file.name, "config.yaml")
    assert ctypes.CDLL(None).syscall(SYS_RENAME, b"raw", b"latest/raw") == 0
    for name in os.listdir("many")[::2]:
        os.remove(f"many/{name}")
    assert len(os.listdir("many")) == 1000
    shutil.rmtree("many")


def import_what_it_wrote():
    sys.path.insert(0, os.getcwd())
    assert importlib.util.find_spec("generated") is None
    Path("generated.py").write_text("value = 3")
    assert importlib.import_module("generated").value == 3


def get_the_usual_errors():
    errors = []
    for attempt in (
        lambda: os.rmdir("moved"),
        lambda: os.mkdir("moved"),
        lambda: os.remove("moved"),
        lambda: open("data/a").close(),
        lambda: open("absent/a", "w").close(),
        lambda: open("log.txt", "x").close(),
        lambda: open("log.txt/a", "w").close(),
        lambda: os.rename("moved", "moved/deep/inside"),
        lambda: os.rename("checkpoint-2", "moved"),
    ):
        try:
            attempt()
        except OSError as error:
            errors.append(error.errno)
    return errors


sys.dont_write_bytecode = True
save_checkpoints()
change_in_place()
change_names()
import_what_it_wrote()
os.mkdir("cache")
assert len(list(torch.utils.data.DataLoader(WritingData(), num_workers=2))) == 4
shell = """
mv notes.txt old.txt; cp old.txt copy.txt; sed -i s/e/E/ old.txt; echo shell >> copy.txt
mkdir -p a/b; tar cf a/b/moved.tar moved; (cd a; tar xf b/moved.tar; rm -r b); touch config.yaml
printf '#!/bin/sh\\necho ran > ran' > script; chmod +x script; ./script; env -i /bin/rm bare
"""
subprocess.run(["sh", "-ec", shell], check=True)

seen = {"errors": get_the_usual_errors()}
for path in sorted(Path().rglob("*")):
    content = hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None
    seen[str(path)] = [oct(path.lstat().st_mode), content]
print(json.dumps(seen))

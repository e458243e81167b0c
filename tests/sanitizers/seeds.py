"""Writes the fuzzers' first inputs into the folders under its argument, from a real job."""

import os
import pickle
import struct
import sys
from pathlib import Path

import torch

out = Path(sys.argv[1])
for reader in ("trace", "pickle", "xyz"):
    (out / reader).mkdir(parents=True, exist_ok=True)

torch.cuda.memory._record_memory_history(stacks="python")
model = torch.nn.Linear(4, 4).cuda()
optimizer = torch.optim.SGD(model.parameters())
for batch in torch.utils.data.DataLoader(torch.ones(3, 4), num_workers=1, pin_memory=True):
    model(batch.cuda()).sum().backward()
    optimizer.step()
for protocol in (2, 5):
    snapshot = pickle.dumps(torch.cuda.memory._snapshot(), protocol)
    (out / "pickle" / str(protocol)).write_bytes(snapshot)


def raw_records(stream, content):
    data, at, found = stream.read_bytes(), 4096, b""
    while at < len(data):
        _, size, _, _, _, kind = struct.unpack_from("<IIQQIB", data, at)
        found += data[at + 32 : at + 32 + size].rstrip(b"\xff").rstrip(b"\0") * (kind == content)
        at += 32 + size
    return found


streams = sorted(Path(os.environ["PINSCOPE_TRACE"]).glob("*.stream"))
main, worker, launcher = streams[0], streams[1], streams[-1]
parts = [raw_records(main, 1)[:3000], *(raw_records(s, 0)[:3000] for s in (launcher, main, worker))]
(out / "trace" / "job").write_bytes(b"||".join(parts))
(out / "trace" / "slice").write_bytes(
    b"||||~" + struct.pack("<III", 5, 2, 3) + b"\4\x08\1\7\1\0\x40\1\2\5"
)
(out / "trace" / "file").write_bytes(worker.read_bytes())
(out / "xyz" / "frame").write_text(
    '2\nLattice="9 0 0 0 9 0 0 0 9" Properties=species:S:1:pos:R:3:forces:R:3 energy=-1 pbc="T T F"'
    "\nH 0 0 0 1 2 3\nO 1 0 0 1 2 3\n" * 2
)

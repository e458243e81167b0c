"""A tiny training job for `pinscope doctor`. It writes down what its trace should say."""

import inspect
import json
import sys
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

BATCH, WIDTH, STEPS = 24, 100, 4
MARKER_BYTES = 48 * 2**20 + 1


class Probe(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.linear = nn.Linear(WIDTH, WIDTH, bias=False)
        self.tanh = nn.Tanh()

    def forward(self, x: Tensor) -> Tensor:
        output: Tensor = self.tanh(self.linear(x))
        return output


def next_line() -> int:
    return inspect.stack()[1].lineno + 1


def main() -> None:
    has_cuda = torch.cuda.is_available()
    device = "cuda" if has_cuda else "cpu"
    model = Probe().to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    data = TensorDataset(torch.zeros(BATCH * STEPS, WIDTH))
    for (x,) in DataLoader(data, BATCH, num_workers=1, pin_memory=has_cuda):
        optimizer.zero_grad()
        model(x.to(device)).sum().backward()
        optimizer.step()

    # These set the peaks, while the gradients and the optimizer's state are live.
    marker_line = next_line()
    markers = [torch.empty(MARKER_BYTES, dtype=torch.uint8, device=d) for d in {"cpu", device}]
    expected: dict[str, Any] = {
        "python": sys.version.split()[0],
        "torch": torch.__version__,
        "has_cuda": has_cuda,
        "marker_line": marker_line,
        "marker_bytes": markers[0].numel(),
        "batch_bytes": BATCH * WIDTH * 4,
        "parameter_bytes": WIDTH * WIDTH * 4,
        "steps": STEPS,
    }
    if has_cuda:
        counters = torch.cuda.memory_stats()
        for size in ("requested", "allocated", "reserved"):
            expected[f"device_{size}"] = counters[f"{size}_bytes.all.peak"]
    Path(sys.argv[1]).write_text(json.dumps(expected))


if __name__ == "__main__":
    main()

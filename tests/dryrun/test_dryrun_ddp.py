"""Two ranks on NCCL, started by torchrun."""

import json
import sys

from bench import NO_WATCHDOG, free_port
from dryrun_support import JOBS, run


def test_each_rank_holds_parameters_gradients_and_a_bucket_on_its_own_gpu(tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    meeting = ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    done = run(
        *torchrun,
        *meeting,
        JOBS / "ddp.py",
        tmp_path,
        gpus=2,
        env={"TMPDIR": str(tmp_path), **NO_WATCHDOG},
    )
    for rank in range(2):
        assert json.loads((tmp_path / f"{rank}.json").read_text()) == {
            "held": [3 * 4 * (512 * 512 + 512)] * 2,
            "totals": [6, 3.0, 3],
            "used_devices": [rank == 0, rank == 1],
        }
    assert done.texts("unsupported") == []
    assert list(tmp_path.glob("pinscope-dry-run-*")) == []

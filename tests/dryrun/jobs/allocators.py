"""PyTorch's device and pinned allocators, in whatever configuration the environment gives."""

import torch
from scenarios import main, scenario

MIB = 1 << 20


def empty(size):
    return torch.empty(size, dtype=torch.uint8, device="cuda")


def taken():
    free, total = torch.cuda.mem_get_info()
    return {"reserved": torch.cuda.memory_reserved(), "driver": total - free}


@scenario
def life_of_a_block():
    block = empty(30 * MIB)
    history = [taken()]
    del block
    history.append(taken())
    torch.cuda.empty_cache()
    return [*history, taken()]


@scenario
def out_of_memory():
    blocks = []
    try:
        for _ in range(1000):
            blocks.append(empty(20 * MIB))
    except RuntimeError as error:
        return {"blocks": len(blocks), "error": type(error).__name__, "message": str(error)}
    return None


@scenario
def pinned():
    tensor = torch.full((3 * MIB,), 7, dtype=torch.uint8).pin_memory()
    tensor.cuda(non_blocking=True)
    return {
        "is_pinned": [tensor[5:].is_pinned(), torch.ones(1).is_pinned()],
        "sum": int(tensor.sum()),
        "held": torch.cuda.host_memory_stats()["allocated_bytes.current"],
    }


if __name__ == "__main__":
    main()

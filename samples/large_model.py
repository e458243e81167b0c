"""Trains a decoder of 7 billion parameters in bfloat16. Its weights are made on the GPU.

pinscope run --dry-run=h100-80gb --steps 2 -- python large_model.py
pinscope run --dry-run=a100-40gb --world-size 8 --steps 2 -- python large_model.py

With a world, it is sharded by FSDP2.
"""

import os

import torch
from torch import Tensor, distributed, nn
from torch.nn import functional

WIDTH, HIDDEN, HEADS, LAYERS, WORDS, TOKENS = 4096, 11008, 32, 34, 32000, 1024


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.RMSNorm(WIDTH) for _ in range(2))
        self.attend = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.mix = nn.Linear(WIDTH, WIDTH, bias=False)
        self.widen = nn.Linear(WIDTH, 2 * HIDDEN, bias=False)
        self.narrow = nn.Linear(HIDDEN, WIDTH, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        heads = self.attend(self.norms[0](x)).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        query, key, content = heads.unbind()
        attended = functional.scaled_dot_product_attention(query, key, content, is_causal=True)
        x = x + self.mix(attended.transpose(1, 2).flatten(2))
        gate, value = self.widen(self.norms[1](x)).chunk(2, -1)
        x = x + self.narrow(functional.silu(gate) * value)
        return x


torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")))
torch.set_default_dtype(torch.bfloat16)
with torch.device("cuda"):
    blocks = [Block() for _ in range(LAYERS)]
    model = nn.Sequential(nn.Embedding(WORDS, WIDTH), *blocks, nn.Linear(WIDTH, WORDS, bias=False))
print(sum(parameter.numel() for parameter in model.parameters()))
if "WORLD_SIZE" in os.environ:
    from torch.distributed.fsdp import fully_shard

    distributed.init_process_group("nccl")
    for module in [*blocks, model]:
        fully_shard(module)
optimizer = torch.optim.AdamW(model.parameters(), fused=True)

while True:
    words = torch.randint(WORDS, (1, TOKENS + 1)).cuda()
    loss = functional.cross_entropy(model(words[:, :-1])[0], words[0, 1:])
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    print(f"loss {loss.item():.3f}")

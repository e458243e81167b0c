"""Jobs that run out of memory, each for its own reason: out_of_memory.py NAME [KEY=VALUE ...].

The keys are those of `pinscope whatif`, and each is applied as a user would apply it. A job with a
fault of its own mends that for `mended=true`, and for any `drop`.
"""

import contextlib
import copy
import fnmatch
import json
import sys

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader

SETTINGS = dict(word.split("=", 1) for word in sys.argv[2:])
MENDED = "mended" in SETTINGS or "drop" in SETTINGS
DTYPE = torch.bfloat16 if "dtype" in SETTINGS else torch.float32
# No size depends on the weights, and drawing them takes seconds.
nn.Linear.reset_parameters = lambda self: None


class EightBitAdam(torch.optim.Optimizer):
    """It has the state of the one in bitsandbytes, whose kernel needs no temporaries."""

    def __init__(self, parameters):
        super().__init__(parameters, {})

    def step(self):
        for weight in self.param_groups[0]["params"]:
            if not self.state[weight]:
                for name in ("mean", "variance"):
                    self.state[weight][name] = torch.zeros_like(weight, dtype=torch.uint8)
                    self.state[weight][f"{name}_scales"] = weight.new_zeros(weight.numel() // 256)


def prepared(model, optimizer=torch.optim.AdamW):
    model.to("cuda", DTYPE if "dtype" in SETTINGS else None)
    for name, module in model.named_modules():
        pattern = SETTINGS.get("checkpoint", "/")
        if name and name.count(".") == pattern.count(".") and fnmatch.fnmatch(name, pattern):
            module.forward = lambda *x, run=module.forward: checkpoint(run, *x, use_reentrant=False)
    return model, {
        None: lambda: optimizer(model.parameters()),
        "fused": lambda: torch.optim.AdamW(model.parameters(), fused=True),
        "8bit": lambda: EightBitAdam(model.parameters()),
        "sgd": lambda: torch.optim.SGD(model.parameters()),
    }[SETTINGS.get("optimizer")]()


def offloading():
    is_on = "offload" in SETTINGS
    return torch.autograd.graph.save_on_cpu(pin_memory=True) if is_on else contextlib.nullcontext()


def on_gpu(batch):
    return batch.to("cuda", DTYPE if batch.is_floating_point() else None)


def batches(size, *shape, dtype=torch.float32, steps=3):
    return DataLoader([torch.ones(shape, dtype=dtype)] * (size * steps), size)


def mean_output(model, x):
    return model(x).square().mean()


def train(model, loader, loss_of=mean_output, optimizer=torch.optim.AdamW):
    model, optimizer = prepared(model, optimizer)
    for batch in loader:
        for part in batch.chunk(int(SETTINGS.get("accumulate", 1))):
            with offloading():
                loss = loss_of(model, on_gpu(part))
            loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return model


def mlp(width, depth):
    return nn.Sequential(*(nn.Sequential(nn.Linear(width, width), nn.GELU()) for _ in range(depth)))


def encoder(width, depth, vocabulary=512):
    layers = (
        nn.TransformerEncoderLayer(width, 4, 4 * width, batch_first=True) for _ in range(depth)
    )
    return nn.Sequential(nn.Embedding(vocabulary, width), *layers)


def large_batch():
    train(mlp(256, 12), batches(64, 1024, 256))


def convolutions():
    layers = (
        nn.Sequential(nn.Conv2d(32, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU())
        for _ in range(8)
    )
    train(nn.Sequential(nn.Conv2d(3, 32, 1), *layers), batches(48, 3, 128, 128))


def transformer_under_autocast():
    def loss_of(model, ids):
        with torch.autocast("cuda", torch.bfloat16):
            return model(ids).square().mean()

    train(encoder(256, 6), batches(96, 512, dtype=torch.long), loss_of)


def recurrent():
    class Cells(nn.Module):
        def __init__(self):
            super().__init__()
            self.cell = nn.GRUCell(512, 512)

        def forward(self, x):
            hidden = x.new_zeros(len(x), 512)
            for _ in range(40):
                hidden = self.cell(x, hidden)
            return hidden

    train(Cells(), batches(4096, 512))


class LanguageModel(nn.Module):
    def __init__(self, upcasts):
        super().__init__()
        self.body = encoder(128, 2)
        self.head = nn.Linear(128, 32_000, bias=False)
        self.upcasts = upcasts

    def score(self, hidden, labels):
        logits = self.head(hidden).float() if self.upcasts else self.head(hidden)  # the logits
        return F.cross_entropy(logits, labels, reduction="sum")

    def forward(self, ids):
        hidden, labels = self.body(ids).flatten(0, 1), ids.flatten()
        if "loss_chunk" not in SETTINGS:
            return self.score(hidden, labels)
        chunks = (each.split(int(SETTINGS["loss_chunk"])) for each in (hidden, labels))
        return sum(
            checkpoint(self.score, *pair, use_reentrant=False) for pair in zip(*chunks, strict=True)
        )


def vocabulary():
    train(LanguageModel(False), batches(8, 512, dtype=torch.long), lambda model, ids: model(ids))


def vocabulary_in_bfloat16():
    model = LanguageModel(True).bfloat16()
    train(model, batches(1, 6144, dtype=torch.long), lambda model, ids: model(ids))


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(256, 768)

    def forward(self, x):
        query, key, value = self.project(x).unflatten(-1, (3, 4, 64)).permute(2, 0, 3, 1, 4)
        if "attention" in SETTINGS:
            mixed = F.scaled_dot_product_attention(query, key, value)
        else:
            mixed = (query @ key.mT / 8).softmax(-1) @ value  # the scores
        return x + mixed.transpose(1, 2).flatten(2)


def attention_by_hand():
    train(nn.Sequential(*(Attention() for _ in range(6))), batches(4, 2048, 256))


def attention_weights_that_nobody_reads():
    class Layer(nn.MultiheadAttention):
        def forward(self, x):
            return x + super().forward(x, x, x, need_weights="attention" not in SETTINGS)[0]

    layers = (Layer(256, 4, batch_first=True) for _ in range(6))
    train(nn.Sequential(*layers), batches(1, 4096, 256))


def optimizer_temporaries():
    train(mlp(2048, 14), batches(4, 2048))


def optimizer_state():
    train(mlp(2048, 20), batches(4, 2048))


def weights_and_gradients():
    train(mlp(2048, 40), batches(4, 2048), optimizer=torch.optim.SGD)


def state_arrives_after_a_step():
    fused = lambda weights: torch.optim.AdamW(weights, fused=True)  # noqa: E731
    train(mlp(2048, 8), batches(16, 256, 2048), optimizer=fused)


def state_and_activations():
    train(mlp(2048, 14), batches(32, 256, 2048))


def one_long_sequence():
    train(encoder(256, 16), batches(1, 4096, dtype=torch.long))


def forces():
    def loss_of(model, positions):
        positions.requires_grad_()
        (slopes,) = torch.autograd.grad(model(positions).sum(), positions, create_graph=True)
        return slopes.square().mean()

    train(mlp(256, 8), batches(1, 32_768, 256), loss_of)


def wide_outer_product():
    class Pairs(nn.Module):
        def __init__(self, channels):
            super().__init__()
            self.channels = channels
            self.scales = nn.Parameter(torch.ones(channels, 16))

        def forward(self, x):
            features = x[0, :, None] * self.scales
            return (features[..., None] * features[..., None, :]).sum((1, 2))  # the pairs

    channels = int(SETTINGS.get("dimension", ":96").partition(":")[2])
    train(Pairs(channels), batches(1, 30_000, 16))


def all_pairs():
    def loss_of(model, x):
        rows = F.normalize(model(x))
        pairs = rows @ rows.T if MENDED else F.cosine_similarity(rows[:, None], rows, 2)  # all
        return F.cross_entropy(pairs, torch.arange(len(x), device="cuda"))

    train(mlp(64, 2), batches(2048, 64), loss_of)


def dense_adjacency():
    def loss_of(model, x):
        edges = torch.arange(len(x), device="cuda")
        if MENDED:
            degrees = x.new_zeros(len(x)).index_add_(0, edges, x[:, 0])
        else:
            adjacency = x.new_zeros(len(x), len(x))  # dense
            degrees = adjacency.index_put_((edges, edges), x[:, 0]).sum(0)
        return (model(x) / degrees[:, None]).mean()

    train(mlp(256, 2), batches(20_000, 256), loss_of)


def autocast_without_its_cache():
    def loss_of(model, x):
        with torch.autocast("cuda", cache_enabled=MENDED):
            for _ in range(64):
                x = model(x)
        return x.mean()

    train(mlp(2048, 2), batches(16, 2048), loss_of)


def replay_buffer():
    frames = torch.empty(120_000, 2048, device="cpu" if MENDED else "cuda")  # the buffer
    rows = torch.arange(256)
    train(mlp(2048, 2), batches(1, 1), lambda model, _: model(frames[rows].cuda()).mean())


def hook_in_each_step():
    def loss_of(model, x):
        features = []
        handle = model[0].register_forward_hook(lambda *call: features.append(call[2]))
        output = model(x)
        if MENDED:
            handle.remove()
        return output.mean() + features[0].mean()

    train(mlp(512, 2), batches(1, 32_768, 512, steps=16), loss_of)


def evaluation_that_joins_at_the_end():
    model = train(mlp(1024, 8), batches(8, 1024, 1024))
    model.eval()
    outputs = []
    with torch.no_grad():
        for _ in range(16):
            output = model(torch.ones(8192, 1024, device="cuda"))
            outputs.append(output.argmax(-1) if MENDED else output)
        torch.cat(outputs).argmax(-1)


def long_sample():
    def collate(rows):
        rows = [row[:250] if MENDED else row for row in rows]
        return nn.utils.rnn.pad_sequence(rows, batch_first=True)  # the batch

    lengths = [200, 250, 220, 240, 1600, 210]
    rows = [torch.ones(length, dtype=torch.long) for length in lengths for _ in range(16)]
    train(encoder(256, 6), DataLoader(rows, 16, collate_fn=collate))


def retry_inside_except():
    model, optimizer = prepared(mlp(512, 12), torch.optim.SGD)

    def passes(rows, parts):
        for _ in range(parts):
            model(torch.ones(rows // parts, 512, device="cuda")).mean().backward()

    for rows in [8192, 8192, 32_768, 8192]:
        has_failed = False
        try:
            passes(rows, 1)
        except torch.OutOfMemoryError:
            has_failed = True
            if not MENDED:
                passes(rows, 4)  # the retry
        if has_failed and MENDED:
            passes(rows, 4)
        optimizer.step()
        optimizer.zero_grad()


def metric_that_is_never_reset():
    class Metric:
        def __init__(self):
            self.predictions, self.targets = [], []

    metric = Metric()

    def loss_of(model, x):
        output, target = model(x), torch.zeros(2048, 2048, device="cuda")
        if not MENDED:
            metric.predictions.append(output.detach())
            metric.targets.append(target)
        return F.mse_loss(output, target)

    train(mlp(2048, 4), batches(1, 2048, 2048, steps=30), lambda model, x: loss_of(model, x[0]))


def evaluation_that_collects():
    model = train(mlp(1024, 8), batches(8, 1024, 1024))
    model.eval()
    outputs = None
    with torch.no_grad():
        for _ in range(24):
            output = model(torch.ones(8192, 1024, device="cuda"))
            output = output.argmax(-1) if MENDED else output
            outputs = output if outputs is None else torch.cat([outputs, output])


def evaluation_with_gradients():
    model = train(mlp(512, 12), batches(8, 512, 512))
    with torch.set_grad_enabled(not MENDED):
        for _ in range(3):
            model(torch.ones(32_768, 512, device="cuda")).mean()


def summed_loss():
    model, optimizer = prepared(mlp(512, 8))
    total = 0
    for _ in range(16):
        model(torch.ones(4096, 512, device="cuda")).mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        with torch.set_grad_enabled(not MENDED):
            total = total + model(torch.ones(4096, 512, device="cuda")).mean()


def output_of_the_step_before():
    model, optimizer = prepared(mlp(512, 10), torch.optim.SGD)
    gallery = torch.ones(512, 6144, device="cuda")
    for _ in range(3):
        features = model(torch.ones(16_384, 512, device="cuda"))
        features.mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        similarities = features.detach() @ gallery
        similarities.argmax(1)
        if MENDED:
            del similarities


def backbone_that_is_not_frozen():
    model = nn.Sequential(mlp(1024, 12), nn.Linear(1024, 1024)).cuda()
    model[0].requires_grad_(not MENDED)
    optimizer = torch.optim.SGD(model[1].parameters())
    for _ in range(3):
        model(torch.ones(24_000, 1024, device="cuda")).mean().backward()
        optimizer.step()
        model.zero_grad()


@torch.no_grad()
def slices_that_are_kept():
    model, firsts = mlp(512, 2).cuda(), []
    for _ in range(24):
        first = model(torch.ones(256, 128, 512, device="cuda"))[:, 0]
        firsts.append(first.clone() if MENDED else first)
        del first


@torch.no_grad()
def converted_on_the_gpu():
    model = nn.Sequential(*(nn.utils.skip_init(nn.Linear, 4096, 4096) for _ in range(18)))
    model.to("cuda", torch.half) if MENDED else model.cuda().half()  # converted
    model(torch.ones(8, 4096, device="cuda", dtype=torch.half))


def long_recurrence():
    cell, optimizer = prepared(nn.GRUCell(256, 1024), torch.optim.SGD)
    inputs, state = torch.ones(512, 256, device="cuda"), None
    for _ in range(2):
        for _ in range(25 if MENDED else 100):
            state = cell(inputs, state)  # each turn
        state.mean().backward()
        optimizer.step()
        state = state.detach()


def in_float64():
    dtype = torch.float32 if MENDED else torch.float64
    model = mlp(512, 12).to("cuda", dtype)
    for _ in range(2):
        model(torch.ones(16_384, 512, device="cuda", dtype=dtype)).mean().backward()


class Stack(nn.ModuleList):
    def forward(self, x):
        states = []
        for layer in self:
            x = layer(x)  # each layer
            if not MENDED:
                states.append(x)
        return x


@torch.no_grad()
def outputs_of_all_layers():
    model = Stack(nn.Linear(512, 512) for _ in range(24)).cuda()
    for _ in range(2):
        model(torch.ones(32_768, 512, device="cuda"))


def whole_test_set_at_once():
    model, optimizer = prepared(mlp(512, 2))
    for _ in range(3):
        model(torch.ones(64, 512, device="cuda")).mean().backward()
        optimizer.step()
    model.eval()
    rows = int(300_000 * float(SETTINGS.get("eval_batch_size", "1x")[:-1]))
    with torch.no_grad():
        model(torch.ones(rows, 512, device="cuda"))


def classes_of_a_square_image():
    def loss_of(model, x):
        return (model(x).softmax(1) * 2).square().mean()

    train(nn.Conv2d(3, 96, 1), batches(16, 3, 256, 256), loss_of)


@torch.no_grad()
def nearest_neighbours():
    model = mlp(64, 2).cuda().eval()
    features = torch.cat([model(torch.ones(2000, 64, device="cuda")) for _ in range(10)])
    for rows in features.split(1024 if MENDED else len(features)):
        (rows @ features.T).topk(5)  # the table


def repeated_mask():
    class Masked(nn.Linear):
        def forward(self, x, mask):
            return F.scaled_dot_product_attention(super().forward(x), x, x, mask)

    def loss_of(model, x):
        mask = torch.zeros(2048, 2048, device="cuda")
        mask = mask if MENDED else mask.repeat(len(x), 8, 1, 1)  # the copies
        return model(x, mask).mean()

    train(Masked(64, 64), batches(8, 8, 2048, 64), loss_of)


def losses_of_many_batches():
    model, optimizer = prepared(mlp(256, 6))
    total = 0
    for number, batch in enumerate(batches(16, 1024, 256, steps=16), 1):
        loss = model(batch.cuda()).mean()  # each batch
        if MENDED:
            loss.backward()
        else:
            total = total + loss
        if number % 8 == 0:
            if not MENDED:
                total.backward()
                total = 0
            optimizer.step()
            optimizer.zero_grad()


def copy_of_the_best_model():
    model, optimizer = prepared(mlp(2048, 22), torch.optim.SGD)
    best = None
    for _ in range(3):
        model(torch.ones(1024, 2048, device="cuda")).mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        if best is None and MENDED:
            best = {name: weight.cpu() for name, weight in model.state_dict().items()}
        elif best is None:
            best = copy.deepcopy(model)  # the best


@torch.no_grad()
def maps_that_each_layer_keeps():
    class Layer(nn.Linear):
        def forward(self, x):
            weights = (super().forward(x) @ x.mT).softmax(-1)  # the maps
            self.last_attention = None if MENDED else weights
            return weights @ x

    model = nn.Sequential(*(Layer(64, 64) for _ in range(24))).cuda()
    model(torch.ones(4, 2048, 64, device="cuda"))


def fragments():
    kept = []
    for _ in range(12):
        scratch = torch.empty(64 << 20, dtype=torch.uint8, device="cuda")
        del scratch
        kept.append(torch.empty(33 << 20, dtype=torch.uint8, device="cuda"))
    kept.append(torch.empty(400 << 20, dtype=torch.uint8, device="cuda"))


globals()[sys.argv[1]]()
print(
    json.dumps(
        {
            "allocated": torch.cuda.max_memory_allocated(),
            "reserved": torch.cuda.max_memory_reserved(),
        }
    )
)

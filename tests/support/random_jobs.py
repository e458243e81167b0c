"""Writes small random jobs, and knows the truth about each from how it wrote it."""

import random
from dataclasses import dataclass

MIB = 1 << 20
CARD = 1024 * MIB
ALLOCATORS = {
    "native": "",
    "expandable": "expandable_segments:True",
    "async": "backend:cudaMallocAsync",
    "rounded": "max_split_size_mb:64,garbage_collection_threshold:0.8",
}
PLACES = ("setup", "forward", "backward", "optimizer", "evaluation", "leak", None)
# What the job does about the error: the `except` block, the outcome, and the exit code.
HANDLERS = {
    "dies": ("raise", "ended_job", 1),
    "saves first": ("torch.ones(8, device='cuda').cpu(); raise", "ended_job", 1),
    "raises another": ("raise ValueError('too large')", "ended_job", 1),
    "exits": ("sys.exit(3)", "ended_job", 3),
    "gives up": ("sys.exit(0)", "gave_up", 0),
    "goes on": ("kept.clear()", "recovered", 0),
    "fails later": ("kept.clear()", "recovered", 1),
}

TEMPLATE = """\
import atexit, json, sys, time, torch

def refuse(place):
    if place == {place!r} and step == {failing_step}:
        torch.empty({request}, dtype=torch.uint8, device="cuda")  # too large

def print_counters():
    time.sleep(0.2)
    counters = torch.cuda.memory_stats()
    sizes = ("allocated", "reserved")
    print(json.dumps({{size: counters[size + "_bytes.all.peak"] for size in sizes}}))

class Trap(torch.autograd.Function):
    forward = staticmethod(lambda context, x: refuse("forward") or x.clone())
    backward = staticmethod(lambda context, slope: refuse("backward") or slope)

class Model(torch.nn.Sequential):
    def forward(self, x):
        return Trap.apply(super().forward(x))

class Optimizer(torch.optim.SGD):
    def step(self):
        refuse("optimizer")
        with torch.no_grad():
            for weight in model.parameters():
                weight.sub_(weight.grad, alpha=0.1)

def train():
    model.zero_grad()
    model(torch.randn({rows}, {width}, device="cuda")).sum().backward()
    if {leak}:
        kept.append(torch.empty({leak}, dtype=torch.uint8, device="cuda"))  # the leak
    if optimizer:
        optimizer.step()

def guarded(work, *arguments):
    try:
        work(*arguments)
    except torch.OutOfMemoryError:
        {handler}

atexit.register(print_counters)
step, kept = {failing_step}, []
model = Model(*(torch.nn.Linear({width}, {width}) for _ in range({layers}))).cuda()
optimizer = {has_optimizer} and Optimizer(model.parameters())
guarded(refuse, "setup")
for step in range(1, {steps} + 1):
    guarded(train)
    with torch.no_grad():
        guarded(refuse, "evaluation")
assert {handling!r} != "fails later"
"""


@dataclass
class RandomJob:
    allocator: str
    place: str | None  # where it runs out
    handling: str | None
    failing_step: int
    request: int
    leak: int  # for each step
    steps: int
    source: str

    @property
    def outcome(self):
        return self.handling and HANDLERS[self.handling][1]

    @property
    def exit_code(self):
        return HANDLERS[self.handling][2] if self.handling else 0

    def line_with(self, text):
        return next(n for n, line in enumerate(self.source.splitlines(), 1) if text in line)


def random_job(seed):
    """Any 7 seeds in a row have every place, and any 49 every way to handle it there."""
    chance = random.Random(seed)
    place = PLACES[seed % 7]
    handling = place and list(HANDLERS)[(seed // 7 + seed) % 7]
    failing_step = chance.randint(1, 4)
    request = CARD + 2 * MIB * chance.randint(1, 500)
    leak = chance.choice([0, 0, 12 * MIB]) if place != "leak" else 0
    steps = failing_step + chance.randint(6, 9)
    if place == "leak":
        # Five of these fit beside the model, and six do not.
        leak = request = 2 * MIB * chance.randint(86, 92)
        failing_step, steps = 6, 9
    source = TEMPLATE.format(
        place=place,
        failing_step=failing_step,
        request=request,
        leak=leak,
        steps=steps,
        handling=handling,
        handler=HANDLERS[handling or "dies"][0],
        has_optimizer=place == "optimizer" or chance.random() < 0.3,
        rows=chance.randint(1, 256),
        width=chance.choice([64, 200, 512]),
        layers=chance.randint(1, 4),
    )
    allocator = chance.choice(list(ALLOCATORS))
    return RandomJob(allocator, place, handling, failing_step, request, leak, steps, source)

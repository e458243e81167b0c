"""Marks its own steps and ranges, and has a loader of its own with worker threads."""

import threading

import pinscope
import torch

loader = pinscope.Loader("by hand", num_workers=2, prefetch_factor=1, batch_size=5)
batches = {}


def fetch(number):
    with loader.fetching(number):
        batches[number] = torch.empty(5, 1000)


for first in (0, 2, 4):
    for number in (first, first + 1):
        loader.dispatch(number, worker=number % 2)
        thread = threading.Thread(target=fetch, args=(number,))
        thread.start()
        thread.join()
    for number in (first, first + 1):
        with loader.waiting():
            loader.hand_over(number)
        with pinscope.range("<scratch> \x1b[31m"):
            scratch = torch.empty(1 << 20, dtype=torch.uint8)
        del scratch, batches[number]
    pinscope.step()
loader.close()
print(pinscope.is_traced())

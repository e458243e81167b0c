"""A DataLoader with any settings, into a loop slow enough for its queues to fill."""

import argparse
import os
import time
import warnings

import torch
from oracle import DEVICE, finish
from torch.utils.data import DataLoader, Dataset, IterableDataset, get_worker_info


class Squares(Dataset):
    def __init__(self, count, side):
        self.count, self.side = count, side

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return torch.full((self.side, self.side), index % 256, dtype=torch.uint8)


class Caching(Squares):
    def __getitem__(self, index):
        return vars(self).setdefault(f"item {index}", super().__getitem__(index))


class Stream(IterableDataset):
    def __init__(self, count, side):
        self.squares = Squares(count, side)

    def __iter__(self):
        worker = get_worker_info()
        first, stride = (worker.id, worker.num_workers) if worker else (0, 1)
        return (self.squares[i] for i in range(first, len(self.squares), stride))


def collate_privately(samples):
    """Leaves the move into shared memory to the queue's own thread."""
    return {"images": torch.stack(samples)}


def shared_memory_in_use():
    status = os.statvfs("/dev/shm")
    return (status.f_blocks - status.f_bfree) * status.f_frsize


def main():
    parser = argparse.ArgumentParser()
    for name, default in {"side": 300, "batches": 12, "workers": 2, "prefetch": 2}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--stop-after", type=int)
    parser.add_argument("--pause", type=float, default=0.05)
    parser.add_argument("--start", default="fork")
    parser.add_argument("--data", default="Squares")
    parser.add_argument("--sharing", default="file_descriptor")
    for flag in ("persistent", "unordered", "private", "unpinned", "keep", "second-loader"):
        parser.add_argument(f"--{flag}", action="store_true")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.multiprocessing.set_sharing_strategy(args.sharing)

    settings = {"pin_memory": DEVICE == "cuda" and not args.unpinned}
    if args.workers:
        settings.update(
            num_workers=args.workers,
            prefetch_factor=args.prefetch,
            multiprocessing_context=args.start,
            persistent_workers=args.persistent,
        )
    if args.unordered:
        settings["in_order"] = False
    if args.private:
        settings["collate_fn"] = collate_privately
    data = globals()[args.data](4 * args.batches, args.side)
    loader = DataLoader(data, 4, **settings)  # the loader's line

    def wait_until_queues_fill(batches):
        # A count, not a pause, so that a busy machine gives the same result.
        queue = getattr(batches, "_data_queue", None)
        deadline = time.monotonic() + 30
        while queue is not None and time.monotonic() < deadline:
            if queue.qsize() >= batches._tasks_outstanding or args.data == "Stream":
                break
            time.sleep(0.01)
        time.sleep(args.pause)

    delivered, kept, shared_before, shared_peak = 0, [], shared_memory_in_use(), 0
    for _ in range(args.epochs):
        batches = iter(loader)
        for count, batch in enumerate(batches, 1):
            batch = batch["images"] if args.private else batch
            batch.to(DEVICE, non_blocking=True)
            if DEVICE == "cuda":
                torch.cuda.synchronize()
            delivered += 1
            if args.keep:
                kept.append(batch)
            wait_until_queues_fill(batches)
            shared_peak = max(shared_peak, shared_memory_in_use() - shared_before)
            if count == args.stop_after:
                break
        del batches, batch
    if args.second_loader:
        for _ in DataLoader(Squares(6, 100), 2, num_workers=1):
            pass
    finish(delivered=delivered, batch_bytes=4 * args.side**2, shared_peak=shared_peak)


if __name__ == "__main__":
    main()

"""Does the cost grow only as the job does? Exits with 1 if a ratio is over its limit.

Each time is forward and backward, in float32 at width 64. The small and the large job take turns,
and the ratio is that of their medians. Memory is the peak that `tracemalloc` sees in one more run.
"""

import argparse
import gc
import importlib
import statistics
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from typing import Any

import npseq
from npseq import models, nn

WIDTH, BATCH, STEPS = 64, 16, 50
Job = Callable[[], None]
Row = tuple[str, float, float, float]  # name, time ratio, memory ratio, limit for both


def loop(lib: Any, cell_name: str, steps: int) -> Job:
    cell, x = getattr(lib.nn, cell_name)(WIDTH, WIDTH), lib.randn(BATCH, steps, WIDTH)
    x.requires_grad_()

    def job() -> None:
        out, h = lib.zeros(steps, BATCH, WIDTH), lib.zeros(BATCH, WIDTH)
        for t in range(steps):
            out[t] = h = cell(x[:, t], h)
        out.sum().backward()
        x.grad = None

    return job


def scan(kind: type[nn.RNNBase], batch: int, steps: int) -> Job:
    layer, x = kind(WIDTH, WIDTH), npseq.randn(steps, batch, WIDTH, requires_grad=True)

    def job() -> None:
        layer(x)[0].sum().backward()
        x.grad = None

    return job


def training_step() -> Job:
    """A language model on one batch, which it learns by heart, so that its gradients dwindle."""
    model, target = models.RecurrentLanguageModel(50, 32, WIDTH), npseq.randint(4, 50, (8, 10))
    optimizer = npseq.optim.Adam(model.parameters(), 0.01)

    def job() -> None:
        optimizer.zero_grad()
        model.loss(target).backward()
        optimizer.step()

    return job


def time_ratio(first: Job, second: Job, turns: int, clock: Callable[[], float]) -> float:
    seconds: dict[Job, list[float]] = {first: [], second: []}
    for _ in range(turns + 1):
        for job, times in seconds.items():
            start = clock()
            job()
            times.append(clock() - start)
    return statistics.median(seconds[second][1:]) / statistics.median(seconds[first][1:])


def peak(job: Job) -> int:
    gc.collect()
    tracemalloc.start()
    job()
    _, most = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return most


def rows(turns: int, clock: Callable[[], float]) -> Iterator[Row]:
    def tenfold(name: str, small: Job, large: Job, limit: float) -> Row:
        return name, time_ratio(small, large, turns, clock), peak(large) / peak(small), limit

    for cell in ("RNNCell", "GRUCell"):
        small, large = loop(npseq, cell, 200), loop(npseq, cell, 2000)
        yield tenfold(f"loop over {cell}, 200 to 2,000 steps", small, large, 15)
    for kind in models.CELLS.values():
        name, small = kind.__name__, scan(kind, BATCH, STEPS)
        yield tenfold(f"{name}, 10x the batch", small, scan(kind, 10 * BATCH, STEPS), 12)
        yield tenfold(f"{name}, 10x the steps", small, scan(kind, BATCH, 10 * STEPS), 12)

    # Two runs take turns, one around its step 50 and one around its step 5,000, so that the
    # machine's drift cancels. The limit allows for what noise is left.
    young, old = training_step(), training_step()
    for job, steps in ((young, 25), (old, 4975)):
        for _ in range(steps):
            job()
    ratio = time_ratio(young, old, 50, clock)
    yield "training, step 5,000 against step 50", ratio, peak(old) / peak(young), 1.05


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=7)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine; one thread")
    parser.add_argument("--torch", action="store_true", help="also time PyTorch's loop")
    args = parser.parse_args()
    clock, status = time.process_time if args.cpu_time else time.perf_counter, 0

    npseq.manual_seed(0)
    print("| Job | Time | Memory | Limit |\n| --- | ---: | ---: | ---: |")
    for name, seconds, memory, limit in rows(args.turns, clock):
        is_over = max(seconds, memory) > limit
        status |= is_over
        print(
            f"| {name} | {seconds:.2f}x | {memory:.2f}x | {limit}x{' OVER' * is_over} |", flush=True
        )
    if args.torch:
        torch = importlib.import_module("torch")
        ratio = time_ratio(loop(torch, "GRUCell", 200), loop(torch, "GRUCell", 2000), 3, clock)
        print(f"| PyTorch's loop over GRUCell | {ratio:.2f}x | | |")
    return status


if __name__ == "__main__":
    sys.exit(main())

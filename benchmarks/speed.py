"""Time npseq beside PyTorch, and print a Markdown table.  Needs Linux and PyTorch.

Every layer, cell, model and decoder runs small and large, forward only (under `no_grad`) and in
training. For a layer, training is forward and backward, to its input and its parameters. For a
model it is forward, the loss, backward and a step of Adam.

Each measurement has a fresh process for each library, with default thread settings. The two take
short turns. A time is the median over the turns, and a ratio is the median over pairs of turns.
A turn in which threads had to wait for a core is taken again; "?" marks a case where that failed.
Memory is the process's peak above the imported library, without the pages of the library's code.
npseq always tunes the allocator to keep its pages between steps. PyTorch's side gets like help,
by freeing one large block, only before a layer is timed alone.

Where PyTorch lacks a cell, its side is the loop that its users would write. The models and the
decoders are written on the public API, so PyTorch's side is the same source, run on PyTorch.
Its Transformer layers keep no keys and values, so in a case named "-cached" only npseq does.
"""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass

from worker import Job, Worker

TURNS = 5
COLUMNS = [(size, mode) for size in ("small", "large") for mode in ("forward", "training")]


@dataclass
class Result:
    seconds: tuple[float, ...]  # PyTorch's, then npseq's
    megabytes: tuple[float, ...]
    ratio: float
    disturbed: bool


def measure(workers: list[Worker], job: Job) -> Result:
    for worker in workers:
        worker.begin(job)
    turns = [[worker.take_turn() for worker in workers] for _ in range(TURNS)]
    pairs = [[seconds for seconds, _ in pair] for pair in turns]
    return Result(
        tuple(statistics.median(side) for side in zip(*pairs)),
        tuple(worker.end() for worker in workers),
        statistics.median(theirs / ours for theirs, ours in pairs),
        sum(any(disturbed for _, disturbed in pair) for pair in turns) > TURNS // 2,
    )


def time_cell(result: Result | None) -> str:
    if result is None:
        return ""
    theirs, ours = (f"{float(f'{s * 1e3:.2g}'):g}" for s in result.seconds)
    ratio = f"{result.ratio:.1f}×" if result.ratio >= 1 else f"**{result.ratio:.2f}×**"
    return f"{theirs} / {ours}, {ratio}" + " ?" * result.disturbed


def memory_cell(result: Result | None) -> str:
    return "" if result is None else "{:.0f} / {:.0f}".format(*result.megabytes)


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def mean_ratio(results: Iterable[Result | None]) -> str:
    ratios = [result.ratio for result in results if result]
    return f"{statistics.geometric_mean(ratios):.2f}×" if ratios else ""


def print_table(workers: list[Worker], title: str, cases: dict[str, list[str]]) -> list[Result]:
    """A row for each case, measured as it is printed."""
    headings = [f"{size}, {mode}" for size, mode in COLUMNS]
    print()
    print_row(title, *headings, *(f"MB, {heading}" for heading in headings[2:]))
    print_row("---", *["---:"] * 6)
    rows = []
    for name, modes in cases.items():
        row = [
            measure(workers, (name, size, mode)) if mode in modes else None
            for size, mode in COLUMNS
        ]
        print_row(name, *map(time_cell, row), *map(memory_cell, row[2:]))
        rows.append(row)
    print_row("*geometric mean*", *map(mean_ratio, zip(*rows)), "", "")
    return [result for row in rows for result in row if result]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="cases or tables (default: all)")
    parser.add_argument(
        "--cpu-time", action="store_true", help="one thread each, by CPU time: for a busy machine"
    )
    arguments = parser.parse_args()
    if sys.platform != "linux":
        parser.error("this needs Linux, whose /proc gives the peak memory")
    if arguments.cpu_time:
        os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    clock = time.process_time if arguments.cpu_time else time.perf_counter

    with ExitStack() as stack:
        workers = [stack.enter_context(Worker(name, clock)) for name in ("torch", "npseq")]
        (their_version, _), (our_version, tables) = (worker.ask() for worker in workers)
        known = [name for title, cases in tables.items() for name in (title, *cases)]
        if unknown := [name for name in arguments.names if name not in known]:
            parser.error(f"no case is named {', '.join(unknown)}; choose from {', '.join(known)}")
        wanted = set(arguments.names or known)

        print(f"Each pair is PyTorch {their_version} / npseq {our_version}. Times are ms per step,")
        print("followed by how many times faster npseq is. Its losses are in bold.")
        results = []
        for title, cases in tables.items():
            if chosen := {name: cases[name] for name in cases if {title, name} & wanted}:
                results += print_table(workers, title, chosen)

    losses = sum(result.ratio < 1 for result in results)
    heavier = sum(ours > max(1.25 * theirs, 20) for theirs, ours in (r.megabytes for r in results))
    print(f"\nOver {len(results)} measurements the geometric mean is {mean_ratio(results)}.")
    print(f"npseq is slower in {losses}. Its peak is over 20 MB and 1.25× PyTorch's in {heavier}.")
    if disturbed := sum(result.disturbed for result in results):
        sys.exit(
            f'The {disturbed} marked "?" had to wait for a core, and cannot be trusted. '
            "Run again on a quiet machine, or with --cpu-time."
        )


if __name__ == "__main__":
    main()

"""What the commands cost beside the learning itself.

    python benchmarks/commands.py DATA

For each task, on a public data set: the part of a one-epoch run that goes to reading and batching
(a longer run reads only once, so its part is smaller); how their time and peak memory grow with ten
times the rows; and the time from starting `npseq predict` to its first answer.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

from npseq import tasks
from npseq.tasks.batching import pad

FILES = {
    "classify": "mr/train.tsv",
    "tag": "wikigold/train.conll",
    "lm": "shakespeare/train.txt",
    "translate": "multi30k/train.tsv",
}


def read_and_batch(model, file):
    """All that one epoch does to the data before the model sees it."""
    examples = model.read(file, "utf-8", None)
    train, valid = model.hold_out(examples)
    model.collect(train, examples, file)
    for part in (train, valid):
        for batch in model.batches(model.encode(part, file), np.random.default_rng(0)):
            for column in zip(*batch):
                if np.size(column[0]) > 1:
                    pad(column)


def seconds(function, *args, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function(*args)
        times.append(time.perf_counter() - start)
    return min(times)


def peak_memory(function, *args):
    tracemalloc.start()
    function(*args)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def first_answer(model):
    command = [sys.executable, "-m", "npseq", "predict", model]
    start = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as p:
        p.stdin.write(b"ein mann und ein hund .\n")
        if not p.stdout.readline():
            raise SystemExit("npseq predict gave no answer")
        return time.perf_counter() - start


def measure(task, source, folder):
    lines = source.read_bytes().splitlines(keepends=True)
    header = source.suffix == ".tsv"
    rows = lines[header:][: len(lines) // 5]
    small, large, out = folder / "small", folder / "large", folder / task
    small.write_bytes(b"".join(lines[:header] + rows))
    large.write_bytes(b"".join(lines[:header] + 10 * rows))

    start = time.perf_counter()
    model = tasks.train(task, small, out, epochs=1, quiet=True)
    whole = time.perf_counter() - start
    times = [seconds(read_and_batch, model, file) for file in (small, large)]
    peaks = [peak_memory(read_and_batch, model, file) for file in (small, large)]
    wait = sorted(first_answer(out) for _ in range(3))[1]
    growth = f"{times[1] / times[0]:.1f}x | {peaks[1] / peaks[0]:.1f}x"
    return f"| {task} | {times[0] / whole:.1%} | {growth} | {wait:.2f} s |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that `npseq data` fills")
    data = parser.parse_args().data
    print("| Task | Reading and batching | Time, 10x rows | Memory, 10x rows | First answer |")
    print("| --- " * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for task, file in FILES.items():
            print(measure(task, data / file, Path(folder)), flush=True)


if __name__ == "__main__":
    main()

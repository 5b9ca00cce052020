"""What the commands cost beside the learning itself.

    python benchmarks/commands.py DATA
    python benchmarks/commands.py --large [CASE ...]

For each task, on a public data set: the part of a one-epoch run that goes to reading and batching
(a longer run reads only once, so its part is smaller); how their time and peak memory grow with ten
times the rows; and the time from starting `npseq predict` to its first answer.

With --large: whether `npseq train --minutes 0.5` keeps its time on large files of drawn words, its
peak memory, and how much it learned. This part needs Linux or macOS.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

import npseq
from npseq import tasks
from npseq.tasks.reading import DataFile

FILES = {
    "classify": "mr/train.tsv",
    "tag": "wikigold/train.conll",
    "lm": "shakespeare/train.txt",
    "translate": "multi30k/train.tsv",
}
# case: task, lines, different words, options
LARGE = {
    "text": ("lm", 580_000, 200_000, []),
    "subwords": ("lm", 580_000, 200_000, ["--tokens", "subwords"]),
    "rows": ("classify", 500_000, 200_000, []),
    "vocabulary": ("lm", 200_000, 200_000, ["--tokens", "words", "--vocabulary-size", "100000"]),
}


def read_and_batch(model, file):
    """All that one epoch does to the data before the model sees it."""
    examples = model.read(DataFile(file))
    train, valid = model.hold_out(examples)
    model.collect(train, examples, file)
    for part in (train, valid):
        for batch in model.batches(part, np.random.default_rng(0)):
            for corpus in batch:
                corpus.padded(model.id_of)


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


def write_large(path, lines, different, labelled):
    """Lines of 14 words with Zipf's frequencies. A label tells which of two words is commoner."""
    rng = np.random.default_rng(0)
    letters = rng.choice(list("etaoinshrdlcumwfgypb"), (different, 9)).tolist()
    words = np.array(["".join(row[: 3 + i % 6]) for i, row in enumerate(letters)], object)
    p = 1 / np.arange(1, different + 1)
    with path.open("w") as file:
        file.write("label,text\n" * labelled)
        for _ in range(lines // 10_000):
            for row in rng.choice(different, (10_000, 14), p=p / p.sum()):
                label = f"{int(sum(row == 0) > sum(row == 1))}," if labelled else ""
                file.write(f"{label}{' '.join(words[row])}\n")


def measure_large(case, folder):
    task, lines, different, options = LARGE[case]
    file, out = folder / case, folder / f"{case}.npseq"
    write_large(file, lines, different, task == "classify")
    command = ["-m", "npseq", "train", task, file, "--out", out, "--minutes", "0.5", "--quiet"]
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *command, *options])
    _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - start
    if status:
        raise SystemExit(f"npseq train failed on {case}")
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    at = npseq.load(out)["training"]["position"]
    losses = f"{at['first_loss']:.2f} to {min(entry['loss'] for entry in at['history']):.2f}"
    name = " ".join([task, *options])
    cells = (
        f"{file.stat().st_size / 1e6:.0f} MB, {lines:,} lines",
        f"{wall:.1f} s",
        f"{peak:.0f} MB",
    )
    return f"| `{name}` | {' | '.join(cells)} | {at['steps']:,} | {losses} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("data", type=Path, nargs="?", help="the folder that `npseq data` fills")
    choice.add_argument("--large", nargs="*", choices=list(LARGE))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.data:
            print(
                "| Task | Reading and batching | Time, 10x rows | Memory, 10x rows | First answer |"
            )
            print("| --- " * 5 + "|")
            for task, file in FILES.items():
                print(measure(task, args.data / file, Path(folder)), flush=True)
        else:
            print("| Command | File | Ends after | Peak memory | Steps | Loss |")
            print("| --- " * 6 + "|")
            for case in args.large or LARGE:
                print(measure_large(case, Path(folder)), flush=True)


if __name__ == "__main__":
    main()

"""Train on each public data set with the default settings, and score its test file.

    python benchmarks/quality.py DATA [SET ...] [--pretrained]

DATA is the folder that `npseq data NAME DATA` fills. The result is a Markdown table.
"""

import argparse
import json
import time
from pathlib import Path
from statistics import mean

import npseq
from npseq import models, tasks
from npseq.nn import functional as F
from npseq.nn.utils.rnn import pad_sequence
from npseq.tasks.batching import bucket

# set: task, suffix of its files, score, figure to reach, minutes, seeds
SETS = {
    "mr": ("classify", "tsv", "accuracy", 0.775, 2, 3),
    "trec": ("classify", "tsv", "accuracy", 0.912, 2, 3),
    "csl": ("classify", "tsv", "accuracy", 0.77, 2, 3),
    "wikigold": ("tag", "conll", "f1", 0.61, 2, 3),
    "shakespeare": ("lm", "txt", "loss", 1.46, 3, 1),
    "multi30k": ("translate", "tsv", "bleu", 41, 5, 1),
    "tatoeba": ("translate", "tsv", "bleu", 30, 3, 1),
    "jsb": ("music", "json", "loss", 8.31, 2, 1),
}
# With --pretrained. set: the weights, and the figure to reach in 3 minutes
MINI = "hf://sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "hf://sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PRETRAINED = {
    "mr": (MINI, 0.83),
    "trec": (MINI, 0.96),
    "csl": (MULTILINGUAL, 0.78),
    "wikigold": (MINI, 0.66),
}
LOWEST_KEY, KEYS = 21, 88


def train_text(data, name, seed, **options):
    """Returns a function that scores the trained model on the test file."""
    task, suffix = SETS[name][:2]
    train, valid, test = (data / name / f"{part}.{suffix}" for part in ("train", "valid", "test"))
    valid = valid if valid.exists() else None
    model = tasks.train(task, train, valid=valid, seed=seed, quiet=True, **options)
    return lambda: model.evaluate(test)


def piano_roll(chords):
    roll = npseq.zeros(len(chords), KEYS)
    for t, notes in enumerate(chords):
        for note in notes:
            roll[t, note - LOWEST_KEY] = 1
    return roll


def train_music(data, name, seed, minutes):
    """The music generator, on the training loop of the text tasks."""
    parts = json.loads((data / "original/jsb/jsb-chorales-quarter.json").read_text())
    train, valid, test = (list(map(piano_roll, parts[part])) for part in ("train", "valid", "test"))
    npseq.manual_seed(seed)
    model = models.MusicGenerator(hidden_size=200, dropout=0.3)

    def batches(rng):
        # A chorale moved by a few semitones is as good a chorale, and there are only 229.
        return [
            [train[i].roll(int(rng.integers(-3, 4)), 1) for i in batch]
            for batch in bucket(list(map(len, train)), 8, 2048, rng)
        ]

    def loss(pieces):
        """Nats per chord, summed over the keys, for every chord after a piece's first."""
        rolls, lengths = (
            pad_sequence(pieces, batch_first=True),
            npseq.tensor(list(map(len, pieces))),
        )
        logits = model(npseq.zeros(len(pieces), dtype=npseq.long), rolls, lengths)
        t = npseq.arange(rolls.size(1))
        counted = (t > 0) & (t < lengths[:, None])
        return KEYS * F.binary_cross_entropy_with_logits(logits[counted], rolls[counted])

    settings = tasks.Settings(epochs=110, minutes=minutes, lr=0.01, weight_decay=0.1, seed=seed)
    trainer = tasks.Trainer(model, batches, loss, lambda: {"loss": loss(valid).item()}, settings)
    trainer.run(quiet=True)
    return lambda: {"loss": loss(test).item()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", help=f"from {', '.join(SETS)} (default: all)")
    parser.add_argument("--pretrained", action="store_true", help="fine-tune a small BERT")
    args = parser.parse_args()
    known = PRETRAINED if args.pretrained else SETS
    if unknown := set(args.sets) - set(known):
        parser.error(f"there is no set {min(unknown)!r}")

    print("| Set | Task | Score | To reach | npseq | Each seed | Longest training | Allowed |")
    print("| --- " * 8 + "|", flush=True)
    for name in args.sets or known:
        task, _, score, goal, minutes, seeds = SETS[name]
        options = {}
        if args.pretrained:
            (options["pretrained"], goal), minutes = PRETRAINED[name], 3
            models.from_pretrained(options["pretrained"])  # any download is not timed
        train, values, seconds = train_music if task == "music" else train_text, [], []
        for seed in range(seeds):
            start = time.monotonic()
            test = train(args.data, name, seed, minutes=minutes, **options)
            seconds.append(time.monotonic() - start)
            values.append(test()[score])
        each = ", ".join(f"{value:.3f}" for value in values)
        cells = name, task, score, goal, f"{mean(values):.3f}", each, f"{max(seconds):.0f} s"
        print("|", " | ".join(map(str, cells)), f"| {60 * minutes} s |", flush=True)


if __name__ == "__main__":
    main()

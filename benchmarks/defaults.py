"""Try the default settings against others, and each task's models against one another.

    python benchmarks/defaults.py DATA rule [SET[:PART[:MINUTES]] ...]
    python benchmarks/defaults.py DATA models [SET ...]

A SET that ends in `-back` is translated the other way, and PART is a share of its training file, as
in `tatoeba-back:0.1:3`. Scores are on a held-out part of that file: no test file is read. The
result is the rows of a Markdown table.
"""

import argparse
import random
import re
import tempfile
import time
from pathlib import Path
from statistics import mean

from quality import SETS

from npseq import tasks
from npseq.tasks.origins import TASKS

TEXT_SETS = [name for name in SETS if name != "jsb"]
CHECKS = [f"{name}:{part}" for name in TEXT_SETS for part in (0.1, 0.33)] + [
    *(f"{name}:1:1" for name in ("mr", "shakespeare", "multi30k-back", "tatoeba-back")),
    "tatoeba-back:1:3",
    "multi30k-back:1:10",
]
COMPARED = ["mr", "wikigold", "shakespeare", "tatoeba"]


def pieces_of(file, task):
    """The header, and the pieces that stay on one side of a split."""
    text = file.read_text("utf-8")
    if task == "tag":
        return "", re.split("(?=-DOCSTART-)", text)[1:]
    if task == "lm":
        return "", re.split("(?<=\n\n)", text)
    header, *rows = text.splitlines(keepends=True)
    by_answer = {}  # a sentence may have several translations
    for row in rows:
        by_answer.setdefault(row.split("\t")[1], []).append(row)
    return header, ["".join(rows) for rows in by_answer.values()]


def split(data, name, part, folder):
    """Write a training file, and one to score on, which is larger if it is quick to score."""
    task, suffix = SETS[name][:2]
    header, pieces = pieces_of(data / name / f"train.{suffix}", task)
    random.Random(3).shuffle(pieces)
    held = round(len(pieces) * (0.05 if TASKS[task].writes_text else max(1 - part, 0.2)))
    files = folder / f"train.{suffix}", folder / f"scored.{suffix}"
    for file, some in zip(files, (pieces[held:][: round(part * len(pieces))], pieces[:held])):
        file.write_text(header + "".join(some), "utf-8")
    return files


def trial(data, check, seeds=1, **options):
    """The mean score, the last model, and the seconds that it took."""
    name, part, minutes = [*check.split(":"), None, None][:3]
    if name.endswith("-back"):
        name = name.removesuffix("-back")
        options |= {"source_column": "target", "target_column": "source"}
    task, _, score, _, usual_minutes, _ = SETS[name]
    options["minutes"] = float(minutes or min(usual_minutes, 3))
    values = []
    with tempfile.TemporaryDirectory() as folder:
        train, scored = split(data, name, float(part or 1), Path(folder))
        for seed in range(seeds):
            start = time.monotonic()
            model = tasks.train(task, train, seed=seed, quiet=True, **options)
            seconds = time.monotonic() - start
            scores = model.evaluate(scored, **({"beam": 1} if task == "translate" else {}))
            values.append(scores[score])
    form = ".1f" if score == "bleu" else ".3f"
    return format(mean(values), form), model, seconds


def others(chosen):
    """Wider, narrower, larger steps and smaller steps."""
    same = {k: getattr(chosen, k) for k in ("embedding", "hidden", "batch_size", "lr", "dropout")}
    for k, more in ((1.5, 0.1), (1 / 1.5, -0.1)):
        widths = {name: 8 * round(k * same[name] / 8) for name in ("embedding", "hidden")}
        yield same | widths | {"dropout": max(chosen.dropout + more, 0)}
    for k in (2, 1 / 2):
        yield same | {"batch_size": int(k * chosen.batch_size), "lr": k**0.75 * chosen.lr}


def choices(model):
    chosen = model.settings
    return f"{chosen.hidden}, {chosen.batch_size}, {chosen.lr}, {chosen.dropout}"


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def try_rule(data, check):
    seeds = 3 if check.startswith("wikigold") else 1  # its F1 is too noisy for one
    score, model, seconds = trial(data, check, seeds)
    rivals = [trial(data, check, seeds, **options)[0] for options in others(model.settings)]
    row(check, choices(model), f"{seconds:.0f} s", score, *rivals)


def try_models(data, name):
    task = SETS[name][0]
    for kind in TASKS[task].choices:
        if (task, kind) != ("tag", "lstm"):  # which is its bilstm
            score, model, seconds = trial(data, f"{name}:1:1", model=kind)
            epochs = model.history[-1]["epoch"]
            row(name, f"`{kind}`", choices(model), f"{epochs:.1f}", f"{seconds:.0f} s", score)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("what", choices=["rule", "models"])
    parser.add_argument("sets", nargs="*")
    args = parser.parse_args()
    run, usual = (try_rule, CHECKS) if args.what == "rule" else (try_models, COMPARED)
    for name in args.sets or usual:
        run(args.data, name)


if __name__ == "__main__":
    main()

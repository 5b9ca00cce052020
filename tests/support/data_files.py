"""A small file for each task, with a rule in it that a small model can learn."""

import random

NAMES = {"classify": "reviews.csv", "tag": "names.conll", "lm": "verse.txt", "translate": "to.tsv"}
NUMBERS = {"one": "一", "two": "二", "three": "三", "four": "四"}


def _review(rng):
    label, word = rng.choice([("pos", "good"), ("neg", "bad")])
    words = [word, *rng.choices(["the", "film", "was", "very"], k=rng.randint(1, 4))]
    return f"{label},{' '.join(rng.sample(words, len(words)))}\n"


def _sentence(rng):
    name, place = rng.choice(["Ada", "Bo"]), rng.choice(["Rome B-LOC", "New B-LOC\nYork I-LOC"])
    return f"{name} B-PER\n" + "often O\n" * rng.randint(0, 1) + f"saw O\n{place}\n\n"


def _pair(rng):
    words = rng.choices(list(NUMBERS), k=rng.randint(1, 3))
    return f"{' '.join(words)}\t{''.join(map(NUMBERS.get, words))}\n"


def write(task, folder, rows=40):
    header, row = {
        "classify": ("label,text\n", _review),
        "tag": ("", _sentence),
        "lm": ("", lambda rng: f"the {rng.choice(['cat', 'dog'])} sat.\n"),
        "translate": ("source\ttarget\n", _pair),
    }[task]
    rng, path = random.Random(0), folder / NAMES[task]
    path.write_text(header + "".join(row(rng) for _ in range(rows)), "utf-8")
    return path


def small(model=None, width=8):
    """Options for a quick run."""
    options = {"hidden": width, "quiet": True} | ({"model": model} if model else {})
    return options if model == "transformer" else options | {"embedding": width}

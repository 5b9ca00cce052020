"""The labels of a classifier, or the tags of a tagger."""

import re
import unicodedata
from collections import Counter

import numpy as np

import npseq
from npseq import Tensor
from npseq.nn import functional as F
from npseq.tasks.examples import Examples
from npseq.text.corpus import Corpus
from npseq.text.files import FilePath, counted, error_at, warn

NEW = -1  # the id of a label that the model does not have
MOST_SHOWN = 20


def meaning(label: str) -> str:
    """The same for all the ways in which programs write one value: 1 and 1.0, or true and TRUE."""
    if whole := re.fullmatch(r"\+?(-?\d+)(\.0+|,00?)?", label):
        return whole[1]
    return label.lower() if label.lower() in ("true", "false") else label


class Labels(list[str]):
    def __init__(self, labels: list[str]) -> None:
        super().__init__(labels)
        self._ids = {name: i for how in (meaning, str) for i, name in enumerate(map(how, labels))}

    def id_of(self, label: str) -> int:
        return self._ids.get(label, self._ids.get(meaning(label), NEW))

    def ids(self, y: Corpus) -> np.ndarray:
        """Of all the labels, one after another."""
        return y.table(self.id_of)[y.flat()]

    def names(self, y: Corpus) -> list[list[str]]:
        """The labels as the model spells them."""
        own = {label: self[i] for label in y.types if (i := self.id_of(label)) != NEW}
        return [[own.get(label, label) for label in labels] for labels in y.tokens()]

    def loss(self, logits: Tensor, expected: list[str]) -> dict[str, float]:
        """Over the labels that the model has. With none of those there is no loss to give."""
        ids = npseq.tensor(list(map(self.id_of, expected)))
        if (ids == NEW).all():
            return {}
        return {"loss": F.cross_entropy(logits, ids, ignore_index=NEW).item()}

    def describe(self, y: Corpus) -> str:
        counts = Counter[str]()
        for label, count in zip(y.types, y.counts().tolist()):
            counts[self[self.id_of(label)]] += count
        return _listed(+counts)

    def name_the_new(self, y: Corpus, file: FilePath) -> None:
        counts = zip(y.types, y.counts().tolist())
        if new := Counter({label: n for label, n in counts if n and self.id_of(label) == NEW}):
            what = f"{counted(len(new), 'label')} that the model does not have"
            warn(f"{file} has {what}, counted as wrong and left out of the loss: {_listed(new)}")


def _listed(counts: Counter[str]) -> str:
    shown = ", ".join(f"{label[:40]!r} {n:,}" for label, n in counts.most_common(MOST_SHOWN))
    return shown + f" and {len(counts) - MOST_SHOWN:,} more" * (len(counts) > MOST_SHOWN)


def collect_labels(examples: Examples, file: FilePath, most: int) -> list[str]:
    """The sorted labels, if they are neither too few nor too many, and none is a slip."""
    y = examples.y

    def refusal(label: str, problem: str) -> ValueError:
        places = enumerate(y.tokens())
        i, t = next((i, labels.index(label)) for i, labels in places if label in labels)
        return error_at(file, examples.lines[i] + t, problem)

    spellings: dict[str, str] = {}  # the commonest of each meaning
    counts = Counter[str]()
    for label, count in (+Counter(dict(zip(y.types, y.counts().tolist())))).most_common():
        counts[spellings.setdefault(meaning(label), label)] += count
        if len(counts) > most:
            raise refusal(label, f"there are over {most:,} different labels; is the column right?")
    if len(counts) < 2:
        problem = f"every label from here on is {min(counts)[:40]!r}; training needs two classes"
        raise error_at(file, examples.lines[0], problem)

    words = [label for label in counts if not re.fullmatch(r"[-+]?\d[\d.,]*", label)]
    if len(counts) > 2 and len(words) == 1 == counts[words[0]] and y.lengths.max() == 1:
        raise refusal(words[0], f"the label {words[0][:40]!r} is the only one that is no number")

    # "A" and "a" may both be classes, unless one is rare. "Pos." beside "pos" is a slip.
    commonest: dict[str, str] = {}
    for label, count in counts.most_common():
        bare = unicodedata.normalize("NFKC", label).casefold().rstrip(".") or label
        usual = commonest.setdefault(bare, label)
        rare = counts[usual] >= 10 * count or counts[usual] > count == 1
        if label != usual and (rare or (len(bare) > 2 and y.lengths.max() == 1)):
            problem = f"the label {label[:40]!r} looks like {usual[:40]!r}"
            raise refusal(label, f"{problem}; spell them alike, or rename one")
    return sorted(counts)

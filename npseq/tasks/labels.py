"""The labels of a classifier, or the tags of a tagger."""

import unicodedata
from collections import Counter
from collections.abc import Callable

from npseq.tasks.base_task import Example
from npseq.text.files import FilePath, error_at


def collect_labels(examples: list[Example], file: FilePath, most: int) -> list[str]:
    """The sorted labels, if they are neither too few nor too many, and none is a slip."""
    counts: Counter[str] = Counter()
    first_line: dict[str, int] = {}
    for example in examples:
        for line, label in enumerate(example.y, example.line):
            counts[label] += 1
            first_line.setdefault(label, line)
        if len(counts) > most:
            problem = f"there are over {most:,} different labels; is the column right?"
            raise error_at(file, example.line, problem)
    if len(counts) < 2:
        problem = f"every label from here on is {min(counts)[:40]!r}; training needs two classes"
        raise error_at(file, examples[0].line, problem)

    # "A" and "a" may both be classes. One "Pos." among many "pos" is a slip.
    commonest: dict[str, str] = {}
    for label, count in counts.most_common():
        bare = unicodedata.normalize("NFKC", label).casefold().rstrip(".") or label
        usual = commonest.setdefault(bare, label)
        if counts[usual] >= 10 * count or counts[usual] > count == 1:
            problem = f"the label {label[:40]!r} looks like the commoner {usual[:40]!r}"
            raise error_at(file, first_line[label], f"{problem}; spell them alike, or rename one")
    return sorted(counts)


def label_encoder(labels: list[str], file: FilePath) -> Callable[[str, int], int]:
    """A function from a label, and the line that it stands on, to its id."""
    ids = {label: i for i, label in enumerate(labels)}

    def encode(label: str, line: int) -> int:
        if label not in ids:
            known = ", ".join(labels[:10]) + ", ..." * (len(labels) > 10)
            raise error_at(file, line, f"the model has no label {label[:40]!r}, only {known}")
        return ids[label]

    return encode

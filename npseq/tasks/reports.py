"""What `evaluate` finds: the scores, how each class fares, and which are mistaken for which."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

MOST_CONFUSIONS = 10


class ClassScores(NamedTuple):
    precision: float  # right / predicted
    recall: float  # right / expected
    f1: float
    support: int  # expected


class Confusion(NamedTuple):
    expected: str
    predicted: str
    times: int


@dataclass
class Report:
    scores: dict[str, float]
    classes: dict[str, ClassScores] = field(default_factory=dict)
    confusions: list[Confusion] = field(default_factory=list)

    def as_json(self) -> dict[str, object]:
        details = {
            "classes": {name: scores._asdict() for name, scores in self.classes.items()},
            "confusions": [confusion._asdict() for confusion in self.confusions],
        }
        return {**self.scores, **(details if self.classes else {})}

    def __str__(self) -> str:
        lines = [f"{name} {value:.4f}" for name, value in self.scores.items()]
        if self.classes:  # names come last, where Chinese ones cannot upset the columns
            lines += ["", "precision  recall      f1  support  class"]
            for name, (precision, recall, f1, support) in self.classes.items():
                lines.append(f"{precision:9.4f}  {recall:.4f}  {f1:.4f}  {support:7}  {name}")
        if self.confusions:
            lines += ["", "  times  expected -> predicted"]
            lines += [f"{c.times:7}  {c.expected} -> {c.predicted}" for c in self.confusions]
        return "\n".join(lines)


def class_scores(
    predicted: Iterable[tuple[str, object]], expected: Iterable[tuple[str, object]]
) -> dict[str, ClassScores]:
    """From (class, place) pairs. A prediction is right if the same pair is expected."""
    guesses, answers = set(predicted), set(expected)
    said, wanted, right = (
        Counter(name for name, _ in pairs) for pairs in (guesses, answers, guesses & answers)
    )
    return {
        name: ClassScores(
            right[name] / max(said[name], 1),
            right[name] / max(wanted[name], 1),
            2 * right[name] / (said[name] + wanted[name]),
            wanted[name],
        )
        for name in sorted(said | wanted)
    }


def label_report(
    scores: dict[str, float], predicted: Sequence[str], expected: Sequence[str]
) -> Report:
    places = range(len(expected))
    wrong = Counter(pair for pair in zip(expected, predicted) if pair[0] != pair[1])
    commonest = sorted(wrong.items(), key=lambda item: (-item[1], item[0]))[:MOST_CONFUSIONS]
    classes = class_scores(zip(predicted, places), zip(expected, places))
    return Report(scores, classes, [Confusion(*pair, times) for pair, times in commonest])

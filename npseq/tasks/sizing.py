"""The rule that fits a model and its training to the data and the time.

It reads no clock, so a command always makes the same choices. It starts from a task's `defaults`:
the widths and learning rate for 3 minutes, and the most that the batch and the dropout may be.
"""

import math

from npseq import nn
from npseq.tasks.base_task import Task, Vocabularies
from npseq.tasks.examples import Examples
from npseq.tasks.settings import Value

SPEED = 700e9  # tokens times weights that two cores train on in a minute
STEPS = 2500  # fewer learn too little, and more lose time on small batches


def fit(task: Task, vocabularies: Vocabularies, train: Examples) -> None:
    """Change those of the task's settings that were not given."""
    usual, tokens = task.settings, max(int(side.lengths.sum()) for side in (train.x, train.y))
    epochs, minutes = usual.epochs or task.epochs, usual.minutes or task.minutes

    def choose(**values: Value) -> None:
        free = task.defaults(usual).keys() - task.given
        task.settings = task.settings.changed({k: values[k] for k in free & values.keys()})

    # A wider model needs both the time and the text to fill it, and takes smaller steps.
    if task.given.isdisjoint(["embedding", "hidden"]):
        k = _between(1 / 2, min(minutes / 3, epochs * tokens / 1e5) ** (1 / 4), 2)
        unit = math.lcm(16, usual.heads)
        choose(
            embedding=_multiple(k * usual.embedding, unit),
            hidden=_multiple(k * usual.hidden, unit),
            lr=float(f"{usual.lr / math.sqrt(k):.2g}"),
        )

    task.build(vocabularies)
    weights = sum(p.numel() for p in task.model.parameters())
    passes = math.inf
    if usual.minutes is not None:
        passes = SPEED * usual.minutes / (tokens * _multiplied(task.model))

    # Adversarial training halves the speed, which pays only if the text is read again and again.
    if min(passes, epochs) < 8:
        choose(adversarial=0.0)
    passes = min(passes / (2 if task.settings.adversarial else 1), epochs)

    # Many weights that often meet few tokens learn them by heart.
    dropout = round(min(0.1 * math.log(passes * weights / (12 * tokens)), usual.dropout), 2)
    choose(dropout=dropout if dropout >= 0.1 else 0.0)  # less is not worth the time of its masks

    # In a few lines every word is rare, and hiding the rare ones would leave nothing to learn from.
    choose(word_dropout=round(usual.word_dropout * min(tokens / 1000, 1), 2))

    batch = passes * task.count(train) / STEPS
    choose(batch_size=_multiple(_between(usual.batch_size / 4, batch, usual.batch_size), 8))


def _multiplied(model: nn.Module) -> int:
    """The weights that each token costs. An embedding is only looked up."""
    layers = (layer for layer in model.modules() if not isinstance(layer, nn.Embedding))
    return sum(p.numel() for layer in layers for p in layer.parameters(recurse=False))


def _between(low: float, value: float, high: float) -> float:
    return min(max(value, low), high)


def _multiple(value: float, unit: int) -> int:
    return unit * max(round(value / unit), 1)

"""The drawings of notebook 5."""

import numpy as np
from course.sketch import Sketch, at, figure

from npseq import study


def way_back():
    s = Sketch(12, 4.3)
    cells = []
    for x, word, t in zip(
        [1, 3.3, 5.6, 7.9, 10.2], ["the", "cat", "which", "...", "milk"], [1, 2, 3, None, "T"]
    ):
        cells.append(s.box(x, 1.9, at("a", t) if t else "..."))
        s.arrow(s.text(x, 0.5, word), cells[-1])
    for left, right in zip(cells, cells[1:]):
        s.arrow(left, right, "$W_{aa}$", offset=(0, -0.3))
        corners = [(right.x - 0.3, 2.8), (left.x + 0.3, 2.8)]
        s.arrow(
            (right.x - 0.3, 2.25),
            (left.x + 0.3, 2.25),
            r"slope, then $W_{aa}^\top$",
            corners,
            "firebrick",
        )
    s.arrow(cells[-1], s.box(10.2, 3.8, "was or were?", "orange", width=2.3))
    s.text(2.6, 3.85, "the gradient's way back", "firebrick")


def gaps(lengths, reaching, accuracies):
    """The gradient's share at the subject and each network's accuracy, against the gap."""
    left, right = figure(1, 2)
    across = "words between subject and verb"
    left.semilogy(lengths, reaching, "o-")
    left.set(
        xlabel=across, ylabel="share at the subject", title="Gradient before training (median)"
    )
    right.plot(lengths, accuracies, "o", color="C0", alpha=0.35)
    right.plot(lengths, accuracies.mean(1), color="C0")
    right.set(xlabel=across, ylabel="accuracy", title="Each network, and the mean")


def cliff(ws, losses):
    """The last run's weights `ws` on the loss, and every run's loss at each update."""
    left, right = figure(1, 2)
    w, last = np.linspace(0.85, 1.102, 400), list(losses)[-1]
    left.plot(w, (w**30 - 2) ** 2, color="0.6")
    left.plot(ws, losses[last], ".", color="C1", label=last)
    left.set(xlabel="w", ylabel="loss")
    left.legend()
    study.plot_learning_curves(losses, xlabel="update", log=True, ax=right)

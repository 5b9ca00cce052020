"""The drawings of notebook 6."""

import numpy as np
from course.sketch import Sketch, at, figure


def _product(s, x, y):
    """A circle with a dot, large enough to see."""
    s.ax.plot(x, y, "k.", markersize=7)
    return s.circle(x, y)


def gru():
    s = Sketch(11, 5)
    s.frame(1.6, 0.85, 9, 4.5, "simplified GRU")
    keep, add, write = _product(s, 4.3, 4), s.circle(7.3, 4, "+"), _product(s, 7.3, 3)
    gate = s.box(4.3, 2, r"$\Gamma_u$: $\sigma$", "orange", width=1.5)
    candidate = s.box(7.3, 2, r"$\tilde c$: tanh", "green", width=1.5)
    s.arrow(s.text(0.7, 4, at("c", "t-1")), keep, color="firebrick")
    s.arrow(keep, add, color="firebrick")
    s.arrow(add, s.text(10, 4, at("c", "t") + " = " + at("a", "t")), color="firebrick")
    s.arrow((2.2, 4), candidate, via=[(2.2, 1.15), (7.3, 1.15)])
    s.arrow((4.3, 1.15), gate)
    s.arrow(s.text(3.1, 0.3, at("x", "t")), (3.1, 1.15))
    s.arrow(gate, keep, r"$1-\Gamma_u$", offset=(-0.6, 0))
    s.arrow(gate, write, via=[(5.7, 2), (5.7, 3)])
    s.arrow(candidate, write)
    s.arrow(write, add)


def lstm():
    s = Sketch(12.5, 5.2)
    s.frame(1.6, 0.85, 11.2, 4.7, "LSTM")
    keep, add = _product(s, 2.8, 4.2), s.circle(6.4, 4.2, "+")
    write, show = _product(s, 6.4, 3.1), _product(s, 10, 2)
    f, u, o = (
        s.box(x, 2, rf"$\Gamma_{g}$: $\sigma$", "orange", width=1.4)
        for x, g in [(2.8, "f"), (4.6, "u"), (8.2, "o")]
    )
    candidate, squash = (
        s.box(6.4, 2, r"$\tilde c$: tanh", "green", width=1.4),
        s.box(10, 3.2, "tanh", "grey"),
    )
    s.arrow(s.text(0.7, 4.2, at("c", "t-1")), keep, color="firebrick")
    s.arrow(keep, add, color="firebrick")
    s.arrow(add, s.text(12, 4.2, at("c", "t")), color="firebrick")
    s.arrow(s.text(0.7, 1.15, at("a", "t-1")), o, via=[(8.2, 1.15)])
    s.arrow(s.text(2.1, 0.3, at("x", "t")), (2.1, 1.15))
    for box in (f, u, candidate):
        s.arrow((box.x, 1.15), box)
    s.arrow(u, write, via=[(4.6, 3.1)])
    for start, end in [
        (f, keep),
        (candidate, write),
        (write, add),
        ((10, 4.2), squash),
        (squash, show),
        (o, show),
    ]:
        s.arrow(start, end)
    s.arrow(show, s.text(12, 2, at("a", "t")))


def comparison(reaching, learned, rates, seeds):
    """For each start, the gradient at every step, and how many networks learned at each rate."""
    left, right = figure(1, 2, width=10, height=3.9)
    colors = {"RNN": "C0", "GRU": "C1", "LSTM": "C2"}
    for name, shares in reaching.items():
        cell, *_, start = name.split(", ")
        style = {"default": ":", "orthogonal": "--"}.get(start, "-")
        left.semilogy(np.arange(len(shares)) + 1, shares, style, color=colors[cell], label=name)
    left.set(
        xlabel="time step", ylabel="share of the last step's", title="Gradient before training"
    )
    left.figure.legend(loc="outside lower left", ncols=4, frameon=False)
    rows = np.arange(len(learned))
    for rate, counts, shift, color in zip(
        rates, zip(*learned.values()), (-0.2, 0.2), ("0.25", "0.7")
    ):
        bars = right.barh(rows + shift, counts, 0.4, color=color, label=f"rate {rate}")
        right.bar_label(bars, padding=2, size=9)
    right.set_yticks(rows, list(learned))
    right.set(
        xlim=(0, 1.1 * seeds),
        xticks=range(0, seeds + 1, 5),
        title=f"Networks that learned, of {seeds}",
    )
    right.invert_yaxis()
    right.legend(loc="upper left", bbox_to_anchor=(1, 1))

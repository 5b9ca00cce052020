"""The drawings of notebook 2."""

import numpy as np
from course.sketch import Sketch, at, figure


def unrolled():
    s = Sketch(12, 4.9)
    before = s.text(0.6, 1.8, at("a", 0))
    for t, place in zip((1, 2, 3), (3, 6, 9)):
        state = s.box(place, 1.8, at("a", t), height=0.9)
        guess, loss = s.box(place, 3.4, at(r"\hat y", t), "green"), s.text(place, 4.6, at("L", t))
        s.arrow(s.text(place, 0.3, at("x", t)), state, "$W_{ax}$", offset=(-0.45, 0))
        s.arrow(before, state, "$W_{aa}$")
        s.arrow(state, guess, "$W_{ya}$", offset=(-0.45, 0))
        s.arrow(guess, loss)
        s.arrow((place + 0.3, 4.3), (place + 0.3, 3.75), color="firebrick")
        s.arrow((place + 0.3, 3.05), (place + 0.3, 2.25), color="firebrick")
        back = r"$W_{aa}^\top$" + at("dz", t + 1)
        s.arrow(
            (place + 2.4, 1.55), (place + 0.6, 1.55), back, color="firebrick", offset=(0, -0.35)
        )
        before = state
    s.arrow(before, s.text(11.7, 1.8, "…"))


def places(scores):
    """Each network's score, by the place where the name starts."""
    ax = figure(width=8)
    for i, (name, score) in enumerate(scores.items()):
        ax.bar(np.arange(1, 9) + (i - 1) * 0.26, score, 0.26, label=name)
    ax.axvspan(0.5, 4.5, color="0.92", zorder=0)
    ax.set(
        xlabel="where the name starts (grey: as in training)", ylabel="share of strings all right"
    )
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))

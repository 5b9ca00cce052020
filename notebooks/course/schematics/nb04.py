"""The drawings of notebook 4."""

import numpy as np
from course.sketch import Sketch, at, figure

from npseq import study


def language_model():
    s = Sketch(12.4, 4)
    before = s.text(0.5, 1.7, at("a", 0))
    steps = [(1, "0", "cats"), (2, "cats", "average"), (3, "average", "15"), (9, "day", "EOS")]
    for (t, given, wanted), place in zip(steps, (2.1, 4.7, 7.3, 11)):
        state = s.box(place, 1.7, at("a", t))
        s.arrow(s.text(place, 0.4, f"{at('x', t)} = {given}"), state)
        softmax = s.box(place, 2.8, "softmax", "green", width=1.5, height=0.55)
        s.arrow(before, state, "…" if t == 9 else "", dashed=t == 9)
        s.arrow(state, softmax)
        s.arrow(softmax, s.text(place, 3.75, f"P({wanted}{' | …' * (t > 1)})"))
        before = state


def salads(history, heard):
    """The perplexity in training, and what each token of the two sentences costs."""
    left, right = figure(1, 2, width=10, width_ratios=[2, 3])
    study.plot_learning_curves(history, xlabel="step", ylabel="perplexity", ax=left)
    for (word, factors), shift in zip(heard.items(), (-0.2, 0.2)):
        right.bar(np.arange(8) + shift, -np.log(factors), 0.4, label=word)
    right.set_xticks(range(8), ["the", "apple", "and", "pear\npair", "salad", "is", "good", "EOS"])
    right.set(xlabel="token", ylabel="−log P(token | those before)")
    right.legend()


def temperatures(correct, different):
    left, right = figure(1, 2, width=9)
    for ax, curves in (left, correct), (right, different):
        for name, curve in curves.items():
            ax.plot(list(curve), list(curve.values()), "o-", label=name)
    left.set(xlabel="temperature τ", ylabel="share grammatical")
    right.set(xlabel="temperature τ", ylabel="different sentences in 300")
    left.legend(loc="lower left")

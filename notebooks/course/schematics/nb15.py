"""The drawings of notebook 15."""

import numpy as np
from course.sketch import Sketch, figure


def induction():
    s = Sketch(13, 4.6)
    words = [(1, "mango", "blue"), (4, "violin", "green"), (9, "mango", "blue")]
    first, follower, again = (s.box(x, 0.5, word, color, width=1.5) for x, word, color in words)
    s.text(6.5, 0.5, "…")
    note = s.box(4, 2, "I come after mango", "orange", width=3, size=10)
    s.arrow(follower, note)
    s.arrow(first, note, via=[(1, 2)], color="tab:orange")
    s.text(1.2, 2.6, "1. previous-token\nhead", "tab:orange", size=10)
    question = s.box(9, 3.6, "what came after mango?", "purple", width=3.6, size=10)
    s.arrow(again, question)
    s.arrow(note, question, via=[(4, 3.6)], color="tab:purple")
    s.text(5.2, 4, "2. induction head", "tab:purple", size=10)
    s.arrow(question, s.box(12.1, 3.6, "violin", "green", width=1.5))
    s.text(12.1, 2.85, "the prediction", "0.35", size=10)


def head_scores(scores):
    for ax, (kind, table) in zip(figure(1, 2, width=10, height=3), scores.items()):
        image = ax.imshow(table, "Blues", vmin=0, vmax=1, aspect="auto")
        ax.set(title=f"{kind} score", xlabel="head", ylabel="layer", xticks=range(table.shape[1]))
    ax.figure.colorbar(image, ax=ax)


def ablations(whole, results):
    """The share of tokens copied against the number of heads that are off, with each control."""
    kinds = dict.fromkeys(kind for kind, _ in results)
    for ax, kind in zip(figure(1, 2, width=9, height=3, sharey=True), kinds):
        counts = [k for other, k in results if other == kind]
        found = [results[kind, k][0]["copied"] for k in counts]
        others = [(k, run["copied"]) for k in counts for run in results[kind, k][1]]
        ax.plot([0, *counts], [whole["copied"], *found], "o-", label=f"the best {kind} heads")
        ax.plot(*np.transpose(others), "x", color="grey", label="controls")
        ax.set(xlabel="heads switched off", ylabel="copied", xticks=[0, *counts], ylim=(0, 1.03))
        ax.legend(loc="lower left")
        ax.label_outer()

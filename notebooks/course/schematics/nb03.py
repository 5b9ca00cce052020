"""The drawings of notebook 3."""

import itertools

from course.sketch import Sketch, figure


def shapes():
    s = Sketch(13, 6.6)

    def chain(left, bottom, title, inputs, outputs, feeds=()):
        """A row of cells. `feeds` are the steps whose output is the next input."""
        cells = [
            s.box(left + 1.1 * t, bottom + 1.25, "$a$", width=0.6, height=0.55)
            for t in range(len(inputs))
        ]
        for cell, x, y in zip(cells, inputs, outputs):
            if x != " ":
                s.arrow(s.text(cell.x, bottom + 0.3, "$x$"), cell)
            if y != " ":
                s.arrow(cell, s.text(cell.x, bottom + 2.25, r"$\hat y$"))
        for t, (cell, following) in enumerate(itertools.pairwise(cells)):
            s.arrow(cell, following)
            if t in feeds:
                top, low, middle = bottom + 2.25, bottom + 0.55, cell.x + 0.45
                corners = [(middle, top), (middle, low), (following.x, low)]
                s.arrow((cell.x + 0.2, top), following, via=corners, color="darkorange")
        s.text((cells[0].x + cells[-1].x) / 2, bottom + 2.85, title)

    chain(1.2, 3.4, "one to one", "x", "y")
    chain(3.7, 3.4, "one to many: music", "x   ", "yyyy", feeds=(0, 1, 2))
    chain(9, 3.4, "many to one: sentiment", "xxxx", "   y")
    chain(1.2, 0, "many to many: names", "xxxx", "yyyy")
    chain(6.8, 0, "encoder-decoder: translation", "xxx   ", "   yyy", feeds=(3, 4))


def verdicts(positive):
    """For each review, the probability that it is positive, after each of its words."""
    axes = figure(1, len(positive), width=10, height=2.2, sharey=True)
    for ax, (review, p) in zip(axes, positive.items()):
        ax.plot(p, "o-")
        ax.set_xticks(range(len(p)), review.split())
        ax.set(xlabel="last word read", ylabel="P(positive)", ylim=(-0.08, 1.08))
        ax.label_outer()


def piano_rolls(pieces):
    for ax, (name, piece) in zip(figure(1, len(pieces), width=9, height=2.6), pieces.items()):
        ax.imshow(piece.T, cmap="Blues", origin="lower", aspect="auto")
        ax.set(title=name, xlabel="time step", ylabel="semitones above C", yticks=[0, 4, 7, 12, 19])

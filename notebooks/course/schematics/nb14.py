"""The drawings of notebook 14."""

import numpy as np
from course.sketch import Sketch, figure

from npseq.study.plots import plain_text

WIDTH, LINES = 60, 13  # the most that is drawn of a passage


def truncation():
    s = Sketch(13.6, 4.3)
    s.arrow(s.text(0.2, 2.2, "0"), (1, 2.2))
    for i, x in enumerate([2.5, 7, 11.5]):
        box = s.box(x, 2.2, f"chunk {i}: 64 steps", width=3, height=1)
        s.arrow(s.text(x, 0.85, f"characters {64 * i} to {64 * i + 63}", size=10), box)
        s.arrow(box, s.box(x, 3.7, "loss, then an update", "orange", width=3, height=0.6, size=10))
        s.arrow((x + 0.4, 3.4), (x + 0.4, 2.7), color="tab:red", dashed=True)
        if i:
            s.arrow((x - 3, 2.45), (x - 1.5, 2.45), "a, c")
            s.arrow((x - 1.5, 1.95), (x - 2.3, 1.95), color="tab:red", dashed=True)
            s.ax.plot([x - 2.35] * 2, [1.75, 2.15], color="tab:red", linewidth=3)
            s.text(x - 2.3, 1.45, "detach", "tab:red", size=10)
    s.text(
        6.8, 0.2, "The state (black) crosses each edge. The gradient (red) stops there.", "0.35", 10
    )


def one_unit(letters, c, forget):
    """A passage, line by line, coloured by one unit's memory and by its forget gate."""
    places, row, column = {}, 0, 0
    for t, letter in enumerate(letters):
        if row == LINES:
            break
        places[row, column] = t
        row, column = (row + 1, 0) if letter == "\n" or column == WIDTH - 1 else (row, column + 1)
    rows, columns = np.max(list(places), axis=0) + 1
    shown = [letters[t].replace("\n", "↵").replace("<unk>", "?") for t in places.values()]
    style, top = plain_text(shown), abs(c[: len(shown)]).max()
    panels = [("memory c", c, "RdBu_r", -top, top), ("forget gate Γf", forget, "Greens", 0, 1)]
    for ax, (title, values, colours, low, high) in zip(figure(2, 1, width=10, height=6), panels):
        grid = np.full((rows, columns), np.nan)
        for (row, column), t in places.items():
            grid[row, column] = values[t]
            ax.text(column, row, shown[t], ha="center", va="center", size=10, **style)
        image = ax.imshow(grid, colours, vmin=low, vmax=high, aspect="auto", alpha=0.6)
        ax.figure.colorbar(image, ax=ax, pad=0.01)
        ax.set(title=title, xticks=[], yticks=[])

"""Figures of one style, and schematics of boxes and arrows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.patches import Circle, FancyArrowPatch, FancyBboxPatch, Rectangle
from matplotlib.path import Path

DPI = 80
INCHES_PER_UNIT = 0.6
FILLS = {
    "blue": "#d6e6f7",
    "green": "#d9efd7",
    "orange": "#fde5c8",
    "red": "#f8d7d7",
    "purple": "#e6dcf3",
    "grey": "#ececec",
    "white": "#ffffff",
}


def figure(
    rows: int = 1, columns: int = 1, width: float = 7, height: float = 2.8, **options: Any
) -> Any:
    """The axes of a new figure. Its size is in inches."""
    options = {"figsize": (width, height), "dpi": DPI, "layout": "constrained", **options}
    return plt.subplots(rows, columns, **options)[1]


def at(symbol: str, step: object) -> str:
    """A symbol at a time step, as the notes write it."""
    return rf"${symbol}^{{\langle {step}\rangle}}$"


class Part(NamedTuple):
    """Something in a sketch that an arrow can join: its centre and its size."""

    x: float
    y: float
    width: float = 0
    height: float = 0
    round: bool = False

    def edge(self, towards: Sequence[float]) -> tuple[float, float]:
        """Where the line from the centre to a point leaves the outline."""
        dx, dy = towards[0] - self.x, towards[1] - self.y
        if not self.width:
            return self.x, self.y
        across = 2 * abs(dx) / self.width, 2 * abs(dy) / self.height
        reach = np.hypot(*across) if self.round else max(across)
        return self.x + dx / reach, self.y + dy / reach


class Sketch:
    """Boxes and arrows, on a sheet with (0, 0) at the bottom left."""

    def __init__(self, width: float, height: float, ax: Any = None) -> None:
        self.ax = ax or figure(1, 1, width * INCHES_PER_UNIT, height * INCHES_PER_UNIT)
        self.ax.set(xlim=(0, width), ylim=(0, height), aspect="equal")
        self.ax.axis("off")

    def text(self, x: float, y: float, text: str, color: str = "black", size: float = 11) -> Part:
        drawn = self.ax.text(x, y, text, ha="center", va="center", color=color, size=size)
        units = drawn.get_window_extent().size / self.ax.figure.dpi / INCHES_PER_UNIT
        return Part(x, y, *(units + 0.2))

    def box(
        self,
        x: float,
        y: float,
        text: str = "",
        color: str = "blue",
        width: float = 1.2,
        height: float = 0.7,
        size: float = 11,
    ) -> Part:
        corner, style = (x - width / 2, y - height / 2), "round,pad=0,rounding_size=0.12"
        self.ax.add_patch(FancyBboxPatch(corner, width, height, style, fc=FILLS[color], ec="0.3"))
        self.text(x, y, text, size=size)
        return Part(x, y, width, height)

    def circle(
        self, x: float, y: float, text: str = "", color: str = "white", radius: float = 0.27
    ) -> Part:
        self.ax.add_patch(Circle((x, y), radius, fc=FILLS[color], ec="0.3"))
        self.text(x, y, text)
        return Part(x, y, 2 * radius, 2 * radius, round=True)

    def arrow(
        self,
        start: Sequence[Any],
        end: Sequence[Any],
        label: str = "",
        via: Sequence[tuple[float, float]] = (),
        color: str = "black",
        dashed: bool = False,
        head: bool = True,
        offset: tuple[float, float] = (0, 0.25),
    ) -> None:
        """Join two parts or points, through the corners `via`. `offset` moves the label."""
        start, end = Part(*start), Part(*end)
        points = [start.edge([*via, end][0]), *via, end.edge([start, *via][-1])]
        line = {"color": color, "linestyle": "--" if dashed else "-"}
        style = "-|>" if head else "-"
        self.ax.plot(*zip(*points[:-1]), linewidth=1, **line)
        last = Path(points[-2:])
        self.ax.add_patch(FancyArrowPatch(path=last, arrowstyle=style, mutation_scale=11, **line))
        if label:
            middle = len(points) // 2
            x, y = np.mean(points[middle - 1 : middle + 1], axis=0) + offset
            self.text(x, y, label, color, size=10)

    def frame(self, x0: float, y0: float, x1: float, y1: float, label: str = "") -> None:
        """A dashed outline round a group, with its label above the top left corner."""
        outline = Rectangle((x0, y0), x1 - x0, y1 - y0, fc="none", ec="0.6", ls="--", zorder=0)
        self.ax.add_patch(outline)
        self.ax.text(x0, y1 + 0.05, label, va="bottom", color="0.35", size=10)

    def show(self) -> None:
        plt.show()

"""The drawings of notebook 1."""

import numpy as np
from course.sketch import Sketch, figure

from npseq import study


def unit(values, gradients):
    """One unit's operations, with the values and gradients of w, wx, z and a between them."""
    s = Sketch(13, 1.8)
    names = "$w$", r"$\cdot\, x$", "$+\\,b$", "tanh", "$(a-y)^2$"
    places = [1 + 2.75 * i for i in range(5)]
    for place, name in zip(places, names):
        s.box(place, 0.9, name, "green" if name == "$w$" else "blue", width=1.3, height=0.9)
    for left, name, value, slope in zip(places, ["w", "(wx)", "z", "a"], values, gradients):
        start, end = left + 0.65, left + 2.1
        s.arrow((start, 1.1), (end, 1.1), f"${name}$ = {value:.2f}", offset=(0, 0.45))
        s.arrow(
            (end, 0.7),
            (start, 0.7),
            f"$d{name}$ = {slope:.2f}",
            color="firebrick",
            offset=(0, -0.45),
        )


def graph(recorded):
    """A `study.graph` that is one chain of operations, with each leaf above its use."""
    chain = [i for i, step in enumerate(recorded.steps) if step.operation]
    s = Sketch(2.2 * len(chain), 2.4)
    boxes = {}
    for place, i in enumerate(chain):
        boxes[i] = s.box(1.1 + 2.2 * place, 0.5, recorded.steps[i].operation)
        for used in recorded.steps[i].inputs:
            if used not in boxes:
                boxes[used] = s.box(boxes[i].x, 1.9, recorded.steps[used].name, "green")
            s.arrow(boxes[used], boxes[i])


def valley(curvature, paths):
    """Each optimizer's path over the contours of the loss, and its loss at every step."""
    left, right = figure(1, 2, width=9)
    u, v = np.meshgrid(np.linspace(-4.3, 1, 60), np.linspace(-1.1, 1.1, 60))
    left.contour(u, v, np.dstack([u, v]) ** 2 @ curvature / 2, [0.25, 1, 4, 16, 36], colors="0.8")
    for path in paths.values():
        left.plot(*path.T, ".-", linewidth=0.8, markersize=3)
    left.set(xlabel=r"$\theta_1$", ylabel=r"$\theta_2$")
    losses = {name: path[1:] ** 2 @ curvature / 2 for name, path in paths.items()}
    study.plot_learning_curves(losses, xlabel="step", log=True, ax=right)

"""The drawings of notebook 9."""

import numpy as np
from course.sketch import Sketch


def text_cnn() -> None:
    s = Sketch(12.6, 5.9)
    top, step = 4.8, 0.52
    for t, word in enumerate(["wait", "for", "the", "video", "and", "do", "n't", "rent", "it"]):
        s.text(0.5, top - step * t, word)
        color = "red" if t < 2 else "orange" if t > 5 else "white"
        for k in range(6):
            s.box(1.35 + 0.42 * k, top - step * t, "", color, 0.42, step)
    output = s.box(11.6, 2.7, "linear,\nsoftmax", "green", 1.6, 1.1)
    maps = {}
    for height, color, x, window in (2, "red", 5.6, 0), (3, "orange", 6.7, 6):
        middles = top - step * (np.arange(10 - height) + (height - 1) / 2)
        maps[height] = [
            s.box(x, y, "", color if t == window else "grey", 0.42, step)
            for t, y in enumerate(middles)
        ]
    upper, lower = (
        s.box(9.2, 4.7, "max", "red", 0.9, 0.55),
        s.box(9.2, 2.7, "max", "orange", 0.9, 0.55),
    )
    s.arrow((3.66, maps[2][0].y), maps[2][0], "height 2")
    s.arrow((3.66, 0.5), maps[3][-1], "height 3", [(6.7, 0.5)], offset=(-0.65, -0.25))
    s.arrow((5.81, 4.7), upper)
    s.arrow((6.91, 2.7), lower)
    s.arrow(upper, output)
    s.arrow(lower, output)
    for x, title in (
        (2.4, "embeddings, 9 × 6"),
        (6.15, "a feature map for each filter"),
        (9.2, "pooling"),
        (11.6, "verdict"),
    ):
        s.text(x, 5.55, title, "0.35", 10)

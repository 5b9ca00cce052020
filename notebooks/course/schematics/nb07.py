"""The drawings of notebook 7."""

from course.sketch import Sketch, at


def bidirectional() -> None:
    s = Sketch(12, 5)
    rightward, leftward = [], []
    for t, word in enumerate(["He", "said", "Teddy", "bears"], 1):
        x = 2.9 * t - 1.3
        rightward.append(s.box(x - 0.6, 1.9, at(r"\overrightarrow{a}\,\,", t), width=1.1))
        leftward.append(s.box(x + 0.6, 3, at(r"\overleftarrow{a}\,\,", t), "green", width=1.1))
        word, y = s.text(x, 0.4, word), s.box(x, 4.5, at(r"\hat y", t), "orange")
        for box in rightward[-1], leftward[-1]:
            s.arrow(word, box, via=[(box.x, 1.1)], color="0.5")
            s.arrow(box, y, via=[(box.x, 3.65)], color="0.5")
    for t in range(3):
        s.arrow(rightward[t], rightward[t + 1], color="C0")
        s.arrow(leftward[t + 1], leftward[t], color="C2")


def deep() -> None:
    s = Sketch(10, 7.2)
    grid = {}
    for t in range(1, 5):
        x = 2.1 * t + 0.6
        below = s.text(x, 0.3, at("x", t))
        for layer in (1, 2, 3):
            color = "red" if (layer, t) == (2, 3) else "blue"
            grid[layer, t] = box = s.box(
                x, 1.3 * layer + 0.2, rf"$a^{{[{layer}]\langle {t}\rangle}}$", color
            )
            s.arrow(below, box)
            s.arrow(grid[layer, t - 1] if t > 1 else s.text(1, box.y, "0"), box)
            below = box
        head = s.box(x, 5.5, "head", "orange")
        s.arrow(below, head)
        s.arrow(head, s.text(x, 6.7, at(r"\hat y", t)))

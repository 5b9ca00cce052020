"""The drawings of notebook 12."""

from course.sketch import Sketch


def transformer() -> None:
    s = Sketch(11, 11.2)

    def tower(x, side, words, sublayers):
        """Draw one stack, with its residual paths on `side`. Returns its sublayers and top."""
        below, boxes = s.box(x, 1.2, "embedding + position", "grey", width=3.3, height=0.55), []
        s.arrow(s.text(x, 0.25, words), below)
        for i, (label, color) in enumerate(sublayers):
            y = 2.7 + 2.1 * i
            boxes.append(box := s.box(x, y, label, color, width=3.3, height=0.55))
            norm = s.box(x, y + 0.9, "Add & Norm", "green", width=3.3, height=0.5)
            s.arrow(below, box)
            s.arrow(box, norm)
            around = [(x + 2 * side, y - 0.65), (x + 2 * side, norm.y)]
            s.arrow((x, y - 0.65), norm, via=around, color="tab:green")
            below = norm
        s.frame(x - 2.3, 1.8, x + 2.3, below.y + 0.45, "× N")
        return boxes, below

    feed_forward = ("feed-forward", "blue")
    _, memory = tower(2.5, -1, "Tom chases Jerry", [("self-attention", "orange"), feed_forward])
    attentions = [("masked self-attention", "orange"), ("cross-attention", "orange")]
    (_, cross, _), top = tower(8.5, 1, "SOS, then the words so far", [*attentions, feed_forward])
    s.arrow(memory, cross, via=[(2.5, 6.8), (5.5, 6.8), (5.5, cross.y)])
    s.text(4.2, 7.1, "K and V")
    predict = s.box(8.5, 9.4, "linear, softmax", "purple", width=3.3, height=0.55)
    s.arrow(top, predict)
    s.arrow(predict, s.text(8.5, 10.6, "the next word"))


def tree(chances: dict[str, dict[str, float]]) -> None:
    s = Sketch(12, 4.4)
    root = s.box(0.8, 2.2, "Jane", "grey")
    for word, y, endings in [
        ("is", 3.3, [("going to Africa", "orange", "greedy"), ("visiting Africa", "grey", "")]),
        ("visits", 1.1, [("Africa", "green", "best"), ("<eos>", "grey", "")]),
    ]:
        node = s.box(3.3, y, word, "grey")
        s.arrow(root, node, str(chances["Jane"][word]), offset=(-0.2, 0.35 if y > 2 else -0.35))
        for dy, (ending, color, note) in zip([0.55, -0.55], endings):
            p = chances[word][ending.split()[0]]
            leaf = s.box(7, y + dy, ending, color, width=2.6)
            s.arrow(node, (5.7, leaf.y), str(p), offset=(0, 0.5 * dy))
            s.text(9.2, leaf.y, f"P = {chances['Jane'][word] * p:.3f}")
            s.text(10.8, leaf.y, note)

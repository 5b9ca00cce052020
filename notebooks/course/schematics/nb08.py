"""The drawings of notebook 8."""

from course.sketch import Sketch, at


def recipe() -> None:
    s = Sketch(12.6, 3.3)
    state = s.text(0.5, 2.2, at("a", 0))
    for t, word in enumerate(["i", "like"], 1):
        before, state = state, s.box(2.1 * t, 2.2, at("a", t))
        one_hot = s.box(2.1 * t, 1.1, "one-hot", "grey", width=1.5, height=0.5)
        s.arrow(s.text(2.1 * t, 0.2, word), one_hot)
        s.arrow(one_hot, state)
        s.arrow(before, state)
    linear, softmax = (
        s.box(6.9, 2.2, "$W_y a + b_y$", "green", 1.7),
        s.box(9.4, 2.2, "softmax", "green", 1.5),
    )
    s.arrow(state, linear, "5")
    s.arrow(linear, softmax, "7")
    s.arrow(softmax, s.box(11.7, 2.2, "dog?", "orange"), "7")
    s.frame(1.2, 1.65, 5.1, 2.75, "RNN, LSTM or BiLSTM")
    s.text(8.8, 1.2, "5 units in, a probability for each of 7 words out", "0.35", 10)


def padded() -> None:
    s = Sketch(12.6, 4.9)
    columns, tokens = (
        [2.4, 4.2, 6, 7.8, 9.4, 11.2],
        ["GitHub", "Actions", "makes", "pad", "...", "pad"],
    )
    rows = {}
    for y, name, taken in (1.5, "rightward", 2), (2.9, "leftward", 0):
        colors = ["green" if i == taken else "blue" for i in range(3)] + ["grey", "grey", "red"]
        rows[name] = [
            s.box(x, y, "..." * (token == "..."), c, 1)
            for x, token, c in zip(columns, tokens, colors)
        ]
        s.text(0.8, y, name)
    for path in rows["rightward"], rows["leftward"][::-1]:
        for start, end in zip(path, path[1:]):
            s.arrow(start, end)
    for x, token in zip(columns, tokens):
        s.text(x, 0.5, token)
    mended, printed = (
        s.box(3.7, 4.4, "final states", "green", 2.2),
        s.box(11.2, 4.4, "out[:, -1]", "red", 2),
    )
    s.arrow(rows["leftward"][0], mended, color="darkgreen")
    s.arrow(rows["rightward"][2], mended, via=[(5.1, 2.3), (5.1, 3.6)], color="darkgreen")
    s.arrow(rows["leftward"][-1], printed, color="firebrick")
    s.arrow(rows["rightward"][-1], printed, via=[(12.45, 1.5), (12.45, 4.4)], color="firebrick")

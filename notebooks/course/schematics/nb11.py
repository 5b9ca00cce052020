"""The drawings of notebook 11."""

from course.sketch import Sketch, at


def one_word() -> None:
    words = ["Jane", "visite", "l'Afrique", "en", "septembre"]
    s = Sketch(13, 7.2)
    s.box(
        6.5, 4.5, r"softmax of the five scores, each divided by $\sqrt{d_k}$", "orange", width=12.2
    )
    total = s.circle(6.9, 6.0, "+", "orange")
    for j, word in enumerate(words, 1):
        x = 2.4 * j - 0.7
        made = s.box(
            x, 1.6, ", ".join(at(c, j) for c in "qkv"), "red" if j == 3 else "blue", width=2.2
        )
        score = s.box(x - 0.3, 3.1, r"$q^{\langle 3\rangle\top}$" + at("k", j), "grey", width=1.5)
        s.arrow(s.text(x, 0.4, word), made)
        s.arrow((score.x, 1.95), score)
        s.arrow(score, (score.x, 4.15))
        s.text(x, 5.2, rf"$\alpha_{{3{j}}}$" + at("v", j), size=10)
        s.arrow((x + (0 if j == 3 else 0.5 if j < 3 else -0.3), 5.45), total, color="tab:orange")
    s.arrow(total, s.text(8.6, 6.7, at("A", 3)), via=[(6.9, 6.7)])


def heads() -> None:
    s = Sketch(13, 4.2)
    x = s.text(0.5, 2.1, "$X$")
    joined = s.box(9.2, 2.1, "join", "grey")
    for i, (y, question) in enumerate([(3.5, "what?"), (2.1, "when?"), (0.7, "who?")], 1):
        project = s.box(3, y, f"$W_{i}^Q, W_{i}^K, W_{i}^V$", width=2.4)
        head = s.box(6.2, y, f"attention: {question}", "orange", width=2.7)
        s.arrow(x, project, via=[(1.2, 2.1), (1.2, y)])
        s.arrow(project, head)
        s.arrow(head, joined, via=[] if i == 2 else [(9.2, y)])
    mix = s.box(11, 2.1, "$W_o$")
    s.arrow(joined, mix)
    s.arrow(mix, s.text(12.5, 2.1, "$A$"))

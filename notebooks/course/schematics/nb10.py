"""The drawings of notebook 10."""

from course.sketch import Sketch, at


def one_vector() -> None:
    s = Sketch(13, 4.2)
    states = [s.box(x, 2.1, at("a", t), "green") for x, t in [(1, 1), (2.8, 2), (4.6, "T_x")]]
    for box, word in zip(states, ["Jane", "visite", "… septembre"]):
        s.arrow(s.text(box.x, 0.5, word), box)
    chain = [*states, s.circle(6.4, 2.1, "$c$", "orange", radius=0.36)]
    for t, (fed, word) in enumerate(
        [("SOS", "Jane"), ("Jane", "visits"), ("visits", "Africa …")], 1
    ):
        chain.append(box := s.box(6.4 + 1.8 * t, 2.1, at("s", t), "purple"))
        s.arrow(s.text(box.x, 0.5, fed), box)
        s.arrow(box, s.text(box.x, 3.7, word))
    for left, right in zip(chain, chain[1:]):
        s.arrow(left, right)
    s.frame(0.2, 1.4, 5.4, 2.8, "encoder")
    s.frame(7.0, 1.4, 12.7, 2.8, "decoder")


def looking_back(words: list[str]) -> None:
    s = Sketch(12, 6.8)
    states = [s.box(2 + 2 * i, 1.7, at("a", i + 1), "green") for i in range(5)]
    total = s.circle(6, 4.0, "+", "orange", radius=0.3)
    for box, word in zip(states, words):
        s.arrow(s.text(box.x, 0.4, word), box)
        s.arrow((box.x, 2.05), total, color="tab:orange")
    for left, right in zip(states, states[1:]):
        s.arrow((left.x + 0.6, 1.85), (right.x - 0.6, 1.85))
        s.arrow((right.x - 0.6, 1.55), (left.x + 0.6, 1.55))
    s.text(2.1, 2.65, at(r"\alpha", "t,1"), "tab:orange")
    s.text(9.9, 2.65, at(r"\alpha", "t,5"), "tab:orange")
    before = s.box(2.6, 5.4, at("s", "t-1"), "purple")
    now = s.box(6, 5.4, at("s", "t"), "purple")
    score = s.box(2.6, 3.9, "score, softmax", "orange", width=2.4)
    s.arrow(before, now)
    s.arrow(before, score)
    s.arrow(score, (3.4, 2.85), color="tab:orange", dashed=True)
    s.arrow(states[0], score, via=[(0.7, 1.7), (0.7, 3.9)])
    s.text(0.7, 4.25, "every $a$", size=10)
    s.arrow(total, now, at("c", "t"), offset=(-0.45, 0))
    s.arrow(s.text(8.2, 4.4, at("y", "t-1")), now)
    s.arrow(now, s.text(6, 6.5, at("y", "t")))
    s.arrow(now, s.box(9.6, 5.4, at("s", "t+1"), "purple"))

"""The drawings of notebook 13."""

import numpy as np
from course.sketch import Sketch, at, figure


def tally():
    s = Sketch(12, 4.8)
    before, keep, add = (
        s.text(0.6, 4.2, at("a", "t-1")),
        s.circle(4, 4.2, "·"),
        s.circle(8, 4.2, "+"),
    )
    write = s.circle(8, 3.1, "·")
    forget = s.box(4, 2, r"$\Gamma_f = \sigma(z_f)$", "orange", 2)
    update = s.box(6.7, 2, r"$\Gamma_u = \sigma(z_u)$", "orange", 2)
    candidate = s.box(9.3, 2, r"$\tilde c = \tanh z_c$", "green", 2)
    joined = s.box(2, 0.7, f"[{at('a', 't-1')}, {at('x', 't')}]", "grey", 2)
    s.arrow(before, keep)
    s.arrow(keep, add)
    s.arrow(add, s.text(11.4, 4.2, at("a", "t")))
    s.arrow((2, 4.2), joined)
    s.arrow(s.text(0.3, 0.7, at("x", "t")), joined)
    for gate, name, product in (forget, "f", keep), (update, "u", write), (candidate, "c", write):
        s.arrow(joined, gate, via=[(gate.x, 0.7)])
        s.text(gate.x + 0.4, 1.15, f"$W_{name}$", size=10)
        s.arrow(gate, product)
    s.arrow(write, add)


def counting(losses, answers):
    left, right = figure(1, 2, width=9, height=3.2)
    right.plot([0, 40], [0, 40], "k:", label="the true count")
    for i, name in enumerate(losses):
        means = np.reshape(losses[name], (len(losses[name]), -1, 20)).mean(2)
        left.semilogy(10 + 20 * np.arange(means.shape[1]), means.T, f"C{i}", linewidth=1)
        lines = right.plot(range(1, 41), np.transpose(answers[name]), f"C{i}", linewidth=1)
        lines[0].set_label(name)
    left.set(xlabel="training step", ylabel="loss, mean of 20 steps")
    right.set(xlabel="number of 1s read", ylabel="the network's count")
    right.legend(loc="upper left")

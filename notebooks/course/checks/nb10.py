"""The checks of notebook 10."""

from collections import Counter

import numpy as np
from course.checking import expect, expect_gradients, require, unpack

import npseq


def _attended():
    """s, a, and the weights and the context of the dot score."""
    s, a = (npseq.randn(shape).double().requires_grad_() for shape in [(4,), (6, 4)])
    alpha = (a @ s).softmax(0)
    return s, a, alpha, alpha @ a


def _arrays(*tensors):
    return [x.detach().numpy().copy() for x in tensors]


def exercise_1(attend_dot):
    s, a, true_alpha, true_c = _attended()
    c, alpha = unpack(attend_dot(*_arrays(s, a)), "c", "alpha")
    expect(alpha=(alpha, true_alpha), c=(c, true_c))


def exercise_2(attend_dot_backward):
    s, a, alpha, c = _attended()
    dc = npseq.randn(4).double()
    ds, da = unpack(attend_dot_backward(*_arrays(dc, s, a, alpha)), "ds", "da")
    if np.shape(da) == a.shape:
        true, summed = _arrays(*npseq.autograd.grad(dc @ c, a, retain_graph=True), alpha.outer(dc))
        require(
            not np.allclose(da, summed),
            "da has only the path through the weighted sum; a is used twice",
            "da 只有经过加权求和的那条路径，而 a 用了两次",
        )
        require(
            not np.allclose(da, true - summed),
            "da has only the path through the scores; a is used twice",
            "da 只有经过得分的那条路径，而 a 用了两次",
        )
    expect_gradients(dc @ c, s=(s, ds), a=(a, da))


def exercise_3(precision):
    reference = "the castle and the garden and the bridge"
    for attempt, n in [
        ("the red castle", 1),
        ("the the the the the", 1),
        ("the garden and the museum", 2),
        ("the garden the garden", 2),
        ("and the garden and the castle", 4),
    ]:
        ours, theirs = (
            Counter(zip(*[text.split()[i:] for i in range(n)])) for text in (attempt, reference)
        )
        answer = precision(attempt.split(), reference.split(), n)
        call = f'p{n}("{attempt}", "{reference}")'
        expect(**{call: (answer, (ours & theirs).total() / ours.total())})

"""The checks of notebook 1."""

from course.checking import expect, unpack
from course.checks.hints import refuse

import npseq
from npseq.nn import functional as F


def exercise_1(linear_backward):
    X, W, b = (npseq.randn(*shape).double().requires_grad_() for shape in [(4, 3), (2, 3), (2,)])
    dZ = npseq.randn(4, 2).double()
    F.linear(X, W, b).backward(dZ)
    answer = linear_backward(X.detach().numpy(), W.detach().numpy(), dZ.numpy())
    dX, dW, db = unpack(answer, "dX", "dW", "db")
    expect(dX=(dX, X.grad), dW=(dW, W.grad), db=(db, b.grad))


def exercise_2(swish_backward):
    x, dy = (2 * npseq.randn(2, 3)).double().requires_grad_(), npseq.randn(2, 3).double()
    s = x.sigmoid()
    (x * s).backward(dy)
    dx = swish_backward(x.detach().clone(), dy.clone())
    refuse(dx, x.grad / dy, "dx is only the slope, and leaves out dy", "dx 只是导数，没有乘上 dy")
    for term in s, x * s * (1 - s):
        refuse(
            dx, dy * term, "dx has one term, but y uses x twice", "dx 只有一项，而 y 两次用到了 x"
        )
    expect(dx=(dx, x.grad))


def exercise_3(first_loss):
    expect(
        1e-3, first_loss=(first_loss, F.cross_entropy(npseq.zeros(1, 10_000), npseq.tensor([0])))
    )

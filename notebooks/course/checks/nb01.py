"""The checks of notebook 1."""

from course.checking import expect, require, unpack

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
    def pair(dy):
        x = (2 * npseq.randn(*dy.shape)).double().requires_grad_()
        (x * x.sigmoid()).backward(dy)
        return swish_backward(x.detach(), dy), x.grad

    expect(dx=pair(npseq.ones(2, 3).double()))
    dx, true = pair(npseq.randn(2, 3).double())
    require(
        npseq.allclose(npseq.as_tensor(dx).double(), true, 1e-5, 1e-5),
        "dx is right when dy is 1, but not for another dy",
        "dy 全为 1 时 dx 是对的，换一个 dy 就不对了",
    )


def exercise_3(first_loss):
    expect(
        1e-3, first_loss=(first_loss, F.cross_entropy(npseq.zeros(1, 10_000), npseq.tensor([0])))
    )

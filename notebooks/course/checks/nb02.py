"""The checks of notebook 2."""

import numpy as np
from course.checking import expect, require, unpack

import npseq
from npseq import nn, study
from npseq.nn import functional as F


def exercise_1(relu_step):
    cell = nn.RNNCell(3, 8, nonlinearity="relu").double()
    x, a_prev = npseq.randn(3).double(), npseq.randn(8).double()
    w, a = study.get_weights(cell), cell(x, a_prev)
    expect(a=(relu_step(w["W_a"], w["b_a"], a_prev.numpy(), x.numpy()), a))


def exercise_2(input_gradient):
    layer, x = nn.RNN(3, 4).double(), npseq.randn(5, 3).double().requires_grad_()
    with study.trace(layer) as trace:
        layer(x)[0].backward(npseq.randn(5, 4).double())
    W_ax = study.get_weights(layer)["W_a"][:, 4:]
    expect(dx=(input_gradient(trace["da"][:, 0].copy(), trace["a"][:, 0].copy(), W_ax), x.grad))


def exercise_3(latch):
    W_a, b_a = unpack(latch(), "W_a", "b_a")
    require(
        np.shape(W_a) == (1, 3),
        f"W_a has shape {np.shape(W_a)}, and should have (1, 3)",
        f"W_a 的形状是 {np.shape(W_a)}，应当是 (1, 3)",
    )
    require(np.size(b_a) == 1, "b_a should hold one number", "b_a 应当只含一个数")
    layer, words = nn.RNN(2, 1).double(), np.arange(1, 1001)
    study.set_weights(layer, W_a=W_a, b_a=np.ravel(b_a))
    for harry in 4, 1, 500:
        x = F.one_hot(npseq.tensor(words != harry).long(), 2).double()
        a = layer(x)[0].detach().numpy().ravel()
        # An a that only dwindles towards 0 keeps its sign, but is no memory.
        right = np.where(words < harry, a < 0, a > 0) & ((words < 100) | (abs(a) > 1e-3))
        t = right.argmin()
        sign, zh = ("negative", "负") if t + 1 < harry else ("positive", "正")
        require(
            right[t],
            f'with "Harry" as word {harry}, a is {a[t]:.3g} at word {t + 1}, '
            f"and should be clearly {sign}",
            f"“Harry”是第 {harry} 个词时，第 {t + 1} 个词处的 a 是 {a[t]:.3g}，应当明显为{zh}",
        )

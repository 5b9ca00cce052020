"""The checks of notebook 2."""

import numpy as np
from course.checking import expect, require, unpack
from course.checks.hints import refuse

import npseq
from npseq import nn, study
from npseq.nn import functional as F


def exercise_1(relu_step):
    cell = nn.RNNCell(3, 8, nonlinearity="relu").double()
    x, a_prev = npseq.randn(3).double(), npseq.randn(8).double()
    w, a = study.get_weights(cell), cell(x, a_prev)
    W_a, b_a, a_prev, x = w["W_a"], w["b_a"], a_prev.numpy(), x.numpy()
    answer = relu_step(W_a.copy(), b_a.copy(), a_prev.copy(), x.copy())
    swapped, z = W_a @ np.concatenate([x, a_prev]) + b_a, W_a @ np.concatenate([a_prev, x]) + b_a
    refuse(
        answer,
        np.maximum(swapped, 0),
        "a has x and a_prev stacked in the wrong order",
        "a 不对：x 和 a_prev 的拼接顺序反了",
    )
    for slip in z, np.tanh(z):
        refuse(answer, slip, "a has not been through a ReLU", "a 没有经过 ReLU")
    expect(a=(answer, a))


def exercise_2(input_gradient):
    layer, x = nn.RNN(3, 4).double(), npseq.randn(5, 3).double().requires_grad_()
    with study.trace(layer) as trace:
        layer(x)[0].backward(npseq.randn(5, 4).double())
    W_ax = study.get_weights(layer)["W_a"][:, 4:]
    da, a = trace["da"][:, 0], trace["a"][:, 0]
    dx = input_gradient(da.copy(), a.copy(), W_ax.copy())
    refuse(dx, da @ W_ax, "dx has not come back through the tanh", "dx 漏掉了 tanh 这一环")
    refuse(
        dx,
        (da * (1 - np.tanh(a) ** 2)) @ W_ax,
        "dx has the slope in the wrong place: a is already tanh z",
        "dx 里的导数算错了：a 已经是 tanh z，不必再取一次 tanh",
    )
    expect(dx=(dx, x.grad))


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

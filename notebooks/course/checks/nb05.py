"""The checks of notebook 5."""

import numpy as np
from course.checking import expect, require, unpack
from course.checks.hints import refuse

import npseq
from npseq import nn, study


def exercise_1(steps_until):
    for factor, share, steps in (0.5, 0.01, 7), (0.9, 0.001, 66), (0.99, 0.5, 69), (0.5, 0.25, 3):
        name, k = f"steps_until({factor}, {share})", steps_until(factor, share)
        require(
            k is not None and np.ndim(k) == 0 and k == int(k),
            f"{name} is {k}, which is not a whole number",
            f"{name} 的结果是 {k}，不是整数",
        )
        expect(**{name: (k, steps)})


def exercise_2(clip):
    # First of one shape, so that an answer that adds the arrays is told it is wrong.
    alike, unlike = np.random.randn(2, 3), [np.random.randn(2, 3), np.random.randn(4)]
    for gradients, threshold in (alike, 0.5), (alike, 50), (0 * alike, 1), (unlike, 2):
        norm = np.linalg.norm(np.concatenate([g.ravel() for g in gradients]))
        scale = threshold / max(norm, threshold)
        answer = unpack(clip([g.copy() for g in gradients], threshold), "g[0]", "g[1]")
        case = f"(‖g‖ = {norm:.3g}, threshold = {threshold})"
        expect(**{f"g[{i}] {case}": (answer[i], scale * g) for i, g in enumerate(gradients)})


def exercise_3(relu_gradients):
    rnn = nn.RNN(3, 6, nonlinearity="relu").double()
    with study.trace(rnn) as trace:
        rnn(npseq.randn(5, 3).double())[0][-1].backward(npseq.randn(6).double())
    W_aa, a, da = study.get_weights(rnn)["W_a"][:, :6], trace["a"][:, 0], trace["da"][:, 0]
    answer = relu_gradients(W_aa.copy(), a.copy(), da[-1].copy())

    def back(matrix, slopes):
        das = [da[-1]]
        for slope in slopes:
            das.append(matrix @ (slope * das[-1]))
        return das[::-1]

    on = a[::-1] > 0
    refuse(
        answer,
        back(W_aa.T, [1] * 4),
        "da also passes through units that are off, where a is 0",
        "da 不对：a 为 0 的单元没有激活，梯度却通过了它们",
    )
    refuse(answer, back(W_aa, on[:-1]), "da lacks the transpose of W_aa", "da 不对：W_aa 没有转置")
    refuse(
        answer,
        back(W_aa.T, on[1:]),
        "da takes each slope from the wrong step",
        "da 不对：导数取错了时间步",
    )
    expect(1e-7, da=(answer, da))

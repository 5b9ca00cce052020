"""The checks of notebook 3."""

import numpy as np
from course.checking import expect
from course.checks.hints import refuse

import npseq
from npseq import nn, study


def exercise_1(loss_mask):
    for T_x, T_y, T in (2, 3, 7), (4, 1, 5), (1, 2, 9):
        m = [T_x <= t < T_x + T_y for t in range(T)]
        expect(**{f"loss_mask({T_x}, {T_y}, {T})": (loss_mask(T_x, T_y, T), np.array(m, float))})


def exercise_2(mean_backward):
    rnn, dmean = nn.RNN(2, 3).double(), npseq.randn(3).double()
    with study.trace(rnn) as trace:
        rnn(npseq.randn(5, 2).double())[0].mean(0).backward(dmean)
    W_aa = study.get_weights(rnn)["W_a"][:, :3]
    da = mean_backward(dmean.numpy().copy(), trace["a"][:, 0].copy(), W_aa)
    refuse(
        da,
        [dmean / 5] * 5,
        "da has each step's own share, but nothing from the next step",
        "da 只有每一步自己分到的那份，缺少下一步传回的梯度",
    )
    expect(da=(da, trace["da"][:, 0]))


def exercise_3(exactly_one):
    expect(0.004, exactly_one=(exactly_one, 4 / 9))

"""The checks of notebook 11."""

import numpy as np
from course.checking import expect, require

import npseq
from npseq import nn


def exercise_1(thinking):
    def weights(divisor):
        return (npseq.tensor([40.0, 24.0]) / divisor).softmax(0).numpy()

    if np.shape(thinking) == (2,):
        total = sum(thinking)
        require(
            abs(total - 1) < 0.011,
            f"the weights add up to {total:.3g}; after a softmax they add up to 1",
            f"两个权重之和是 {total:.3g}，而 softmax 的输出之和应为 1",
        )
        for slip, english, chinese in [
            (weights(1), "the scores were not scaled", "你忘了先缩放得分"),
            (weights(64), "the scores were divided by d_k itself", "缩放时不应除以 d_k 本身"),
            (np.array([5, 3]) / 8, "the scores did not go through exp", "你忘了对得分取指数"),
        ]:
            require(not np.allclose(thinking, slip, atol=0.006), english, chinese)
    expect(thinking=(thinking, weights(8)), tolerance=0.005)


def exercise_2(split_heads):
    for words, d, h in (5, 6, 3), (3, 8, 2):
        Q = np.random.randn(words, d)
        heads = split_heads(Q.copy(), h)
        require(
            not np.array_equal(heads, Q.reshape(h, words, -1)),
            "the shape is right, but a reshape alone reads Q row by row, and mixes up the words",
            "形状对了，但 reshape 只是按行依次读取 Q，把不同的词混在了一起",
        )
        require(
            not np.array_equal(heads, [Q[:, i::h] for i in range(h)]),
            "each head has every h-th column, and should have columns that are side by side",
            "每个头取到的列彼此相隔 h，应当取相邻的列",
        )
        expect(heads=(heads, np.hsplit(Q, h)))


def exercise_3(shift_matrix):
    for k, d in (1, 2), (3, 2), (3, 4), (5, 8):
        # The encodings of many positions leave only one R, which least squares finds.
        table = nn.PositionalEncoding(d)(npseq.zeros(2000, d).double()).numpy()
        true = np.linalg.lstsq(table[:-k], table[k:], rcond=None)[0].T
        expect(**{f"R (k = {k}, d = {d})": (shift_matrix(k, d), true)}, tolerance=1e-4)

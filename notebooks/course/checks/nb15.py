"""The checks of notebook 15."""

import numpy as np
from course.checking import expect

import npseq
from npseq.nn import functional as F


def exercise_1(induction_score):
    for ids in [[7, 3, 9, 7, 3, 5], [4, 8, 4, 6, 4, 8, 2], [5, 2, 2, 9, 5]]:
        alpha = np.tril(np.random.rand(len(ids), len(ids)))
        alpha /= alpha.sum(1, keepdims=True)
        sums = [
            sum(alpha[i, j + 1] for j in range(i) if ids[j] == token)
            for i, token in enumerate(ids)
            if token in ids[:i]
        ]
        expect(score=(induction_score(alpha, np.array(ids)), np.mean(sums)))


def exercise_2(head_share):
    for steps, width, heads, h in [(5, 6, 3, 1), (4, 8, 2, 0), (3, 12, 4, 3)]:
        z, W_O = npseq.randn(steps, width).double(), npseq.randn(width, width).double()
        true = F.linear(z * (npseq.arange(width) // (width // heads) == h), W_O)
        expect(share=(head_share(z.numpy(), W_O.numpy(), h, heads), true))


def exercise_3(mean_backward):
    for lengths, width in [([4, 2, 1], 5), ([3, 6], 2)]:
        h = npseq.randn(len(lengths), max(lengths), width).double().requires_grad_()
        ds = npseq.randn(len(lengths), width).double()
        npseq.stack([row[:n].mean(0) for row, n in zip(h, lengths)]).backward(ds)
        mask = (np.arange(max(lengths)) < np.array(lengths)[:, None]).astype(int)
        expect(dh=(mean_backward(ds.numpy(), mask), h.grad))

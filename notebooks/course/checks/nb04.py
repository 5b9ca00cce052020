"""The checks of notebook 4."""

import numpy as np
from course.checking import expect
from course.checks.hints import refuse

import npseq
from npseq import decoding
from npseq.text import UNK


def exercise_1(perplexity):
    for tokens in 4, 5000:
        factors = np.random.uniform(0.05, 0.6, tokens)
        true = np.exp(-np.log(factors).mean())
        expect(**{f"perplexity({tokens} factors)": (perplexity(factors), true)})


def exercise_2(distribution):
    logits = npseq.tensor([0.5, 1.5, 1.0, -1.0, 2.0, 1.999], dtype=npseq.float64)
    allowed = logits.masked_fill(npseq.arange(len(logits)) == UNK, -np.inf)
    for tau in 0.5, 2, 0.001:
        true = decoding.next_token_probabilities(allowed, tau)
        expect(**{f"distribution(logits, {tau})": (distribution(logits.numpy().copy(), tau), true)})


def exercise_3(softmax_backward):
    o, dp, tau = npseq.randn(3, 5).double().requires_grad_(), npseq.randn(3, 5).double(), 0.4
    p = (o / tau).softmax(1)
    p.backward(dp)
    p, dp = p.detach().numpy(), dp.numpy()
    do = softmax_backward(p.copy(), dp.copy(), tau)
    refuse(
        do,
        dp * p * (1 - p) / tau,
        "do uses only the Jacobian's diagonal",
        "do 只用到了雅可比矩阵的对角线",
    )
    refuse(
        do,
        p * (dp - (p * dp).sum()) / tau,
        "do has one inner product for all the rows, and each needs its own",
        "do 让所有行共用了一个内积，应当每行各算一个",
    )
    expect(do=(do, o.grad))

"""Losses.

A class loss is written for each sample alone. x has a row for each, `x[t]` picks each row's element
at its target class, and ℓ is a column. `samples.py` takes the mean L = Σ ℓ / N, so dℓ = dL / N.
"""

import numpy as np

from npseq.ops.kernels import log1p, max_along, minus_one_hot, sigmoid
from npseq.ops.operation import Array, Backward, Gradients, operation
from npseq.ops.samples import class_loss
from npseq.ops.softmax import exp_sum, log_softmax


@class_loss(cost=16)
def cross_entropy(x: Array, t: tuple[Array, Array]) -> tuple[Array, Backward]:
    """ℓ = −log p[t],  where  p = softmax(x)  and t is the target class.

        z = x − max x       e = exp(z)       S = Σ e       ℓ = log S − z[t]

    ∂ log S / ∂x = p  and  ∂z[t] / ∂x = one_hot(t),  so

        p = e / S           dx = dℓ · (p − one_hot(t))
    """
    z = x - max_along(x, 1)
    e = np.exp(z)
    S = exp_sum(e, 1)
    loss = np.log(S) - z[t]

    def backward(dloss: Array) -> Gradients:
        p = e / S
        dx = dloss * minus_one_hot(p, t)
        return (dx,)

    return loss, backward


@class_loss(cost=30)
def smoothed_cross_entropy(
    x: Array, t: tuple[Array, Array], w: Array, eps: float
) -> tuple[Array, Backward]:
    """Cross-entropy against a target q that spreads ε over the C classes, which have weights w.

    q = w · ((1 − ε) · one_hot(t) + ε / C)
    ℓ = −Σ q · log p,  where  log p = log_softmax(x),  so  dlog p = −dℓ · q.
    """
    q = np.full(x.shape, w * (eps / x.shape[1]))
    q[t] += w[t[1]] * (1 - eps)
    log_p, log_softmax_backward = log_softmax(x, 1)
    loss = -np.vecdot(q, log_p)[:, None]

    def backward(dloss: Array) -> Gradients:
        dlog_p = -dloss * q
        return log_softmax_backward(dlog_p)

    return loss, backward


@class_loss(cost=0)
def nll_loss(x: Array, t: tuple[Array, Array]) -> tuple[Array, Backward]:
    """ℓ = −x[t],  for log-probabilities x,  so  dx = −dℓ · one_hot(t)."""
    shape = x.shape

    def backward(dloss: Array) -> Gradients:
        dx = np.zeros(shape, dloss.dtype)
        dx[t] = -dloss
        return (dx,)

    return -x[t], backward


@operation(reads="p t", rows="p t", cost=35)
def binary_cross_entropy(p: Array, t: Array) -> tuple[Array, Backward]:
    """y = −t · log p − (1 − t) · log(1 − p),  with each log held above −100.

    dp = dy · (p − t) / (p (1 − p)),   dt = dy · (log(1 − p) − log p).

    As in PyTorch, the divisor is held above 10⁻¹², so that p = 0 or 1 has a finite gradient.
    """
    log_p, log_not_p = np.maximum(np.log(p), -100), np.maximum(log1p(-p), -100)

    def backward(dy: Array) -> Gradients:
        return dy * (p - t) / np.maximum(p * (1 - p), 1e-12), lambda: dy * (log_not_p - log_p)

    return -t * log_p - (1 - t) * log_not_p, backward


@operation(reads="x t w", rows="x t w", cost=35)
def binary_cross_entropy_with_logits(x: Array, t: Array, w: Array) -> tuple[Array, Backward]:
    """y = −w · t · log σ(x) − (1 − t) · log σ(−x),  where w weighs the positive examples.

    −log σ(∓x) = max(±x, 0) + log(1 + exp(−|x|)),  which cannot overflow.
    As (log σ)′ = 1 − σ:   dx = dy · ((1 − t) · σ(x) − w · t · (1 − σ(x))).
    y is linear in t:        dt = dy · (−w · log σ(x) + log σ(−x)).
    """
    size = np.abs(x).clip(0, np.finfo(x.dtype).max)  # so that a sure, right logit is not 0 · ∞
    tail = log1p(np.exp(-size))
    if_true, if_false = (x < 0) * size + tail, (x > 0) * size + tail

    def backward(dy: Array) -> Gradients:
        s = sigmoid(x)
        return dy * ((1 - t) * s - w * t * (1 - s)), lambda: dy * (w * if_true - if_false)

    return w * t * if_true + (1 - t) * if_false, backward

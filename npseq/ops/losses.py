"""Losses. The class losses take one row for each sample, and reduce inside the one operation."""

from typing import Any

import numpy as np

from npseq.ops.kernels import log1p, max_along, sigmoid_, with_zero_rows
from npseq.ops.operation import Array, Backward, Gradients, Scatter, operation
from npseq.ops.softmax import exp_sum


class _Samples:
    """The rows that a class loss counts, with their targets t and weights w[t] (or None)."""

    def __init__(
        self, x: Array, target: Array, weight: Array | None, rows: Array | None, reduction: str
    ) -> None:
        self.size, self.reduction = len(x), reduction
        self.rows = np.arange(len(x)) if rows is None else rows
        self.t = target if rows is None else target[rows]
        self.w = None if weight is None else weight[self.t]
        count = len(self.t) if self.w is None else float(self.w.sum())
        # When nothing counts, the mean is 0 and not 0/0: a batch of padding teaches nothing.
        self.divisor = (count or 1) if reduction == "mean" else 1

    def weighted(self, values: Any) -> Any:
        return values if self.w is None else self.w * values

    def reduce(self, losses: Array) -> Array:
        if self.reduction != "none":
            return np.add.reduce(losses) / self.divisor
        y = np.zeros(self.size, losses.dtype)
        y[self.rows] = losses
        return y

    def spread(self, dy: Array) -> Any:
        """The backward of `reduce`: the gradient of each counted row's loss, or one for all."""
        return dy[self.rows] if self.reduction == "none" else dy.item() / self.divisor


@operation(reads="target weight")
def nll_loss(
    x: Array, target: Array, weight: Array | None, rows: Array | None, reduction: str
) -> tuple[Array, Backward]:
    """ℓ = −w[t] · x[t]  for each of `rows` (None for all),  so  dx[t] = −w[t] · dℓ."""
    samples = _Samples(x, target, weight, rows, reduction)
    picked = samples.rows, samples.t

    def backward(dy: Array) -> Gradients:
        dx = np.full(len(samples.t), -samples.weighted(samples.spread(dy)), dy.dtype)
        return (Scatter(picked, dx),)

    return samples.reduce(-samples.weighted(x[picked])), backward


@operation(reads="target weight")
def cross_entropy(
    x: Array, target: Array, weight: Array | None, rows: Array | None, reduction: str, eps: float
) -> tuple[Array, Backward]:
    """ℓ = −Σ q · log p,  where  p = softmax(x),  for each of `rows` (None for all).

    q is the one-hot target, smoothed by ε over the C classes and weighted:
    q = w · ((1 − ε) · one_hot(t) + ε/C).  Since  ∂ log pᵢ / ∂xⱼ = δᵢⱼ − pⱼ,

        dx = dℓ · (p · Σ q − q),   which is plainly  dℓ · (p − one_hot(t)).
    """
    samples, shape = _Samples(x, target, weight, rows, reduction), x.shape
    if rows is None:
        z, picked = x - max_along(x, 1), (samples.rows, samples.t)
    else:
        z, picked = x.take(rows, 0), (np.arange(len(rows)), samples.t)
        z -= max_along(z, 1)
    z_target = z[picked]
    if eps:  # the part of q that is spread over all the classes
        q_even = (np.ones(shape[1], x.dtype) if weight is None else weight) * (eps / shape[1])
        z_even = z @ q_even
    e = np.exp(z, z)
    e_sum = exp_sum(e, 1)[:, 0]
    log_sum = np.log(e_sum)  # log p = z − log_sum
    losses = samples.weighted(log_sum - z_target)
    if eps:
        losses = (1 - eps) * losses + (q_even.sum() * log_sum - z_even)

    def backward(dy: Array) -> Gradients:
        dl = samples.spread(dy)
        on_target = on_all = samples.weighted(dl * (1 - eps))  # dℓ · q[t], and dℓ · Σ q
        if eps:
            on_all = on_target + dl * q_even.sum()
        dx = e * (on_all / e_sum)[:, None]
        dx[picked] -= on_target
        if eps:
            dx -= np.asarray(dl, dx.dtype)[..., None] * q_even
        return (dx if rows is None else with_zero_rows(rows, shape[0], dx),)

    return samples.reduce(losses), backward


@operation(reads="p t")
def binary_cross_entropy(p: Array, t: Array) -> tuple[Array, Backward]:
    """y = −t · log p − (1 − t) · log(1 − p),  with each log held above −100.

    dp = dy · (p − t) / (p (1 − p)),   dt = dy · (log(1 − p) − log p).
    """
    log_p, log_not_p = np.maximum(np.log(p), -100), np.maximum(log1p(-p), -100)

    def backward(dy: Array) -> Gradients:
        return dy * (p - t) / np.maximum(p * (1 - p), 1e-12), lambda: dy * (log_not_p - log_p)

    return -t * log_p - (1 - t) * log_not_p, backward


@operation(reads="x t w")
def binary_cross_entropy_with_logits(x: Array, t: Array, w: Array) -> tuple[Array, Backward]:
    """y = −w · t · log σ(x) − (1 − t) · log σ(−x),  where w weighs the positive examples.

    −log σ(∓x) = max(±x, 0) + log(1 + exp(−|x|)),  which cannot overflow.
    As (log σ)′ = 1 − σ:   dx = dy · ((1 − t) · σ(x) − w · t · (1 − σ(x))).
    """
    size = np.abs(x).clip(0, np.finfo(x.dtype).max)  # so that a sure, right logit is not 0 · ∞
    tail = log1p(np.exp(-size))
    if_true, if_false = (x < 0) * size + tail, (x > 0) * size + tail

    def backward(dy: Array) -> Gradients:
        s = sigmoid_(np.array(x))
        return dy * ((1 - t) * s - w * t * (1 - s)), lambda: dy * (w * if_true - if_false)

    return w * t * if_true + (1 - t) * if_false, backward

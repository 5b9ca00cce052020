"""Normalisation: of each token over its features, or of each channel over the batch."""

import numpy as np

from npseq.ops.kernels import centred, mean_over, sum_over
from npseq.ops.operation import Array, Backward, Gradients, Rows, operation


def mean(x: Array) -> Array:
    """Over each token's features."""
    return mean_over(x, (-1,))


def root_mean_square(x: Array, eps: float) -> Array:
    """√(mean(x²) + ε)"""
    r = np.sqrt(mean(x**2) + eps)
    if not eps or not np.vdot(r, r) < np.inf:  # the squares may have left the dtype's range
        r = np.hypot.reduce(x / x.shape[-1] ** 0.5, -1, keepdims=True, initial=eps**0.5)
    return r


@operation(reads={"x": "gamma"}, rows="x", whole=1, cost=11)
def layer_norm(x: Array, gamma: Array, beta: Array, eps: float) -> tuple[Array, Backward]:
    """For each token, over its features:

        x_c = x − mean(x)       σ = √(mean(x_c²) + ε)       x̂ = x_c / σ       y = γ · x̂ + β

    Backward. x reaches x̂ directly, through its mean and through σ, which gives three terms:

        dx̂ = dy · γ
        dx = (dx̂ − mean(dx̂) − x̂ · mean(dx̂ · x̂)) / σ
        dγ = dy · x̂      dβ = dy,     which the engine sums over the tokens.
    """
    x_c = centred(x, (-1,))
    sigma = root_mean_square(x_c, eps)
    x_hat = x_c / sigma
    y = gamma * x_hat + beta

    def backward(dy: Array) -> Gradients:
        dx_hat = dy * gamma
        dx = (dx_hat - mean(dx_hat) - x_hat * mean(dx_hat * x_hat)) / sigma
        dgamma = lambda: dy * x_hat
        dbeta = dy
        return dx, dgamma, dbeta

    return y, backward


@operation(reads={"x": "gamma"}, rows="x", whole=1, cost=8)
def rms_norm(x: Array, gamma: Array, eps: float) -> tuple[Array, Backward]:
    """For each token, over its features:

        r = √(mean(x²) + ε)       x̂ = x / r       y = γ · x̂

    Backward. x reaches x̂ directly and through r, where  ∂r/∂x = x̂ / n  for n features:

        dx̂ = dy · γ
        dx = (dx̂ − x̂ · mean(dx̂ · x̂)) / r
        dγ = dy · x̂,     which the engine sums over the tokens.
    """
    r = root_mean_square(x, eps)
    x_hat = x / r
    y = gamma * x_hat

    def backward(dy: Array) -> Gradients:
        dx_hat = dy * gamma
        dx = (dx_hat - x_hat * mean(dx_hat * x_hat)) / r
        return dx, lambda: dy * x_hat

    return y, backward


def channel_sum(x: Array) -> Array:
    """Over the positions of (batch, channels, ...), and then over the batch."""
    return sum_over(sum_over(x, (*range(2, x.ndim),)) if x.ndim > 2 else x, (0,))


def _channels(x: Array, *others: object) -> Rows | None:
    """Here the channels are what is independent, so the blocks are cut between them."""
    axis, blocks = 1 - x.ndim, min(x.shape[1], x.size // 2**17)
    axes = [axis if isinstance(a, np.ndarray) else None for a in (x, *others)]
    return Rows(axes, [axis] * 3, blocks) if blocks > 1 else None


@operation(reads={"x": "gamma"}, rows=_channels)
def batch_norm(
    x: Array, gamma: Array, beta: Array, eps: float
) -> tuple[tuple[Array, Array, Array], Backward]:
    """For each channel of (batch, channels, ...), over all its values in the batch:

        μ = mean(x)       x_c = x − μ       v = mean(x_c²)       σ = √(v + ε)
        x̂ = x_c / σ       y = γ · x̂ + β

    μ and v are given too, for the running averages, which take no gradient.

    Backward. x reaches x̂ directly, through μ and through σ, which gives three terms. γ is one
    number for the whole channel, so it comes out of the means:

        dx = (dy − mean(dy) − x̂ · mean(dy · x̂)) · γ / σ
        dγ = Σ dy · x̂      dβ = Σ dy
    """
    n = x.size // x.shape[1]
    mu = channel_sum(x) / n
    x_c = x - mu
    x_c -= channel_sum(x_c) / n  # what rounding left of μ, which could outweigh the spread
    v = channel_sum(x_c**2) / n
    sigma = np.sqrt(v + eps)
    x_hat = x_c / sigma
    y = gamma * x_hat + beta

    def backward(dy: Array, *_: None) -> Gradients:
        dgamma, dbeta = channel_sum(dy * x_hat), channel_sum(dy)
        dx = (dy - dbeta / n - x_hat * (dgamma / n)) * (gamma / sigma)
        return dx, dgamma, dbeta

    return (y, mu, v), backward

"""Layer normalisation."""

import math

import numpy as np

from npseq.ops.kernels import averager, sum_rows
from npseq.ops.operation import Array, Backward, Gradients, Shape, operation


@operation(reads={"x": "gamma"})
def layer_norm(
    x: Array, gamma: Array | None, beta: Array | None, features: Shape, eps: float
) -> tuple[Array, Backward]:
    """y = γ · x̂ + β,  where  x̂ = (x − μ) / σ  and  σ = √(mean (x − μ)² + ε),  for each token.

    dγ = Σ dy · x̂  and  dβ = Σ dy  over the tokens, and  dx̂ = dy · γ.
    x reaches x̂ directly, through μ and through σ, which gives the three terms of

        dx = (dx̂ − mean(dx̂) − x̂ · mean(dx̂ · x̂)) / σ.
    """
    shape, n = x.shape, math.prod(features)
    rows = x.reshape(-1, n) if n else x.reshape(0, 0)
    mean = averager(n, x.dtype)  # rows @ mean is each row's mean
    x_hat = rows - rows[:, :1]  # a large common offset goes exactly, before it can round the mean
    x_hat -= x_hat.dot(mean)
    sigma = np.sqrt((x_hat * x_hat).dot(mean) + eps)
    x_hat /= sigma
    scale = np.ones(n, x.dtype) if gamma is None else gamma.ravel()
    y = x_hat * scale
    if beta is not None:
        y += beta.ravel()

    def backward(dy: Array) -> Gradients:
        dy = dy.reshape(x_hat.shape)
        dy_x_hat, scaled_mean = dy * x_hat, scale[:, None] * mean
        dx = dy * scale
        dx -= dy.dot(scaled_mean)
        dx -= x_hat * dy_x_hat.dot(scaled_mean)
        dx /= sigma
        return (
            dx.reshape(shape),
            lambda: sum_rows(dy_x_hat).reshape(features),
            lambda: sum_rows(dy).reshape(features),
        )

    return y.reshape(shape), backward

"""Layer normalisation."""

import math

import numpy as np

from npseq.ops.kernels import sum_along, sum_rows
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
    rows = x.reshape(math.prod(shape[: x.ndim - len(features)]), n)
    x_hat = rows - rows[:, :1]  # a large common offset goes exactly, before it can round the mean
    x_hat -= sum_along(x_hat, -1) / n
    inverse_sigma = 1 / np.sqrt(np.vecdot(x_hat, x_hat)[:, None] / n + eps)
    x_hat *= inverse_sigma
    scale = np.ones(n, x.dtype) if gamma is None else gamma.reshape(n)
    y = x_hat * scale
    if beta is not None:
        y += beta.reshape(n)

    def backward(dy: Array) -> Gradients:
        dy = dy.reshape(x_hat.shape)
        dy_x_hat = dy * x_hat
        dx = dy * scale
        dx -= (dy @ scale / n)[:, None]
        dx -= x_hat * (dy_x_hat @ scale / n)[:, None]
        dx *= inverse_sigma
        return (
            dx.reshape(shape),
            lambda: sum_rows(dy_x_hat).reshape(features),
            lambda: sum_rows(dy).reshape(features),
        )

    return y.reshape(shape), backward

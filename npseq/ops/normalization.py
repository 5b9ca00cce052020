"""Layer normalisation."""

import numpy as np

from npseq.ops.kernels import centred, mean_over
from npseq.ops.operation import Array, Backward, Gradients, operation


def mean(x: Array) -> Array:
    """Over each token's features."""
    return mean_over(x, (-1,))


@operation(reads={"x": "gamma"}, rows="x", whole=1, cost=14)
def layer_norm(x: Array, gamma: Array, beta: Array, eps: float) -> tuple[Array, Backward]:
    """For each token, over its features:

        x_c = x − mean(x)       σ = √(mean(x_c²) + ε)       x̂ = x_c / σ       y = γ · x̂ + β

    Backward. x reaches x̂ directly, through its mean and through σ, which gives three terms:

        dx̂ = dy · γ
        dx = (dx̂ − mean(dx̂) − x̂ · mean(dx̂ · x̂)) / σ
        dγ = dy · x̂      dβ = dy,     which the engine sums over the tokens.
    """
    x_c = centred(x, (-1,))
    sigma = np.sqrt(mean(x_c**2) + eps)
    if not eps or np.inf in sigma:  # the squares have left the dtype's range, or may have
        sigma = np.hypot.reduce(x_c / x.shape[-1] ** 0.5, -1, keepdims=True, initial=eps**0.5)
    x_hat = x_c / sigma
    y = gamma * x_hat + beta

    def backward(dy: Array) -> Gradients:
        dx_hat = dy * gamma
        dx = (dx_hat - mean(dx_hat) - x_hat * mean(dx_hat * x_hat)) / sigma
        return dx, lambda: dy * x_hat, dy

    return y, backward

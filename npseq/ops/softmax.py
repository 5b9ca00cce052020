"""Softmax and its logarithms.

Each first subtracts the largest x, which leaves the result as it is and keeps exp from
overflowing. A row that is all −∞ (wholly masked) has no probability anywhere, and not NaN.
"""

import numpy as np

from npseq.ops.kernels import ONE, max_along, sum_along
from npseq.ops.operation import Array, Backward, Gradients, operation


def exp_sum(e: Array, axis: int) -> Array:
    """Σ e for e = exp(x − max x). The largest term is 1, so only a masked row sums to less."""
    return np.maximum(sum_along(e, axis), ONE)


@operation(reads="y")
def softmax(x: Array, axis: int) -> tuple[Array, Backward]:
    """y = exp(x) / Σ exp(x)

    ∂yᵢ/∂xⱼ = yᵢ (δᵢⱼ − yⱼ),  so  dx = y · dy − y · Σ y · dy.
    """
    y = x - max_along(x, axis)
    np.exp(y, y)
    y /= exp_sum(y, axis)

    def backward(dy: Array) -> Gradients:
        dx = y * dy
        dx -= y * sum_along(dx, axis)
        return (dx,)

    return y, backward


@operation(reads="y")
def log_softmax(x: Array, axis: int) -> tuple[Array, Backward]:
    """y = x − log Σ exp(x)

    ∂yᵢ/∂xⱼ = δᵢⱼ − exp(yⱼ),  so  dx = dy − exp(y) · Σ dy.
    """
    y = x - max_along(x, axis)
    y -= np.log(exp_sum(np.exp(y), axis))

    def backward(dy: Array) -> Gradients:
        dx = np.exp(y)
        dx *= -sum_along(dy, axis)
        dx += dy
        return (dx,)

    return y, backward


@operation()
def logsumexp(x: Array, axis: int) -> tuple[Array, Backward]:
    """y = log Σ exp(x), with the axis kept.

    ∂y/∂x = exp(x) / Σ exp(x),  so  dx = dy · softmax(x).
    """
    top = max_along(x, axis)
    top[top == np.inf] = 0  # ∞ − ∞ would be NaN
    e = np.exp(x - top)

    def backward(dy: Array) -> Gradients:
        return (e * (dy / exp_sum(e, axis)),)

    return top + np.log(sum_along(e, axis)), backward

"""Softmax and its logarithms.

Each first subtracts the largest x, which leaves the result as it is and keeps exp from
overflowing. A row that is all −∞ (wholly masked) has no probability anywhere, and not NaN.
"""

import numpy as np

from npseq.ops.kernels import ONE, max_along, sum_over
from npseq.ops.operation import Array, Backward, Gradients, operation


def exp_sum(e: Array, axis: int) -> Array:
    """Σ e for e = exp(x − max x). The largest term is 1, so only a masked row sums to less."""
    return np.maximum(sum_over(e, (axis,)), ONE)


@operation(reads="y", rows="x", whole="axis", cost=18)
def softmax(x: Array, axis: int) -> tuple[Array, Backward]:
    """y = e / Σ e,  where  e = exp(x − max x).

    ∂yᵢ/∂xⱼ = yᵢ (δᵢⱼ − yⱼ),  so  dx = y · (dy − Σ y · dy).
    """
    e = np.exp(x - max_along(x, axis))
    y = e / exp_sum(e, axis)

    def backward(dy: Array) -> Gradients:
        dx = y * (dy - sum_over(y * dy, (axis,)))
        return (dx,)

    return y, backward


@operation(reads="y", rows="x", whole="axis", cost=18)
def log_softmax(x: Array, axis: int) -> tuple[Array, Backward]:
    """y = z − log Σ exp(z),  where  z = x − max x.

    ∂yᵢ/∂xⱼ = δᵢⱼ − exp(yⱼ),  so  dx = dy − exp(y) · Σ dy.
    """
    z = x - max_along(x, axis)
    y = z - np.log(exp_sum(np.exp(z), axis))

    def backward(dy: Array) -> Gradients:
        dx = dy - np.exp(y) * sum_over(dy, (axis,))
        return (dx,)

    return y, backward


@operation(rows="x", whole="axis", cost=16)
def logsumexp(x: Array, axis: int) -> tuple[Array, Backward]:
    """y = m + log Σ e,  where  m = max x  and  e = exp(x − m),  with the axis kept.

    ∂y/∂x = e / Σ e = softmax(x),  so  dx = dy · e / Σ e.
    """
    m = max_along(x, axis)
    m[m == np.inf] = 0  # ∞ − ∞ would be NaN
    e = np.exp(x - m)

    def backward(dy: Array) -> Gradients:
        dx = dy * e / exp_sum(e, axis)
        return (dx,)

    return m + np.log(sum_over(e, (axis,))), backward

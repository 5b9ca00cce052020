"""Running products and running log-sums along an axis. (`cumsum` is with the sums.)"""

import numpy as np

from npseq.ops.kernels import keep
from npseq.ops.operation import Array, Backward, Gradients, operation


def _from_the_end(ufunc: np.ufunc, x: Array, axis: int) -> Array:
    """At each j, the ufunc over all i ≥ j."""
    return np.flip(ufunc.accumulate(np.flip(x, axis), axis), axis)


@operation(reads="x", rows="x", whole="axis", cost=30)
def cumprod(x: Array, axis: int) -> tuple[Array, Backward]:
    """yᵢ = Π_{j ≤ i} xⱼ,  so  dxⱼ = Σ_{i ≥ j} dyᵢ · yᵢ / xⱼ.

    That cannot be divided out at a zero. At the first one, yᵢ / xⱼ is the product ỹᵢ with a 1 in
    its place. At any later one it still holds the first, and so is 0.
    """
    wide = np.float64 if x.dtype.kind == "f" else x.dtype  # a long float32 product would drift
    y = np.cumprod(x, axis, wide)

    def backward(dy: Array) -> Gradients:
        is_zero = x == 0
        dx = keep(~is_zero, _from_the_end(np.add, dy * y, axis) / x)
        if is_zero.any():
            is_first = is_zero & (is_zero.cumsum(axis) == 1)
            y_tilde = np.cumprod(x + is_first, axis, wide)
            dx += keep(is_first, _from_the_end(np.add, dy * y_tilde, axis))
        return (dx,)

    return y.astype(x.dtype), backward


@operation(reads="x", rows="x", whole="axis", cost=150)
def logcumsumexp(x: Array, axis: int) -> tuple[Array, Backward]:
    """yᵢ = log Σ_{j ≤ i} exp(xⱼ),  so  dxⱼ = Σ_{i ≥ j} dyᵢ · exp(xⱼ − yᵢ).

    exp(−yᵢ) could overflow, so that sum is taken in logarithms too, which needs positive terms:

        S(d)ⱼ = exp(xⱼ + log Σ_{i ≥ j} exp(log dᵢ − yᵢ))
        dx = S(max(dy, 0)) − S(max(−dy, 0)),    and 0 where x is −∞.
    """
    y = np.logaddexp.accumulate(x, axis, np.float64)

    def S(d: Array) -> Array:
        return np.exp(x + _from_the_end(np.logaddexp, np.log(d, dtype=y.dtype) - y, axis))

    def backward(dy: Array) -> Gradients:
        dx = S(np.maximum(dy, 0)) - S(np.maximum(-dy, 0))
        return (keep(x != -np.inf, dx),)

    return y.astype(x.dtype), backward

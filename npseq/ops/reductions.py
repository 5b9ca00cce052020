"""Sums and statistics over axes."""

import math

import numpy as np

from npseq.ops.kernels import keep, sum_over
from npseq.ops.operation import Array, Backward, Gradients, Shape, operation


def _count(shape: Shape, axes: Shape) -> int:
    return math.prod(shape[axis] for axis in axes)


def _kept(y: Array, shape: Shape, axes: Shape) -> Array:
    """A result with its reduced axes back at length 1, so that it broadcasts against x."""
    return y.reshape([1 if axis in axes else n for axis, n in enumerate(shape)])


@operation(saves=False)
def sum(x: Array, axes: Shape, keepdims: bool) -> tuple[Array, Backward]:
    """y = Σ x,  so every term gets  dx = dy."""
    shape = x.shape

    def backward(dy: Array) -> Gradients:
        return (np.full(shape, _kept(dy, shape, axes)),)

    return sum_over(x, axes, keepdims), backward


@operation(saves=False)
def mean(x: Array, axes: Shape, keepdims: bool) -> tuple[Array, Backward]:
    """y = Σ x / n,  so every term gets  dx = dy / n."""
    shape, n = x.shape, _count(x.shape, axes)

    def backward(dy: Array) -> Gradients:
        return (np.full(shape, _kept(dy, shape, axes) / n),)

    return sum_over(x, axes, keepdims) / n, backward


@operation()
def var(
    x: Array, axes: Shape, keepdims: bool, correction: float, root: bool
) -> tuple[Array, Backward]:
    """v = Σ (x − μ)² / (n − correction);  y = v, or with `root` the deviation √v.

    The path through μ adds nothing, as Σ (x − μ) = 0:  dx = dv · 2(x − μ) / (n − correction).
    With the root, dv = dy / 2√v, which is taken as 0 where all x are equal.
    """
    n = _count(x.shape, axes)
    freedom = n - correction if n > correction else 0
    centred = x - sum_over(x, axes) / n
    centred -= (
        sum_over(centred, axes) / n
    )  # what rounding left of μ, which could outweigh the spread
    v = sum_over(centred * centred, axes, keepdims) / freedom

    def backward(dy: Array) -> Gradients:
        dv = keep(v != 0, dy / (2 * np.sqrt(v))) if root else dy
        return (_kept(2 * dv / freedom, centred.shape, axes) * centred,)

    return np.sqrt(v) if root else v, backward


@operation(reads="x y")
def max(x: Array, axes: Shape, keepdims: bool, largest: bool) -> tuple[Array, Backward]:
    """y = max x, or min x. The elements that equal y share dy evenly."""
    y = x.max(axes, keepdims=keepdims) if largest else x.min(axes, keepdims=keepdims)

    def backward(dy: Array) -> Gradients:
        chosen = (x == _kept(y, x.shape, axes)) | np.isnan(x)
        share = _kept(dy, x.shape, axes) / chosen.sum(axes, dy.dtype, keepdims=True)
        return (np.where(chosen, share, 0),)

    return y, backward


@operation(reads="x y")
def norm(x: Array, axes: Shape, keepdims: bool, p: float) -> tuple[Array, Backward]:
    """y = (Σ |x|ᵖ)^(1/p),  so  dx = dy · sign x · (|x| / y)ᵖ⁻¹,  taken as 0 where x is 0."""
    y = sum_over(np.abs(x) ** p, axes, keepdims) ** (1 / p)

    def backward(dy: Array) -> Gradients:
        slope = np.sign(x) * (np.abs(x) / _kept(y, x.shape, axes)) ** (p - 1)
        return (keep(x != 0, _kept(dy, x.shape, axes) * slope),)

    return y, backward


@operation(saves=False)
def cumsum(x: Array, axis: int) -> tuple[Array, Backward]:
    """yᵢ = Σ_{j ≤ i} xⱼ,  so  dxⱼ = Σ_{i ≥ j} dyᵢ:  the same sum, from the other end."""

    def backward(dy: Array) -> Gradients:
        return (np.flip(np.cumsum(np.flip(dy, axis), axis), axis),)

    wide = np.float64 if x.dtype.kind == "f" else x.dtype  # a long float32 sum would drift
    return np.cumsum(x, axis, wide).astype(x.dtype, copy=False), backward

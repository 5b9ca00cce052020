"""Sums and statistics over axes."""

import math

import numpy as np

from npseq.ops.kernels import centred, keep, magnitude, sum_over
from npseq.ops.operation import Array, Backward, Gradients, Shape, operation


def _count(shape: Shape, axes: Shape) -> int:
    return math.prod(shape[axis] for axis in axes)


def _kept(y: Array, shape: Shape, axes: Shape) -> Array:
    """A result with its reduced axes back at length 1, so that it broadcasts against x."""
    return y.reshape([1 if axis in axes else n for axis, n in enumerate(shape)])


@operation(saves=False, rows="x", whole="axes")
def sum(x: Array, axes: Shape, keepdims: bool) -> tuple[Array, Backward]:
    """y = Σ x,  so every term gets  dx = dy."""
    shape = x.shape

    def backward(dy: Array) -> Gradients:
        return (np.full(shape, _kept(dy, shape, axes)),)

    return sum_over(x, axes, keepdims), backward


@operation(saves=False, rows="x", whole="axes")
def mean(x: Array, axes: Shape, keepdims: bool) -> tuple[Array, Backward]:
    """y = Σ x / n,  so every term gets  dx = dy / n."""
    shape, n = x.shape, _count(x.shape, axes)

    def backward(dy: Array) -> Gradients:
        return (np.full(shape, _kept(dy, shape, axes) / n),)

    return sum_over(x, axes, keepdims) / n, backward


@operation(rows="x", whole="axes", cost=10)
def var(
    x: Array, axes: Shape, keepdims: bool, correction: float, root: bool
) -> tuple[Array, Backward]:
    """v = Σ (x − μ)² / (n − correction);  y = v, or with `root` the deviation √v.

    The path through μ adds nothing, as Σ (x − μ) = 0:  dx = dv · 2(x − μ) / (n − correction).
    With the root, dv = dy / 2√v, which is taken as 0 where all x are equal.
    """
    n = _count(x.shape, axes)
    freedom = n - correction if n > correction else 0
    unit = magnitude(x, axes)  # x is counted in this, so that its squares stay in range
    x_c = centred(x / unit, axes)
    v = sum_over(x_c**2, axes) / freedom
    y = np.sqrt(v) * unit if root else v * unit * unit

    def backward(dy: Array) -> Gradients:
        dy = dy.reshape(v.shape)
        dv = keep(v != 0, dy / (2 * np.sqrt(v))) if root else dy * unit
        return (dv * 2 / freedom * x_c,)

    return y if keepdims else y.squeeze(axes), backward


@operation(reads="x y", rows="x", whole="axes", cost=2)
def max(x: Array, axes: Shape, keepdims: bool, largest: bool) -> tuple[Array, Backward]:
    """y = max x, or min x. The elements that equal y share dy evenly."""
    y = x.max(axes, keepdims=keepdims) if largest else x.min(axes, keepdims=keepdims)

    def backward(dy: Array) -> Gradients:
        chosen = (x == _kept(y, x.shape, axes)) | np.isnan(x)
        share = _kept(dy, x.shape, axes) / chosen.sum(axes, dy.dtype, keepdims=True)
        return (np.where(chosen, share, 0),)

    return y, backward


@operation(reads="x y", rows="x", whole="axes", cost=8)
def norm(x: Array, axes: Shape, keepdims: bool, p: float) -> tuple[Array, Backward]:
    """y = (Σ |x|ᵖ)^(1/p),  so  dx = dy · sign x · (|x| / y)ᵖ⁻¹,  taken as 0 where x is 0."""
    unit = magnitude(x, axes)  # x is counted in this, so that its powers stay in range
    if p > 16:  # so high a power needs the largest |x| to count as exactly 1
        unit = unit * np.abs(x / unit).max(axes, keepdims=True, initial=1).clip(1, 2)
    y = sum_over(np.abs(x / unit) ** p, axes) ** (1 / p) * unit

    def backward(dy: Array) -> Gradients:
        slope = np.sign(x) * (np.abs(x) / y) ** (p - 1)
        return (keep(x != 0, _kept(dy, x.shape, axes) * slope),)

    return y if keepdims else y.squeeze(axes), backward


@operation(saves=False, rows="x", whole="axis", cost=20)
def cumsum(x: Array, axis: int) -> tuple[Array, Backward]:
    """yᵢ = Σ_{j ≤ i} xⱼ,  so  dxⱼ = Σ_{i ≥ j} dyᵢ:  the same sum, from the other end."""

    def backward(dy: Array) -> Gradients:
        return (np.flip(np.cumsum(np.flip(dy, axis), axis), axis),)

    wide = np.float64 if x.dtype.kind == "f" else x.dtype  # a long float32 sum would drift
    return np.cumsum(x, axis, wide).astype(x.dtype, copy=False), backward

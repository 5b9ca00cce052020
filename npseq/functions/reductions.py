"""Sums and statistics over axes."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Unpack

import numpy as np

from npseq.autograd.graph import wrap
from npseq.autograd.record import apply
from npseq.dtypes import DType
from npseq.errors import InputError
from npseq.functions.arguments import (
    Along,
    Dims,
    Over,
    array_of,
    axes_of,
    axis_of,
    cast_to,
    float_array_of,
    over,
    public,
)
from npseq.functions.arithmetic import abs
from npseq.functions.creation import kind_or
from npseq.ops import reductions, shapes
from npseq.ops.operation import Operation, Shape

if TYPE_CHECKING:
    from npseq.tensors import Tensor

_STD, _LARGEST = reductions.var.named("std"), reductions.max.named("norm")
_AMAX, _AMIN = map(reductions.max.named, ("amax", "amin"))


def summable(name: str, x: Tensor, dtype: DType) -> Tensor:
    """x in the type asked for. Integers and booleans are summed as int64."""
    return cast_to(x, kind_or(dtype, None if array_of(name, x).dtype.kind == "f" else np.int64))


def sum(
    input: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: DType = None,
    **also: Unpack[Over],
) -> Tensor:
    """The sum over `dim`, or over everything."""
    dim, keepdim = over("sum", dim, keepdim, also)
    x = summable("sum", input, dtype)
    y = apply(reductions.sum, x, axes_of("sum", dim, x._array.ndim), keepdim)
    return cast_to(y, x._array.dtype)


def mean(
    input: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: DType = None,
    **also: Unpack[Over],
) -> Tensor:
    """The mean over `dim`, or over everything."""
    dim, keepdim = over("mean", dim, keepdim, also)
    x = cast_to(input, kind_or(dtype, None))
    return apply(reductions.mean, x, axes_of("mean", dim, float_array_of("mean", x).ndim), keepdim)


class Spread(Over, total=False):
    correction: float | None


def _spread(
    op: Operation, x: Tensor, dim: Dims, unbiased: bool, keepdim: bool, also: Spread
) -> Tensor:
    correction = also.pop("correction", None)
    dim, keepdim = over(op.name, dim, keepdim, also)
    if dim is True or dim is False:  # var(x, False) gives `unbiased`
        unbiased, dim = dim, ()
    axes = axes_of(op.name, dim, float_array_of(op.name, x).ndim)
    correction = float(unbiased if correction is None else correction)
    if (n := math.prod(x._array.shape[axis] for axis in axes)) <= correction:
        warnings.warn(f"{op.name}: n = {n} leaves no degree of freedom", stacklevel=3)
    return apply(op, x, axes, keepdim, correction, op is _STD)


def var(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    **also: Unpack[Spread],
) -> Tensor:
    """The variance, divided by n − 1 unless `correction` says otherwise."""
    return _spread(reductions.var, input, dim, unbiased, keepdim, also)


def std(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    **also: Unpack[Spread],
) -> Tensor:
    """The standard deviation: the square root of `var`."""
    return _spread(_STD, input, dim, unbiased, keepdim, also)


@public
def norm(
    input: Tensor,
    p: float | str | None = "fro",
    dim: Dims = None,
    keepdim: bool = False,
    dtype: DType = None,
) -> Tensor:
    """The p-norm over `dim`, or over everything. "fro" is p = 2."""
    x = cast_to(input, kind_or(dtype, None))
    axes = axes_of("norm", dim, float_array_of("norm", x).ndim)
    if p == "nuc":
        return _nuclear_norm(x, axes, keepdim)
    if math.isinf(p := 2.0 if p is None or p == "fro" else float(p)):
        return apply(_LARGEST, abs(x), axes, keepdim, p > 0)
    if p == 0:
        return sum(x != 0, axes, keepdim, dtype=x.dtype)
    return apply(reductions.norm, x, axes, keepdim, p)


def _nuclear_norm(x: Tensor, axes: Shape, keepdim: bool) -> Tensor:
    """For x = U S Vᵀ,  Σ S = Σ x · (U Vᵀ),  and U Vᵀ is also its gradient."""
    if len(axes) != 2:
        raise InputError(f"norm: p='nuc' needs exactly two dims, got {len(axes)}")
    U, _, Vt = np.linalg.svd(np.moveaxis(x._array, axes, (-2, -1)), full_matrices=False)
    return sum(x * wrap(np.moveaxis(U @ Vt, (-2, -1), axes)), axes, keepdim)


def _peak(op: Operation, x: Tensor, dim: Dims, keepdim: bool, also: Over) -> Tensor:
    dim, keepdim = over(op.name, dim, keepdim, also)
    return apply(op, x, axes_of(op.name, dim, array_of(op.name, x).ndim), keepdim, op is _AMAX)


def amax(input: Tensor, dim: Dims = (), keepdim: bool = False, **also: Unpack[Over]) -> Tensor:
    """The largest value over `dim`, without its index. Equal ones share the gradient."""
    return _peak(_AMAX, input, dim, keepdim, also)


def amin(input: Tensor, dim: Dims = (), keepdim: bool = False, **also: Unpack[Over]) -> Tensor:
    """As `amax`, for the smallest."""
    return _peak(_AMIN, input, dim, keepdim, also)


def _truth(test: Callable[..., object], x: Tensor, dim: Dims, keepdim: bool, also: Over) -> Tensor:
    dim, keepdim = over(test.__name__, dim, keepdim, also)
    array = array_of(test.__name__, x)
    answer = test(array, axes_of(test.__name__, dim, array.ndim), keepdims=keepdim)
    return wrap(np.asarray(answer, np.uint8 if array.dtype == np.uint8 else bool, order="C"))


def all(input: Tensor, dim: Dims = None, keepdim: bool = False, **also: Unpack[Over]) -> Tensor:
    """Whether every element is true."""
    return _truth(np.all, input, dim, keepdim, also)


def any(input: Tensor, dim: Dims = None, keepdim: bool = False, **also: Unpack[Over]) -> Tensor:
    """Whether some element is true."""
    return _truth(np.any, input, dim, keepdim, also)


def along(op: Operation, x: Tensor, dim: int | None, also: Along | None = None) -> Tensor:
    axis = axis_of(op.name, dim, x._array.ndim, also)
    if x._array.ndim == 0:
        return apply(shapes.reshape, apply(op, apply(shapes.reshape, x, (1,)), 0), ())
    return apply(op, x, axis)


def cumsum(
    input: Tensor, dim: int | None = None, *, dtype: DType = None, **also: Unpack[Along]
) -> Tensor:
    """The running sum along `dim`."""
    return along(reductions.cumsum, summable("cumsum", input, dtype), dim, also)

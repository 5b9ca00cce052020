"""Sums and statistics over axes."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from npseq.autograd.graph import wrap
from npseq.autograd.record import apply
from npseq.errors import InputError
from npseq.functions.arguments import (
    Dims,
    array_of,
    axes_of,
    axis_of,
    cast_to,
    float_array_of,
    public,
)
from npseq.functions.arithmetic import abs
from npseq.functions.creation import kind_or
from npseq.ops import reductions, shapes
from npseq.ops.operation import Operation, Shape

if TYPE_CHECKING:
    from npseq.tensors import Tensor


def _summable(name: str, x: Tensor, dtype: Any) -> Tensor:
    """x in the type asked for. Integers and booleans are summed as int64."""
    return cast_to(x, kind_or(dtype, None if array_of(name, x).dtype.kind == "f" else np.int64))


@public
def sum(input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """The sum over `dim`, or over everything."""
    x = _summable("sum", input, dtype)
    y = apply(reductions.sum, x, axes_of("sum", dim, x._array.ndim), keepdim)
    return cast_to(y, x._array.dtype)


@public
def mean(input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """The mean over `dim`, or over everything."""
    x = cast_to(input, kind_or(dtype, None))
    return apply(reductions.mean, x, axes_of("mean", dim, float_array_of("mean", x).ndim), keepdim)


def _spread(name: str, doc: str) -> Any:
    def function(
        input: Tensor,
        dim: Dims = None,
        unbiased: bool = True,
        keepdim: bool = False,
        *,
        correction: float | None = None,
    ) -> Tensor:
        if dim is True or dim is False:  # var(x, False) gives `unbiased`
            unbiased, dim = dim, ()
        axes = axes_of(name, dim, float_array_of(name, input).ndim)
        correction = int(unbiased) if correction is None else float(correction)
        return apply(reductions.var, input, axes, keepdim, correction, name == "std")

    function.__name__, function.__qualname__, function.__doc__ = name, name, doc
    return public(function)


var = _spread("var", "The variance, divided by n − 1 unless `correction` says otherwise.")
std = _spread("std", "The standard deviation: the square root of `var`.")


@public
def norm(
    input: Tensor, p: Any = "fro", dim: Dims = None, keepdim: bool = False, dtype: Any = None
) -> Tensor:
    """The p-norm over `dim`, or over everything. "fro" is p = 2."""
    x = cast_to(input, kind_or(dtype, None))
    axes, p = axes_of("norm", dim, float_array_of("norm", x).ndim), 2 if p in ("fro", None) else p
    if p == "nuc":
        return _nuclear_norm(x, axes, keepdim)
    if math.isinf(p := float(p)):
        return apply(reductions.max, abs(x), axes, keepdim, p > 0)
    if p == 0:
        return sum(x != 0, axes, keepdim, dtype=x.dtype)
    return apply(reductions.norm, x, axes, keepdim, p)


def _nuclear_norm(x: Tensor, axes: Shape, keepdim: bool) -> Tensor:
    """For x = U S Vᵀ,  Σ S = Σ x · (U Vᵀ),  and U Vᵀ is also its gradient."""
    if len(axes) != 2:
        raise InputError(f"norm: p='nuc' needs exactly two dims, got {len(axes)}")
    U, _, Vt = np.linalg.svd(np.moveaxis(x._array, axes, (-2, -1)), full_matrices=False)
    return sum(x * wrap(np.moveaxis(U @ Vt, (-2, -1), axes)), axes, keepdim)


def _truth(test: Any, x: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    array = array_of(test.__name__, x)
    answer = test(array, axes_of(test.__name__, dim, array.ndim), keepdims=keepdim)
    return wrap(np.asarray(answer, np.uint8 if array.dtype == np.uint8 else bool, order="C"))


@public
def all(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Whether every element is true."""
    return _truth(np.all, input, dim, keepdim)


@public
def any(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Whether some element is true."""
    return _truth(np.any, input, dim, keepdim)


def along(op: Operation, x: Tensor, dim: int) -> Tensor:
    axis = axis_of(op.name, dim, x._array.ndim)
    if x._array.ndim == 0:
        return apply(shapes.reshape, apply(op, apply(shapes.reshape, x, (1,)), 0), ())
    return apply(op, x, axis)


@public
def cumsum(input: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
    """The running sum along `dim`."""
    return along(reductions.cumsum, _summable("cumsum", input, dtype), dim)

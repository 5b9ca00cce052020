"""Softmax and its logarithms."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from npseq.autograd.record import apply
from npseq.functions.arguments import (
    Dims,
    axes_of,
    cast_to,
    float_array_of,
    floating,
    public,
)
from npseq.functions.creation import kind_or
from npseq.functions.reductions import along
from npseq.ops import shapes
from npseq.ops import softmax as softmax_ops

if TYPE_CHECKING:
    from npseq.tensors import Tensor


@public
def softmax(input: Tensor, dim: int, dtype: Any = None) -> Tensor:
    """exp(x) / Σ exp(x) along `dim`. A row that is all −∞ gives zeros."""
    x = input if dtype is None else cast_to(input, kind_or(dtype, None))
    float_array_of("softmax", x)
    return along(softmax_ops.softmax, x, dim)


@public
def log_softmax(input: Tensor, dim: int, dtype: Any = None) -> Tensor:
    """x − log Σ exp(x) along `dim`."""
    x = input if dtype is None else cast_to(input, kind_or(dtype, None))
    float_array_of("log_softmax", x)
    return along(softmax_ops.log_softmax, x, dim)


@public
def logsumexp(input: Tensor, dim: Dims, keepdim: bool = False) -> Tensor:
    """log Σ exp(x) over `dim`, without overflow."""
    y = floating("logsumexp", input)
    axes = axes_of("logsumexp", dim, y._array.ndim)
    for axis in axes or (0,):
        y = along(softmax_ops.logsumexp, y, axis)
    shape = tuple(n for axis, n in enumerate(y._array.shape) if axis not in axes)
    return y if keepdim else apply(shapes.reshape, y, shape)

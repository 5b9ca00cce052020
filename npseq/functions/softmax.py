"""Softmax and its logarithms."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

from npseq.autograd.record import apply
from npseq.dtypes import DType
from npseq.functions.arguments import (
    Along,
    Dims,
    Over,
    axes_of,
    cast_to,
    float_array_of,
    floating,
    over,
)
from npseq.functions.creation import kind_or
from npseq.functions.reductions import along
from npseq.ops import shapes
from npseq.ops import softmax as softmax_ops

if TYPE_CHECKING:
    from npseq.tensors import Tensor

_DROP_AXES = shapes.reshape.named("logsumexp")


def softmax(
    input: Tensor, dim: int | None = None, dtype: DType = None, **also: Unpack[Along]
) -> Tensor:
    """exp(x) / Σ exp(x) along `dim`. A row that is all −∞ gives zeros."""
    x = input if dtype is None else cast_to(input, kind_or(dtype, None))
    float_array_of("softmax", x)
    return along(softmax_ops.softmax, x, dim, also)


def log_softmax(
    input: Tensor, dim: int | None = None, dtype: DType = None, **also: Unpack[Along]
) -> Tensor:
    """x − log Σ exp(x) along `dim`."""
    x = input if dtype is None else cast_to(input, kind_or(dtype, None))
    float_array_of("log_softmax", x)
    return along(softmax_ops.log_softmax, x, dim, also)


def logsumexp(
    input: Tensor, dim: Dims = None, keepdim: bool = False, **also: Unpack[Over]
) -> Tensor:
    """log Σ exp(x) over `dim`, without overflow."""
    dim, keepdim = over("logsumexp", dim, keepdim, also)
    y = floating("logsumexp", input)
    axes = axes_of("logsumexp", dim, y._array.ndim)
    for axis in axes or (0,):
        y = along(softmax_ops.logsumexp, y, axis)
    shape = tuple(n for axis, n in enumerate(y._array.shape) if axis not in axes)
    return y if keepdim else apply(_DROP_AXES, y, shape)

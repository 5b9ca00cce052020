"""Running products and log-sums, and the whole product."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

from npseq.autograd.record import apply
from npseq.dtypes import DType
from npseq.functions.arguments import (
    Along,
    Over,
    axis_of,
    float_array_of,
    over,
)
from npseq.functions.indexing import pad
from npseq.functions.reductions import along, summable
from npseq.ops import cumulative

if TYPE_CHECKING:
    from npseq.tensors import Tensor


def cumprod(
    input: Tensor, dim: int | None = None, *, dtype: DType = None, **also: Unpack[Along]
) -> Tensor:
    """The running product along `dim`."""
    return along(cumulative.cumprod, summable("cumprod", input, dtype), dim, also)


def logcumsumexp(input: Tensor, dim: int | None = None, **also: Unpack[Along]) -> Tensor:
    """log cumsum(exp x)  along `dim`, without overflow."""
    float_array_of("logcumsumexp", input)
    return along(cumulative.logcumsumexp, input, dim, also)


def prod(
    input: Tensor,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    dtype: DType = None,
    **also: Unpack[Over],
) -> Tensor:
    """The product along `dim`, or of everything: the last of the running products from 1."""
    dim, keepdim = over("prod", dim, keepdim, also)
    x = summable("prod", input, dtype)
    axis = axis_of("prod", dim or 0, x.ndim)
    rows = x.flatten() if dim is None or not x.ndim else x.movedim(axis, -1)
    y = apply(cumulative.cumprod, pad(rows, (1, 0), value=1), rows.ndim - 1)[..., -1].clone()
    return y.unsqueeze(axis) if keepdim and x.ndim else y

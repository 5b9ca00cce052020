"""Dropout."""

from __future__ import annotations

from typing import TYPE_CHECKING

from npseq.autograd.record import apply
from npseq.errors import check_probability
from npseq.functions.arguments import float_array_of
from npseq.ops import dropout as dropout_ops
from npseq.ops.random import laid_out_as

if TYPE_CHECKING:
    from npseq.tensors import Tensor


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each element with probability p, and scale the rest by 1/(1 − p)."""
    check_probability("dropout", p)
    if not training or p == 0:
        return input
    x = float_array_of("dropout", input)
    if hasattr(input, "_time_first") and x.ndim == 3 and x.size <= dropout_ops.EXACT_UP_TO:
        kept = dropout_ops.draw_mask(x.swapaxes(0, 1), float(p)).swapaxes(0, 1)
    else:  # PyTorch draws a mask in the order of the input's memory
        kept = laid_out_as(x, dropout_ops.draw_mask(x, float(p)))
    y = apply(dropout_ops.dropout, input, kept, float(p))
    return input.copy_(y) if inplace else y


def mark_time_first(x: Tensor) -> None:
    """Say that PyTorch would hold this (batch, time, width) tensor with time outermost in memory,
    so that a seed drops the same elements of it here."""
    vars(x)["_time_first"] = True

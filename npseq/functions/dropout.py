"""Dropout."""

from __future__ import annotations

from typing import TYPE_CHECKING

from npseq.autograd.record import apply
from npseq.errors import check_probability
from npseq.functions.arguments import (
    float_array_of,
)
from npseq.ops import dropout as dropout_ops

if TYPE_CHECKING:
    from npseq.tensors import Tensor


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each element with probability p, and scale the rest by 1/(1 − p)."""
    check_probability("dropout", p)
    if not training or p == 0:
        return input
    kept = dropout_ops.draw_mask(float_array_of("dropout", input), float(p))
    y = apply(dropout_ops.dropout, input, kept, float(p))
    return input.copy_(y) if inplace else y

"""Elementwise functions beyond those of arithmetic.py."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from npseq.autograd.record import apply
from npseq.functions.arguments import (
    Operand,
    array_of,
    floating,
    named,
    promoted,
    public,
)
from npseq.functions.arithmetic import clamp, div, pow, unary, where
from npseq.functions.comparisons import isfinite, without_gradient
from npseq.functions.shapes import broadcast, stack
from npseq.functions.softmax import logsumexp
from npseq.ops import arithmetic, elementary

if TYPE_CHECKING:
    from npseq.tensors import Tensor

rsqrt = unary(elementary.rsqrt)
expm1 = unary(elementary.expm1)
log1p = unary(elementary.log1p)
log2 = unary(elementary.log2)
log10 = unary(elementary.log10)
tan = unary(elementary.tan)
sinh = unary(elementary.sinh)
cosh = unary(elementary.cosh)


def _staircase(name: str, steps: Callable[..., object], doc: str) -> Callable[[Tensor], Tensor]:
    op = arithmetic.where.named(name)  # the steps' values, with a slope of 0 in the input

    def function(input: Tensor) -> Tensor:
        kind = array_of(name, input).dtype
        if kind.kind == "b" or (kind.kind != "f" and name != "sign"):
            return input.clone()
        return apply(op, without_gradient(name, steps, input), input, np.True_)

    return public(named(function, name, doc))


floor = _staircase("floor", np.floor, "The largest whole number that is not above each element.")
ceil = _staircase("ceil", np.ceil, "The smallest whole number that is not below each element.")
sign = _staircase("sign", lambda x: np.nan_to_num(np.sign(x)), "−1, 0 or 1. NaN gives 0.")


@public
def square(input: Tensor) -> Tensor:
    """x²"""
    array_of("square", input)
    return pow(input, 2)


@public
def reciprocal(input: Tensor) -> Tensor:
    """1 / x"""
    return div(1, floating("reciprocal", input))


@public
def clip(input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """`clamp`, under NumPy's name."""
    return clamp(input, min, max)


@public
def logaddexp(input: Tensor, other: Tensor) -> Tensor:
    """log(eᵃ + eᵇ),  without overflow."""
    return logsumexp(stack(broadcast("logaddexp", *promoted("logaddexp", input, other))), 0)


@public
def nan_to_num(
    input: Tensor, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """Numbers in place of NaN and ±∞. For the infinities the default is the dtype's limits."""
    mended = without_gradient("nan_to_num", np.nan_to_num, input, True, nan or 0, posinf, neginf)
    return where(isfinite(input), input, mended)

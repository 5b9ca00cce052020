"""Elementwise arithmetic."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, overload

import numpy as np

from npseq.autograd.graph import TensorBase, wrap
from npseq.autograd.record import apply
from npseq.errors import InputError
from npseq.functions.arguments import (
    Operand,
    all_promoted,
    array_of,
    floating,
    let_go,
    named,
    operand,
    promoted,
    public,
)
from npseq.functions.comparisons import nonzero, without_gradient
from npseq.ops import arithmetic
from npseq.ops.operation import Array, Operation

if TYPE_CHECKING:
    from npseq.tensors import Tensor

_MINIMUM, _CONTIGUOUS = arithmetic.maximum.named("minimum"), arithmetic.clone.named("contiguous")
# A staircase is `where(True, steps, source)`: the steps' values, with a slope of 0 in the source.
_ROUND, _DIV, _FLOOR_DIVIDE = map(arithmetic.where.named, ("round", "div", "floor_divide"))


def unary(op: Operation, keeps_integers: bool = False) -> Callable[[Tensor], Tensor]:
    def function(input: Tensor, **options: object) -> Tensor:
        if options:
            let_go(op.name, options)
        if array_of(op.name, input).dtype.kind != "f" and not keeps_integers:
            input = floating(op.name, input)
        return apply(op, input)

    return named(function, op.name, op.__doc__)


exp = unary(arithmetic.exp)
log = unary(arithmetic.log)
sqrt = unary(arithmetic.sqrt)
sin = unary(arithmetic.sin)
cos = unary(arithmetic.cos)
erf = unary(arithmetic.erf)
abs = unary(arithmetic.abs, keeps_integers=True)
neg = unary(arithmetic.neg, keeps_integers=True)


def _terms(name: str, a: Operand, b: Operand, scaled: Tensor | None, alpha: Operand) -> Sequence:
    if scaled is not None:  # early PyTorch wrote add(input, alpha, other)
        b, alpha = scaled, b
    if not isinstance(b, int | float):
        a, b = promoted(name, a, b)
        return promoted(name, a, apply(arithmetic.mul, *promoted(name, b, alpha)))
    return promoted(name, a, b * operand(name, alpha))


@public
def add(
    input: Operand, other: Operand, scaled: Tensor | None = None, *, alpha: Operand = 1
) -> Tensor:
    """input + alpha · other"""
    if scaled is None and alpha == 1:
        return apply(arithmetic.add, *promoted("add", input, other))
    return apply(arithmetic.add, *_terms("add", input, other, scaled, alpha))


@public
def sub(
    input: Operand, other: Operand, scaled: Tensor | None = None, *, alpha: Operand = 1
) -> Tensor:
    """input − alpha · other"""
    for x in (input, other):
        if isinstance(x, TensorBase) and x._array.dtype.kind == "b":
            raise InputError("sub: cannot subtract booleans. To invert a mask, write ~mask")
    if scaled is None and alpha == 1:
        return apply(arithmetic.sub, *promoted("sub", input, other))
    return apply(arithmetic.sub, *_terms("sub", input, other, scaled, alpha))


@public
def mul(input: Operand, other: Operand) -> Tensor:
    """input · other"""
    return apply(arithmetic.mul, *promoted("mul", input, other))


@public
def div(input: Operand, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
    """input / other, perhaps rounded down ("floor") or towards zero ("trunc")."""
    if rounding_mode is None:
        return apply(arithmetic.div, *promoted("div", input, other, to_float=True))
    if rounding_mode not in ("floor", "trunc"):
        raise InputError(f"div: rounding_mode is None, 'floor' or 'trunc', got {rounding_mode!r}")
    return _whole_quotient(_DIV, _floored if rounding_mode == "floor" else _truncated, input, other)


def _whole_quotient(op: Operation, divide: Callable[..., Array], a: Operand, b: Operand) -> Tensor:
    x, y = promoted(op.name, a, b)
    return apply(op, without_gradient(op.name, divide, x, y), add(x, y), np.True_)


@public
def round(input: Tensor, *, decimals: int = 0) -> Tensor:
    """The nearest whole number; a half goes to the even one."""
    return apply(_ROUND, without_gradient("round", np.round, input, decimals), input, np.True_)


def floor_divide(input: Operand, other: Operand) -> Tensor:
    """input // other"""
    return _whole_quotient(_FLOOR_DIVIDE, _floored, input, other)


def _floored(a: Array, b: Array) -> Array:
    if np.result_type(a, b).kind != "f" and not np.all(b):
        raise ZeroDivisionError("div: integer division by zero")
    return np.floor_divide(a, b)


def _truncated(a: Array, b: Array) -> Array:
    return np.trunc(a / b) if np.result_type(a, b).kind == "f" else _floored(a - np.fmod(a, b), b)


@public
def remainder(input: Operand, other: Operand) -> Tensor:
    """input % other, which is input − other · floor(input / other)."""
    a, b = promoted("remainder", input, other)
    if isinstance(b, TensorBase) and b._array.dtype.kind != "f" and not b._array.all():
        raise ZeroDivisionError("remainder: integer division by zero")
    return apply(arithmetic.remainder, a, b)


@public
def pow(input: Operand, exponent: Operand) -> Tensor:
    """input raised to `exponent`"""
    return apply(arithmetic.pow, *promoted("pow", input, exponent))


@public
def maximum(input: Tensor, other: Tensor) -> Tensor:
    """The larger of each pair."""
    return apply(arithmetic.maximum, *promoted("maximum", input, other), True)


@public
def minimum(input: Tensor, other: Tensor) -> Tensor:
    """The smaller of each pair."""
    return apply(_MINIMUM, *promoted("minimum", input, other), False)


@public
def clamp(input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """Each element, held between min and max."""
    if min is None and max is None:
        raise InputError("clamp: give min, max or both")
    x, *bounds = all_promoted("clamp", [v for v in (input, min, max) if v is not None])
    kind = x._array.dtype
    lowest, highest = (
        (-np.inf, np.inf) if kind.kind == "f" else (np.iinfo(kind).min, np.iinfo(kind).max)
    )
    low, high = lowest if min is None else bounds[0], highest if max is None else bounds[-1]
    return apply(arithmetic.clamp, x, low, high)


def mask_of(name: str, mask: Tensor) -> Tensor:
    """An argument that must be a boolean tensor. Early PyTorch's masks were bytes."""
    array = array_of(name, mask)
    if array.dtype == np.uint8:
        return wrap(array != 0)
    if array.dtype != bool:
        raise InputError(f"{name}: the mask must be boolean, got {array.dtype}. Use `mask != 0`")
    return mask


@overload
def where(condition: Tensor) -> tuple[Tensor, ...]: ...
@overload
def where(condition: Tensor, input: Operand, other: Operand) -> Tensor: ...
@public
def where(condition: Tensor, input: object = None, other: object = None) -> object:
    """`input` where the condition holds, else `other`. Alone: the indices where it holds."""
    if input is None and other is None:
        return nonzero(condition, as_tuple=True)
    return apply(arithmetic.where, *promoted("where", input, other), mask_of("where", condition))


@public
def clone(input: Tensor) -> Tensor:
    """A copy in new memory, through which gradients still flow."""
    return apply(arithmetic.clone, input, array_of("clone", input).dtype)


@public
def contiguous(input: Tensor) -> Tensor:
    """The tensor itself if it is row-major in memory, else a copy that is."""
    x = input._array
    return input if x.flags.c_contiguous else apply(_CONTIGUOUS, input, x.dtype, True)

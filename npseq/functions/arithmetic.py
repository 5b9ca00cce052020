"""Elementwise arithmetic."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from npseq.autograd.graph import TensorBase, wrap
from npseq.autograd.record import apply
from npseq.errors import InputError
from npseq.functions.arguments import Operand, all_promoted, array_of, floating, promoted, public
from npseq.functions.comparisons import nonzero, without_gradient
from npseq.ops import arithmetic
from npseq.ops.operation import Operation

if TYPE_CHECKING:
    from npseq.tensors import Tensor


def unary(name: str, op: Operation, keeps_integers: bool = False) -> Callable[[Tensor], Tensor]:
    def function(input: Tensor) -> Tensor:
        if array_of(name, input).dtype.kind != "f" and not keeps_integers:
            input = floating(name, input)
        return apply(op, input)

    function.__name__, function.__qualname__, function.__doc__ = name, name, op.__doc__
    return public(function)


exp = unary("exp", arithmetic.exp)
log = unary("log", arithmetic.log)
sqrt = unary("sqrt", arithmetic.sqrt)
sin = unary("sin", arithmetic.sin)
cos = unary("cos", arithmetic.cos)
erf = unary("erf", arithmetic.erf)
abs = unary("abs", arithmetic.abs, keeps_integers=True)
neg = unary("neg", arithmetic.neg, keeps_integers=True)


def _terms(name: str, a: Any, b: Any, scaled: Tensor | None, alpha: Any) -> Sequence[Any]:
    if scaled is not None:  # early PyTorch wrote add(input, alpha, other)
        b, alpha = scaled, b
    a, b = promoted(name, a, b)
    return (a, b) if alpha == 1 else promoted(name, a, b * alpha)


@public
def add(input: Operand, other: Operand, scaled: Tensor | None = None, *, alpha: Any = 1) -> Tensor:
    """input + alpha · other"""
    if scaled is None and alpha == 1:
        return apply(arithmetic.add, *promoted("add", input, other))
    return apply(arithmetic.add, *_terms("add", input, other, scaled, alpha))


@public
def sub(input: Operand, other: Operand, scaled: Tensor | None = None, *, alpha: Any = 1) -> Tensor:
    """input − alpha · other"""
    for x in (input, other):
        if isinstance(x, TensorBase) and x._array.dtype.kind == "b":
            raise InputError("sub: cannot subtract booleans. To invert a mask, write ~mask")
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
    a, b = promoted("div", input, other)
    quotient = without_gradient("div", _floored if rounding_mode == "floor" else _truncated, a, b)
    return _staircase(quotient, add(a, b)) if quotient.is_floating_point() else quotient


def _staircase(steps: Tensor, source: Tensor) -> Tensor:
    """`steps`, as a function of `source` whose slope is 0. `where` gives exactly that."""
    return apply(arithmetic.where, steps, source, np.True_)


@public
def round(input: Tensor, *, decimals: int = 0) -> Tensor:
    """The nearest whole number; a half goes to the even one."""
    return _staircase(without_gradient("round", np.round, input, decimals), input)


def floor_divide(input: Operand, other: Operand) -> Tensor:
    """input // other"""
    return div(input, other, rounding_mode="floor")


def _floored(a: Any, b: Any) -> Any:
    if np.result_type(a, b).kind != "f" and not np.all(b):
        raise ZeroDivisionError("div: integer division by zero")
    return np.floor_divide(a, b)


def _truncated(a: Any, b: Any) -> Any:
    return np.trunc(a / b) if np.result_type(a, b).kind == "f" else _floored(a - np.fmod(a, b), b)


def remainder(input: Operand, other: Operand) -> Tensor:
    """input % other, which is input − other · floor(input / other)."""
    a, b = promoted("remainder", input, other)
    if (a if isinstance(a, TensorBase) else b)._array.dtype.kind != "f":
        return sub(a, mul(b, floor_divide(a, b)))
    return apply(arithmetic.remainder, a, b)


@public
def pow(input: Operand, exponent: Operand) -> Tensor:
    """input raised to `exponent`"""
    if type(exponent) in (int, float) and exponent == 3 and isinstance(input, TensorBase):
        x, _ = promoted("pow", input, exponent)
        return mul(mul(x, x), x)  # GELU written by hand; NumPy's power is many times slower
    return apply(arithmetic.pow, *promoted("pow", input, exponent))


@public
def maximum(input: Tensor, other: Tensor) -> Tensor:
    """The larger of each pair."""
    return apply(arithmetic.maximum, *promoted("maximum", input, other), True)


@public
def minimum(input: Tensor, other: Tensor) -> Tensor:
    """The smaller of each pair."""
    return apply(arithmetic.maximum, *promoted("minimum", input, other), False)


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


def mask_of(name: str, mask: Any) -> Tensor:
    """An argument that must be a boolean tensor. Early PyTorch's masks were bytes."""
    array = array_of(name, mask)
    if array.dtype == np.uint8:
        return wrap(array != 0)
    if array.dtype != bool:
        raise InputError(f"{name}: the mask must be boolean, got {array.dtype}. Use `mask != 0`")
    return mask


@public
def where(condition: Tensor, input: Any = None, other: Any = None) -> Any:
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
    return input if x.flags.c_contiguous else apply(arithmetic.clone, input, x.dtype, True)

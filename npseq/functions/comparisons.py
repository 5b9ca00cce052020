"""Comparisons and logic. Their results are not differentiable."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, overload

import numpy as np

from npseq.autograd.graph import TensorBase, wrap
from npseq.cores import quiet
from npseq.errors import InputError
from npseq.functions.arguments import (
    Operand,
    array_of,
    let_go,
    named,
    operand,
    promoted,
    public,
    same_dtype,
)

if TYPE_CHECKING:
    from npseq.tensors import Tensor


def without_gradient(name: str, function: Callable[..., object], *values: object) -> Tensor:
    """A NumPy function of tensors and numbers, outside the graph."""
    arrays = [v._array if isinstance(v, TensorBase) else v for v in values]
    try:
        return wrap(np.asarray(quiet.copy().run(function, *arrays)))
    except (ValueError, OverflowError) as error:
        raise InputError(f"{name}: {error}") from None


def binary(name: str, ufunc: np.ufunc, doc: str) -> Callable[[Tensor, Operand], Tensor]:
    def function(input: Tensor, other: Operand, **options: object) -> Tensor:
        if options:
            let_go(name, options)
        x, y = array_of(name, input), operand(name, other)
        # Integers are compared as they are: in the narrower type, one could wrap round.
        mixed = isinstance(y, TensorBase) and y._array.dtype != x.dtype
        if mixed and (name in "&|^" or "f" in x.dtype.kind + array_of(name, y).dtype.kind):
            return without_gradient(name, ufunc, *promoted(name, input, y))
        return without_gradient(name, ufunc, x, y)

    return named(function, name, doc)


eq = binary("eq", np.equal, "input == other, element by element")
ne = binary("ne", np.not_equal, "input != other, element by element")
gt = binary("gt", np.greater, "input > other, element by element")
ge = binary("ge", np.greater_equal, "input >= other, element by element")
lt = binary("lt", np.less, "input < other, element by element")
le = binary("le", np.less_equal, "input <= other, element by element")
bitwise_and = binary("&", np.bitwise_and, "input & other")
bitwise_or = binary("|", np.bitwise_or, "input | other")
bitwise_xor = binary("^", np.bitwise_xor, "input ^ other")
logical_and = binary("logical_and", np.logical_and, "Where both are not 0.")
logical_or = binary("logical_or", np.logical_or, "Where either is not 0.")


def bitwise_not(input: Tensor) -> Tensor:
    """~input"""
    return without_gradient("~", np.invert, input)


def _test(ufunc: np.ufunc, doc: str) -> Callable[[Tensor], Tensor]:
    name = ufunc.__name__

    def function(input: Tensor) -> Tensor:
        return without_gradient(name, ufunc, array_of(name, input))

    return public(named(function, name, doc))


isnan = _test(np.isnan, "Which elements are NaN.")
isinf = _test(np.isinf, "Which elements are ∞ or −∞.")
isfinite = _test(np.isfinite, "Which elements are neither NaN nor infinite.")
logical_not = _test(np.logical_not, "Which elements are 0.")


@overload
def nonzero(input: Tensor, *, as_tuple: Literal[False] = False) -> Tensor: ...
@overload
def nonzero(input: Tensor, *, as_tuple: Literal[True]) -> tuple[Tensor, ...]: ...
@public
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Tensor | tuple[Tensor, ...]:
    """The indices of the elements that are not 0: a row for each, or a tensor for each axis."""
    x = array_of("nonzero", input)
    if as_tuple:
        return tuple(wrap(axis.copy()) for axis in np.atleast_1d(x).nonzero())
    return wrap(np.argwhere(x).copy())


def equal(input: Tensor, other: Tensor) -> bool:
    """Whether two tensors have the same shape and elements."""
    return np.array_equal(array_of("equal", input), array_of("equal", other))


def isclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Where |input − other| ≤ atol + rtol · |other|."""
    same_dtype("isclose", array_of("isclose", input), other)
    return without_gradient("isclose", np.isclose, input, other, rtol, atol, equal_nan)


def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether |input − other| ≤ atol + rtol · |other| everywhere."""
    same_dtype("allclose", array_of("allclose", input), other)
    return bool(without_gradient("allclose", np.allclose, input, other, rtol, atol, equal_nan))

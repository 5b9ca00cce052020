"""Matrix products."""

from __future__ import annotations

import string
from typing import TYPE_CHECKING, Any

from npseq.autograd.record import apply
from npseq.errors import InputError
from npseq.functions.arguments import array_of, public, same_dtype
from npseq.ops import products, shapes

if TYPE_CHECKING:
    from npseq.tensors import Tensor


def _multiply(name: str, a: Tensor, b: Tensor, ndim: int | None = None) -> Tensor:
    left, right = array_of(name, a).shape, array_of(name, b).shape
    same_dtype(name, a._array, b)
    if ndim and not (len(left) == len(right) == ndim and left[:-2] == right[:-2]):
        raise InputError(
            f"{name}: expected two tensors of {ndim} axes{' and one batch size' * (ndim == 3)}, "
            f"got shapes {left} and {right}. matmul broadcasts"
        )
    if not left or not right or left[-1] != right[-min(2, len(right))]:
        raise InputError(
            f"{name}: cannot multiply shapes {left} and {right}: "
            "the columns of the first must match the rows of the second"
        )
    if len(right) == 1:  # a vector on the right is a column
        y = _multiply(name, a, apply(shapes.reshape, b, (*right, 1)))
        return apply(shapes.reshape, y, y._array.shape[:-1])
    if len(right) == 2 and len(left) != 2:  # one large product, and not one for each matrix
        return apply(products.linear, a, apply(shapes.permute, b, (1, 0)), None)
    if len(left) == 1:  # a vector on the left is a row
        y = apply(products.matmul, apply(shapes.reshape, a, (1, *left)), b)
        return apply(shapes.reshape, y, (*right[:-2], right[-1]))
    return apply(products.matmul, a, b)


@public
def matmul(input: Tensor, other: Tensor) -> Tensor:
    """input @ other, for vectors, matrices and broadcast stacks of matrices."""
    return _multiply("matmul", input, other)


@public
def mm(input: Tensor, mat2: Tensor) -> Tensor:
    """(n, k) @ (k, m)"""
    return _multiply("mm", input, mat2, 2)


@public
def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    """(batch, n, k) @ (batch, k, m)"""
    return _multiply("bmm", input, mat2, 3)


@public
def dot(input: Tensor, tensor: Tensor) -> Tensor:
    """The inner product of two vectors."""
    return _multiply("dot", input, tensor, 1)


def einsum(equation: str, *operands: Any) -> Tensor:
    """A sum of products in Einstein's notation, such as einsum("bij,bjk->bik", a, b)."""
    xs = operands[0] if len(operands) == 1 and isinstance(operands[0], list | tuple) else operands
    if not isinstance(equation, str):
        raise TypeError("einsum: give the equation first, as a string such as 'ij,jk->ik'")
    inputs, arrow, result = equation.replace(" ", "").partition("->")
    terms = inputs.split(",")
    if len(terms) != len(xs):
        raise InputError(f"einsum: {equation!r} names {len(terms)} operands, but got {len(xs)}")
    same_dtype("einsum", array_of("einsum", xs[0]), *xs)
    if not arrow:  # the letters that appear once, in alphabetical order
        result = "..." + "".join(sorted(c for c in inputs if c.isalpha() and inputs.count(c) == 1))
    # Spell out each "..." with unused letters, aligned on the right as broadcasting is.
    spare = "".join(c for c in string.ascii_letters if c not in equation)
    hidden = [x._array.ndim - len(term) + 3 if "..." in term else 0 for x, term in zip(xs, terms)]
    terms = [term.replace("...", spare[: max(n, 0)][::-1]) for term, n in zip(terms, hidden)]
    result = result.replace("...", spare[: max(*hidden, 0)][::-1])
    return apply(products.einsum, *xs, terms=terms, result=result)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """y = x Wᵀ + b"""
    x, W = array_of("Linear", input), array_of("Linear", weight)
    same_dtype("Linear", x, weight, bias)
    if W.ndim == 1:
        return input @ weight if bias is None else input @ weight + bias
    if W.ndim != 2 or x.shape[-1:] != W.shape[1:]:
        raise InputError(
            f"Linear: input has {x.shape[-1] if x.ndim else 'no'} features but in_features is "
            f"{W.shape[-1]} (shape {x.shape}; the features are the last axis)"
        )
    if bias is not None and bias._array.ndim != 1:
        return apply(products.linear, input, weight, None) + bias
    return apply(products.linear, input, weight, bias)

"""A product and a sum in one call, and products with a vector. All are composed."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from npseq.autograd.graph import TensorBase, wrap
from npseq.errors import InputError
from npseq.functions.arguments import (
    Operand,
    array_of,
    float_array_of,
    operand,
    public,
    same_dtype,
)
from npseq.functions.arithmetic import add, div, mul, where
from npseq.functions.products import bmm, matmul, mm

if TYPE_CHECKING:
    from npseq.tensors import Tensor


def _check_axes(name: str, ndims: tuple[int, int], *xs: Tensor) -> None:
    shapes = [array_of(name, x).shape for x in xs]
    if tuple(map(len, shapes)) != ndims:
        raise InputError(
            f"{name}: expected tensors of {ndims[0]} and {ndims[1]} axes, "
            f"got shapes {shapes[0]} and {shapes[1]}"
        )


@public
def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """y[i, j] = input[i] · vec2[j]"""
    _check_axes("outer", (1, 1), input, vec2)
    return input.unsqueeze(1) * vec2


@public
def mv(input: Tensor, vec: Tensor) -> Tensor:
    """(n, k) @ (k,)"""
    _check_axes("mv", (2, 1), input, vec)
    return matmul(input, vec)


def _plus(name: str, x: Tensor, y: Tensor, beta: float, alpha: float) -> Tensor:
    same_dtype(name, y._array, x)
    # With β = 0 the input is not read, so it may hold NaN.
    x = x if beta == 1 else x * beta if beta else x.masked_fill(wrap(np.array(True)), 0)
    total = add(x, y, alpha=alpha)
    if total.shape != y.shape:
        raise InputError(
            f"{name}: the input has shape {x._array.shape}, the product {y._array.shape}"
        )
    return total


@public
def addmm(
    input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """β · input + α · mat1 mat2"""
    return _plus("addmm", input, mm(mat1, mat2), beta, alpha)


@public
def baddbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """β · input + α · batch1 batch2,  for stacks of matrices."""
    return _plus("baddbmm", input, bmm(batch1, batch2), beta, alpha)


@public
def addcmul(
    input: Tensor,
    tensor1: Operand,
    tensor2: Tensor,
    last: Tensor | None = None,
    *,
    value: Operand = 1,
) -> Tensor:
    """input + value · tensor1 · tensor2"""
    if last is not None:  # early PyTorch wrote the value first
        value, tensor1, tensor2 = tensor1, tensor2, last
    return add(input, mul(tensor1, tensor2), alpha=value)


@public
def addcdiv(
    input: Tensor,
    tensor1: Operand,
    tensor2: Tensor,
    last: Tensor | None = None,
    *,
    value: Operand = 1,
) -> Tensor:
    """input + value · tensor1 / tensor2"""
    if last is not None:
        value, tensor1, tensor2 = tensor1, tensor2, last
    return add(input, div(tensor1, tensor2), alpha=value)


@public
def lerp(input: Tensor, end: Tensor, weight: Operand) -> Tensor:
    """input + weight · (end − input).  It goes from the nearer end, so both ends are exact."""
    same_dtype("lerp", float_array_of("lerp", input), end)
    gap, w = end - input, operand("lerp", weight)
    if not isinstance(w, TensorBase):
        return input + w * gap if abs(w) < 0.5 else end - (1 - w) * gap
    return where(abs(w) < 0.5, input + w * gap, end - (1 - w) * gap)

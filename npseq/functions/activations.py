"""Elementwise nonlinearities."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from npseq.autograd.record import apply
from npseq.errors import InputError
from npseq.functions.arguments import axis_of, float_array_of
from npseq.functions.arithmetic import unary
from npseq.functions.in_place import in_place
from npseq.ops import activations

if TYPE_CHECKING:
    from npseq.tensors import Tensor


_LOGSIGMOID = activations.softplus.named("logsigmoid")

tanh = unary(activations.tanh)
sigmoid = unary(activations.sigmoid)
relu = unary(activations.relu, keeps_integers=True)


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """x · Φ(x),  or its quicker approximation with approximate="tanh"."""
    if approximate not in ("none", "tanh"):
        raise InputError(f"gelu: approximate is 'none' or 'tanh', got {approximate!r}")
    float_array_of("gelu", input)
    return apply(activations.gelu if approximate == "none" else activations.gelu_tanh, input)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """x · σ(x)"""
    float_array_of("silu", input)
    return in_place(silu)(input) if inplace else apply(activations.silu, input)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """x where x > 0, and negative_slope · x elsewhere."""
    float_array_of("leaky_relu", input)
    if inplace:
        return in_place(leaky_relu)(input, negative_slope)
    return apply(activations.leaky_relu, input, float(negative_slope))


def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """log(1 + exp(β x)) / β,  or x itself where β x is above the threshold."""
    float_array_of("softplus", input)
    return apply(activations.softplus, input, float(beta), float(threshold))


def logsigmoid(input: Tensor) -> Tensor:
    """log σ(x) = −log(1 + e⁻ˣ),  which is `softplus` with β = −1."""
    float_array_of("logsigmoid", input)
    return apply(_LOGSIGMOID, input, -1.0, math.inf)


def glu(input: Tensor, dim: int = -1) -> Tensor:
    """a · σ(b),  where a and b are the two halves along `dim`."""
    shape = float_array_of("glu", input).shape
    if not shape or shape[axis_of("glu", dim, len(shape))] % 2:
        raise InputError(f"glu: dim {dim} of shape {shape} cannot be cut in half")
    a, b = input.chunk(2, dim)
    return a * sigmoid(b)

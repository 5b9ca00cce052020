"""Elementwise nonlinearities."""

from __future__ import annotations

from typing import TYPE_CHECKING

from npseq.autograd.record import apply
from npseq.errors import InputError
from npseq.functions.arguments import float_array_of
from npseq.functions.arithmetic import unary
from npseq.ops import activations

if TYPE_CHECKING:
    from npseq.tensors import Tensor


tanh = unary(activations.tanh)
sigmoid = unary(activations.sigmoid)
relu = unary(activations.relu, keeps_integers=True)


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """x · Φ(x),  or its quicker approximation with approximate="tanh"."""
    if approximate not in ("none", "tanh"):
        raise InputError(f"gelu: approximate is 'none' or 'tanh', got {approximate!r}")
    float_array_of("gelu", input)
    return apply(activations.gelu if approximate == "none" else activations.gelu_tanh, input)

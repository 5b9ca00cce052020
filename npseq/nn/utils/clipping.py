"""Clipping, the cure for exploding gradients."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from npseq.autograd.graph import wrap
from npseq.errors import InputError
from npseq.ops.operation import Array
from npseq.tensors import Tensor


def _gradients(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    is_many = isinstance(parameters, Iterable) and not isinstance(parameters, Tensor)
    tensors: list[Any] = list(parameters) if is_many else [parameters]
    if not all(isinstance(p, Tensor) for p in tensors):
        raise TypeError("clipping: expected tensors, such as model.parameters()")
    return [p._grad for p in dict.fromkeys(tensors) if p._grad is not None]


def _norm(g: Array, p: float) -> float:
    flat = g.ravel("K")
    if p == 2 and 1e-30 < (squares := float(flat @ flat)) < math.inf:
        return math.sqrt(squares)
    # In float64, so that a gradient that has exploded does not overflow when it is squared.
    return float(np.linalg.norm(flat.astype(np.float64), p)) if flat.size else 0.0


@np.errstate(all="ignore")
def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scale all gradients together, so that their norm is at most `max_norm`.

    Returns the norm before clipping. If that is NaN or ∞, no scale can mend it, and scaling would
    spread it to every gradient: they are left as they are, for the caller to skip the step.
    """
    if not max_norm >= 0:
        raise InputError(f"clip_grad_norm_: max_norm cannot be negative, got {max_norm}")
    gradients, p = _gradients(parameters), float(norm_type)
    total = _norm(np.array([_norm(g._array, p) for g in gradients]), p)
    if not math.isfinite(total) and error_if_nonfinite:
        raise InputError(f"clip_grad_norm_: the norm of the gradients is {total}")
    scale = float(max_norm) / (total + 1e-6)
    if math.isfinite(total) and scale < 1:
        for g in gradients:
            g._array *= scale
            g._writes[0] += 1
    return wrap(np.array(total, gradients[0]._array.dtype if gradients else np.float32))


def clip_grad_value_(
    parameters: Tensor | Iterable[Tensor], clip_value: float, foreach: bool | None = None
) -> None:
    """Hold each element of each gradient within ±clip_value."""
    if not clip_value >= 0:
        raise InputError(f"clip_grad_value_: clip_value cannot be negative, got {clip_value}")
    for g in _gradients(parameters):
        g.detach().clamp_(-clip_value, clip_value)

"""Clipping, the cure for exploding gradients."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from npseq import cores
from npseq.autograd.blocks import BLOCK
from npseq.autograd.graph import wrap
from npseq.errors import InputError, warn
from npseq.ops import reductions
from npseq.ops.kernels import ONE
from npseq.ops.operation import Array
from npseq.tensors import Tensor

Result = TypeVar("Result")


def _gradients(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    is_many = isinstance(parameters, Iterable) and not isinstance(parameters, Tensor)
    tensors = list(parameters) if is_many else [parameters]
    if not tensors and isinstance(parameters, Iterator):
        warn("clipping: got no parameters. Was the iterator used up?")
    known = [p for p in tensors if isinstance(p, Tensor)]
    if len(known) < len(tensors):
        raise TypeError("clipping: expected tensors, such as model.parameters()")
    return [p._grad for p in dict.fromkeys(known) if p._grad is not None]


def _on_parts(function: Callable[[Array], Result], gradients: list[Tensor]) -> list[Result]:
    """The function of each gradient, or of each part of a large one, on all cores."""
    arrays = [np.atleast_1d(g._array) for g in gradients if g._array.size]
    if sum(g.size for g in arrays) < 4 * BLOCK:
        return cores.alone(list, map(function, arrays))
    parts = [
        g[span]
        for g in arrays
        for span in cores.spans(len(g), min(len(g), g.size // (2 * BLOCK) + 1))
    ]
    return cores.each(function, parts)


def _norm(g: Array, p: float) -> float:
    flat = g.ravel("K")
    if p == 2 and flat.itemsize > 2 and 1e-30 < (squares := float(flat @ flat)) < math.inf:
        return math.sqrt(squares)
    flat = flat.astype(np.float64)  # the slow way, which neither overflows nor vanishes
    if p == 0 or math.isinf(p):
        return float(np.linalg.norm(flat, p)) if flat.size else 0.0
    return float(reductions.norm(flat, (0,), False, p)[0])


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
    total = _norm(np.array(_on_parts(lambda g: _norm(g, p), gradients)), p)
    if not math.isfinite(total) and error_if_nonfinite:
        raise InputError(f"clip_grad_norm_: the norm of the gradients is {total}")
    scale = float(max_norm) / (total + 1e-6)
    if math.isfinite(total) and scale < 1:
        # In float16 the scale itself could round to 0.
        _on_parts(lambda g: np.multiply(g, scale, g, dtype=np.result_type(g, ONE)), gradients)
        for g in gradients:
            g._writes[0] += 1
    return wrap(np.array(total, max([g._array.dtype for g in gradients], default=np.float32)))


def clip_grad_value_(
    parameters: Tensor | Iterable[Tensor], clip_value: float, foreach: bool | None = None
) -> None:
    """Hold each element of each gradient within ±clip_value."""
    if not clip_value >= 0:
        raise InputError(f"clip_grad_value_: clip_value cannot be negative, got {clip_value}")
    for g in _gradients(parameters):
        g.detach().clamp_(-clip_value, clip_value)

"""Dropout."""

from functools import cache

import numpy as np

from npseq.ops import random
from npseq.ops.operation import Array, Backward, Gradients, operation

EXACT_UP_TO = 16_384  # elements


def draw_mask(like: Array, p: float) -> Array:
    """Which elements are kept, in row-major order: each with probability 1 − p.

    A small mask is PyTorch's own. A large one would cost ten times what it needs to, so it comes
    from a quicker generator that this one starts, with p to the nearest 2⁻¹⁶.
    """
    if p == 1:
        return np.zeros(like.shape, bool)
    if like.size <= EXACT_UP_TO:
        return (random.default().uniform(like.size, double=True) < 1 - p).reshape(like.shape)
    quick, start = _quick_generator(), {"state": random.default().long_words(4).astype(np.uint64)}
    quick.state = {"bit_generator": "SFC64", "state": start, "has_uint32": 0, "uinteger": 0}  # type: ignore[typeddict-item]
    draws = quick.random_raw(like.size // 4 + 1).view(np.uint16)  # four elements to a draw
    return (draws[: like.size] >= round(p * 2**16)).reshape(like.shape)


@cache
def _quick_generator() -> "np.random.SFC64":
    return np.random.SFC64()


@operation(kind="pointwise", rows="x kept", cost=4)
def dropout(x: Array, kept: Array, p: float) -> tuple[Array, Backward]:
    """y = x · kept / (1 − p),  whose mean is x.  So  dx = dy · kept / (1 − p)."""
    scale = 1 / (1 - p) if p < 1 else 0

    def backward(dy: Array) -> Gradients:
        return (dy * kept * scale,)

    return x * kept * scale, backward

"""Dropout."""

import numpy as np

from npseq.ops.operation import Array, Backward, Gradients, operation
from npseq.ops.random import generator


def draw_mask(like: Array, p: float) -> Array:
    """Which elements are kept: each with probability 1 − p, to the nearest 2⁻¹⁶."""
    # One 64-bit draw decides four elements, which is far cheaper than a float for each.
    draws = generator().bit_generator.random_raw(like.size // 4 + 1).view(np.uint16)
    return (draws[: like.size] >= round(p * 2**16)).reshape(like.shape)


@operation(kind="pointwise")
def dropout(x: Array, kept: Array, p: float) -> tuple[Array, Backward]:
    """y = x · kept / (1 − p),  whose mean is x.  So  dx = dy · kept / (1 − p)."""
    scale = 1 / (1 - p) if p < 1 else 0

    def backward(dy: Array) -> Gradients:
        return (dy * kept * scale,)

    return x * kept * scale, backward

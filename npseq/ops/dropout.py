"""Dropout."""

import numpy as np

from npseq.ops.operation import Array, Backward, Gradients, operation
from npseq.ops.random import generator


def dropout_mask(like: Array, p: float) -> Array:
    """0 with probability p (to the nearest 2⁻¹⁶), else 1/(1 − p), so that its mean is 1."""
    # One 64-bit draw decides four elements, which is far cheaper than a float for each.
    draws = generator().bit_generator.random_raw(like.size // 4 + 1).view(np.uint16)
    mask = np.empty_like(like, order="C" if 0 in like.strides else "K")
    flat = mask.ravel("K")  # in the order of memory, whatever the layout
    flat[:] = draws[: like.size] >= round(p * 2**16)
    flat *= 1 / (1 - p) if p < 1 else 0
    return mask


@operation(kind="pointwise")
def dropout(x: Array, p: float) -> tuple[Array, Backward]:
    """y = x · mask,  so  dx = dy · mask,  with the same mask."""
    mask = dropout_mask(x, p)

    def backward(dy: Array) -> Gradients:
        return (dy * mask,)

    return x * mask, backward

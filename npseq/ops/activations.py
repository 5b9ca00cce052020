"""Elementwise nonlinearities."""

import math

import numpy as np

from npseq.ops.kernels import ONE, SMALL, keep, normal_cdf, normal_density, own_copy, sigmoid_
from npseq.ops.operation import Array, Backward, Gradients, operation


@operation(reads="y", kind="pointwise")
def tanh(x: Array) -> tuple[Array, Backward]:
    """y = tanh x,  so  dx = dy · (1 − y²)."""
    y = np.tanh(x)

    def backward(dy: Array) -> Gradients:
        return (dy * (ONE - y * y),)

    return y, backward


@operation(reads="y", kind="pointwise")
def sigmoid(x: Array) -> tuple[Array, Backward]:
    """y = 1 / (1 + e⁻ˣ),  so  dx = dy · y · (1 − y)."""
    y = sigmoid_(own_copy(x))

    def backward(dy: Array) -> Gradients:
        return (dy * y * (ONE - y),)

    return y, backward


@operation(reads="y", kind="pointwise")
def relu(x: Array) -> tuple[Array, Backward]:
    """y = max(x, 0),  so  dx = dy where y > 0, and 0 elsewhere."""
    # `maximum` is vectorised against a row of zeros, and not against the number 0.
    y = np.maximum(x, 0 if x.size < SMALL else np.zeros(x.shape[-1], x.dtype))

    def backward(dy: Array) -> Gradients:
        return (keep(y > 0, dy),)

    return y, backward


@operation(reads="x", kind="pointwise")
def gelu(x: Array) -> tuple[Array, Backward]:
    """y = x · Φ(x),  where Φ is the standard normal distribution function.

    Φ′ is the density φ(x) = exp(−x²/2) / √2π,  so  dx = dy · (Φ(x) + x · φ(x)).
    """
    cdf = normal_cdf(x)

    def backward(dy: Array) -> Gradients:
        return (dy * (cdf + x * normal_density(x)),)

    return x * cdf, backward


@operation(reads="x", kind="pointwise")
def gelu_tanh(x: Array) -> tuple[Array, Backward]:
    """y = x · ½(1 + tanh u) = x · s,  where  s = σ(2u)  and  u = √(2/π) · (x + 0.044715 x³).

    dx = dy · (s + x · s(1 − s) · 2u′),  with  u′ = √(2/π) · (1 + 3 · 0.044715 x²).
    """
    k, cubic = 2 * math.sqrt(2 / math.pi), 0.044715
    s = sigmoid_(np.asarray(x * (k + k * cubic * x * x)))

    def backward(dy: Array) -> Gradients:
        bend = x * s * (ONE - s)  # taken first: it is 0 long before x² overflows
        return (dy * (s + k * bend + 3 * k * cubic * bend * x * x),)

    return x * s, backward

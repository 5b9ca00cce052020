"""Elementwise nonlinearities."""

import math

import numpy as np

from npseq.ops import kernels
from npseq.ops.kernels import keep, standard_normal
from npseq.ops.operation import Array, Backward, Gradients, operation


@operation(reads="y", kind="pointwise", rows="x", cost=16)
def tanh(x: Array) -> tuple[Array, Backward]:
    """y = tanh x,  so  dx = dy · (1 − y²)."""
    y = np.tanh(x)

    def backward(dy: Array) -> Gradients:
        return (dy * (1 - y**2),)

    return y, backward


@operation(reads="y", kind="pointwise", rows="x", cost=12)
def sigmoid(x: Array) -> tuple[Array, Backward]:
    """y = 1 / (1 + e⁻ˣ),  so  dx = dy · y · (1 − y)."""
    y = kernels.sigmoid(x)

    def backward(dy: Array) -> Gradients:
        return (dy * y * (1 - y),)

    return y, backward


@operation(reads="y", kind="pointwise", rows="x", cost=2)
def relu(x: Array) -> tuple[Array, Backward]:
    """y = max(x, 0),  so  dx = dy where y > 0, and 0 elsewhere."""
    y = kernels.positive_part(x)

    def backward(dy: Array) -> Gradients:
        return (keep(y > 0, dy),)

    return y, backward


@operation(reads="x", kind="pointwise", rows="x", cost=26)
def gelu(x: Array) -> tuple[Array, Backward]:
    """y = x · Φ(x),  where Φ is the standard normal distribution function.

    Φ′ is the density φ(x) = exp(−x²/2) / √2π,  so  dx = dy · (Φ(x) + x · φ(x)).
    """
    Phi, phi = standard_normal(x)

    def backward(dy: Array) -> Gradients:
        return (dy * (Phi + x * phi),)

    return x * Phi, backward


@operation(reads="x", kind="pointwise", rows="x", cost=20)
def gelu_tanh(x: Array) -> tuple[Array, Backward]:
    """y = x · ½(1 + tanh u) = x · s,  where  s = σ(2u)  and  u = √(2/π) · (x + 0.044715 x³).

    dx = dy · (s + x · s(1 − s) · 2u′),  with  u′ = √(2/π) · (1 + 3 · 0.044715 x²).
    """
    k, cubic = 2 * math.sqrt(2 / math.pi), 0.044715
    s = kernels.sigmoid(x * (k + k * cubic * x * x))

    def backward(dy: Array) -> Gradients:
        bend = x * s * (1 - s)  # taken first: it is 0 long before x² overflows
        return (dy * (s + k * bend + 3 * k * cubic * bend * x * x),)

    return x * s, backward


@operation(reads="x", kind="pointwise", rows="x", cost=14)
def silu(x: Array) -> tuple[Array, Backward]:
    """y = x · s,  where  s = σ(x).

    s′ = s(1 − s),  so by the product rule  dx = dy · s · (1 + x · (1 − s)).
    """
    s = kernels.sigmoid(x)

    def backward(dy: Array) -> Gradients:
        return (dy * s * (1 + x * (1 - s)),)

    return x * s, backward


@operation(kind="pointwise", rows="x", cost=5)
def leaky_relu(x: Array, slope: float) -> tuple[Array, Backward]:
    """y = x where x > 0, and slope · x elsewhere,  so  dx = dy there, and slope · dy elsewhere."""
    up = x > 0

    def backward(dy: Array) -> Gradients:
        return (keep(up, dy) + keep(~up, slope * dy),)

    return keep(up, x) + keep(~up, slope * x), backward


@operation(kind="pointwise", rows="x", cost=30)
def softplus(x: Array, beta: float, threshold: float) -> tuple[Array, Backward]:
    """y = log(1 + eᶻ) / β,  where  z = β x,  so  dx = dy · σ(z).

    log(1 + eᶻ) = max(z, 0) + log(1 + exp(−|z|)),  which cannot overflow. Past the threshold the
    last term is left out, so that  y = x  and  dx = dy.
    """
    z = beta * x
    is_straight = z > threshold
    bend = keep(~is_straight, kernels.log1p(np.exp(-np.abs(z))))
    y = (kernels.positive_part(z) + bend) / beta

    def backward(dy: Array) -> Gradients:
        return (dy * np.maximum(kernels.sigmoid(z), is_straight),)

    return y, backward

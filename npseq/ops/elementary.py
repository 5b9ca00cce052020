"""The elementary functions beyond those of arithmetic.py."""

import math

import numpy as np

from npseq.ops.operation import Array, Backward, Gradients, operation


@operation(reads="y", kind="pointwise", rows="x", cost=5)
def rsqrt(x: Array) -> tuple[Array, Backward]:
    """y = 1 / √x,  so  dx = −dy · y³ / 2."""
    y = 1 / np.sqrt(x)

    def backward(dy: Array) -> Gradients:
        return (-dy * y * y * y / 2,)

    return y, backward


@operation(reads="y", kind="pointwise", rows="x", cost=20)
def expm1(x: Array) -> tuple[Array, Backward]:
    """y = eˣ − 1,  which keeps its digits near 0,  so  dx = dy · (y + 1)."""
    y = np.expm1(x)

    def backward(dy: Array) -> Gradients:
        return (dy * (y + 1),)

    return y, backward


@operation(reads="x", kind="pointwise", rows="x", cost=20)
def log1p(x: Array) -> tuple[Array, Backward]:
    """y = log(1 + x),  which keeps its digits near 0,  so  dx = dy / (1 + x)."""

    def backward(dy: Array) -> Gradients:
        return (dy / (1 + x),)

    return np.log1p(x), backward


@operation(reads="x", kind="pointwise", rows="x", cost=12)
def log2(x: Array) -> tuple[Array, Backward]:
    """y = log x / log 2,  so  dx = dy / (x · log 2)."""

    def backward(dy: Array) -> Gradients:
        return (dy / (x * math.log(2)),)

    return np.log2(x), backward


@operation(reads="x", kind="pointwise", rows="x", cost=20)
def log10(x: Array) -> tuple[Array, Backward]:
    """y = log x / log 10,  so  dx = dy / (x · log 10)."""

    def backward(dy: Array) -> Gradients:
        return (dy / (x * math.log(10)),)

    return np.log10(x), backward


@operation(reads="y", kind="pointwise", rows="x", cost=30)
def tan(x: Array) -> tuple[Array, Backward]:
    """y = tan x,  so  dx = dy · (1 + y²)."""
    y = np.tan(x)

    def backward(dy: Array) -> Gradients:
        return (dy * (1 + y**2),)

    return y, backward


@operation(reads="x", kind="pointwise", rows="x", cost=30)
def sinh(x: Array) -> tuple[Array, Backward]:
    """y = sinh x,  so  dx = dy · cosh x."""

    def backward(dy: Array) -> Gradients:
        return (dy * np.cosh(x),)

    return np.sinh(x), backward


@operation(reads="x", kind="pointwise", rows="x", cost=30)
def cosh(x: Array) -> tuple[Array, Backward]:
    """y = cosh x,  so  dx = dy · sinh x."""

    def backward(dy: Array) -> Gradients:
        return (dy * np.sinh(x),)

    return np.cosh(x), backward

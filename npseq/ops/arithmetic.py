"""Elementwise arithmetic. Either side of a binary operation may be a Python number."""

import math

import numpy as np

from npseq.ops.kernels import choose, keep, power
from npseq.ops.operation import Array, Backward, Gradients, operation


@operation(kind="pointwise", saves=False, rows="a b")
def add(a: Array, b: Array) -> tuple[Array, Backward]:
    """y = a + b,  so  da = db = dy."""

    def backward(dy: Array) -> Gradients:
        return dy, dy

    return a + b, backward


@operation(kind="pointwise", saves=False, rows="a b")
def sub(a: Array, b: Array) -> tuple[Array, Backward]:
    """y = a − b,  so  da = dy  and  db = −dy."""

    def backward(dy: Array) -> Gradients:
        return dy, lambda: -dy

    return a - b, backward


@operation(kind="pointwise", saves=False, rows="x")
def neg(x: Array) -> tuple[Array, Backward]:
    """y = −x,  so  dx = −dy."""

    def backward(dy: Array) -> Gradients:
        return (-dy,)

    return -x, backward


@operation(reads={"a": "b", "b": "a"}, kind="pointwise", rows="a b")
def mul(a: Array, b: Array) -> tuple[Array, Backward]:
    """y = a · b,  so  da = dy · b  and  db = dy · a."""

    def backward(dy: Array) -> Gradients:
        return lambda: dy * b, lambda: dy * a

    return a * b, backward


@operation(reads={"a": "b", "b": "a b"}, kind="pointwise", rows="a b")
def div(a: Array, b: Array) -> tuple[Array, Backward]:
    """y = a / b,  so  da = dy / b  and  db = −dy · a / b²."""

    def backward(dy: Array) -> Gradients:
        return lambda: dy / b, lambda: -dy * (a / b / b)  # b² could overflow

    return a / b, backward


@operation(reads="a b", kind="pointwise", rows="a b", cost=5)
def pow(a: Array, b: Array) -> tuple[Array, Backward]:
    """y = aᵇ,  so  da = dy · b · aᵇ⁻¹  and  db = dy · aᵇ · log a.

    a⁰ is constant in a, and 0ᵇ is constant in b: there the formulas read 0 · ∞, and mean 0.
    """

    def backward(dy: Array) -> Gradients:
        return (
            lambda: keep(b != 0, dy * b * power(a, b - 1)),
            lambda: keep((a != 0) | (b < 0), dy * a**b * np.log(a, dtype=dy.dtype)),
        )

    return power(a, b), backward


@operation(reads={"b": "a b"}, kind="pointwise", rows="a b", cost=50)
def remainder(a: Array, b: Array) -> tuple[Array, Backward]:
    """y = a − b · ⌊a / b⌋.  Between its jumps the floor is flat, so

    da = dy  and  db = −dy · ⌊a / b⌋.
    """

    def backward(dy: Array) -> Gradients:
        return dy, lambda: -dy * (a // b)

    return a % b, backward


@operation(reads="y", kind="pointwise", rows="x", cost=8)
def exp(x: Array) -> tuple[Array, Backward]:
    """y = eˣ,  so  dx = dy · y."""
    y = np.exp(x)

    def backward(dy: Array) -> Gradients:
        return (dy * y,)

    return y, backward


@operation(reads="x", kind="pointwise", rows="x", cost=10)
def log(x: Array) -> tuple[Array, Backward]:
    """y = log x,  so  dx = dy / x."""

    def backward(dy: Array) -> Gradients:
        return (dy / x,)

    return np.log(x), backward


@operation(reads="y", kind="pointwise", rows="x", cost=3)
def sqrt(x: Array) -> tuple[Array, Backward]:
    """y = √x,  so  dx = dy / 2y."""
    y = np.sqrt(x)

    def backward(dy: Array) -> Gradients:
        return (dy / (2 * y),)

    return y, backward


@operation(reads="x", kind="pointwise", rows="x")
def abs(x: Array) -> tuple[Array, Backward]:
    """y = |x|,  so  dx = dy · sign x,  which is 0 at the kink."""

    def backward(dy: Array) -> Gradients:
        return (dy * np.sign(x),)

    return np.abs(x), backward


@operation(reads="x", kind="pointwise", rows="x", cost=10)
def sin(x: Array) -> tuple[Array, Backward]:
    """y = sin x,  so  dx = dy · cos x."""

    def backward(dy: Array) -> Gradients:
        return (dy * np.cos(x),)

    return np.sin(x), backward


@operation(reads="x", kind="pointwise", rows="x", cost=10)
def cos(x: Array) -> tuple[Array, Backward]:
    """y = cos x,  so  dx = −dy · sin x."""

    def backward(dy: Array) -> Gradients:
        return (-dy * np.sin(x),)

    return np.cos(x), backward


@operation(reads="x", kind="pointwise", rows="x", cost=80)
def erf(x: Array) -> tuple[Array, Backward]:
    """y = 2/√π ∫₀ˣ exp(−t²) dt,  so  dx = dy · 2/√π · exp(−x²)."""
    from scipy import special

    def backward(dy: Array) -> Gradients:
        return (dy * (2 / math.sqrt(math.pi)) * np.exp(-x * x),)

    return special.erf(x), backward


@operation(reads="a b", kind="pointwise", rows="a b", cost=2)
def maximum(a: Array, b: Array, largest: bool) -> tuple[Array, Backward]:
    """y = max(a, b) or min(a, b). The one that was chosen gets dy; a tie shares it."""

    def backward(dy: Array) -> Gradients:
        share = np.where(a == b, dy / 2, dy)
        a_lost, b_lost = (a < b, b < a) if largest else (a > b, b > a)
        return keep(~a_lost, share), keep(~b_lost, share)

    return np.maximum(a, b) if largest else np.minimum(a, b), backward


@operation(reads="x low high", kind="pointwise", rows="x low high", cost=6)
def clamp(x: Array, low: Array, high: Array) -> tuple[Array, Backward]:
    """y = min(max(x, low), high). Whichever of the three became y gets dy."""

    def backward(dy: Array) -> Gradients:
        return (
            lambda: keep((low <= x) & (x <= high), dy),
            lambda: keep((x < low) & (low <= high), dy),
            lambda: keep((x > high) | (high < low), dy),
        )

    return np.minimum(np.maximum(x, low), high), backward


@operation(reads="mask", kind="pointwise", rows="a b mask", cost=3)
def where(a: Array, b: Array, mask: Array) -> tuple[Array, Backward]:
    """y = a where the mask is true, else b. The one that was chosen gets dy."""

    def backward(dy: Array) -> Gradients:
        return lambda: keep(mask, dy), lambda: keep(~mask, dy)

    return choose(mask, a, b), backward


@operation(kind="pointwise", saves=False, moves=True)
def clone(x: Array, dtype: np.dtype, row_major: bool = False) -> tuple[Array, Backward]:
    """y = x in new memory, perhaps of another dtype,  so  dx = dy."""

    def backward(dy: Array) -> Gradients:
        return (dy,)

    # An expanded array has no layout worth keeping.
    return np.array(x, dtype, order="C" if row_major or 0 in x.strides else "K"), backward

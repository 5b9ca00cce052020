"""Initialisers. Each fills a tensor in place, outside the graph, and returns it.

A weight of shape (out, in, *kernel) sums fan_in = in · Π kernel terms on the way forward and
fan_out = out · Π kernel on the way back. Xavier's and Kaiming's scales keep the variance of
those sums from growing or shrinking layer by layer.
"""

import math

import numpy as np

from npseq.autograd.grad_mode import no_grad
from npseq.errors import InputError
from npseq.functions.creation import from_numpy
from npseq.functions.generator import Generator
from npseq.functions.random import rand_like, randn
from npseq.tensors import Tensor

__all__ = [
    "calculate_gain", "constant_", "kaiming_normal_", "kaiming_uniform_", "normal_", "ones_",
    "orthogonal_", "trunc_normal_", "uniform_", "xavier_normal_", "xavier_uniform_", "zeros_",
]  # fmt: skip

_LINEAR = ["linear", *(f"conv{kind}{n}d" for kind in ("", "_transpose") for n in (1, 2, 3))]
_GAINS = dict.fromkeys(_LINEAR, 1) | {
    "sigmoid": 1,
    "tanh": 5 / 3,
    "relu": math.sqrt(2),
    "selu": 3 / 4,
}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor on a weight's spread that makes up for what `nonlinearity` takes away.

    `param` is the negative slope of "leaky_relu" (0.01 by default).
    """
    if nonlinearity == "leaky_relu":
        slope = 0.01 if param is None else param
        return math.sqrt(2 / (1 + slope**2))
    if nonlinearity not in _GAINS:
        known = ", ".join([*_GAINS, "leaky_relu"])
        raise InputError(f"calculate_gain: nonlinearity is {nonlinearity!r}; choose from {known}")
    return _GAINS[nonlinearity]


def constant_(tensor: Tensor, val: float) -> Tensor:
    """Every element becomes `val`."""
    with no_grad():
        return tensor.fill_(val)


def zeros_(tensor: Tensor) -> Tensor:
    """Every element becomes 0."""
    return constant_(tensor, 0)


def ones_(tensor: Tensor) -> Tensor:
    """Every element becomes 1."""
    return constant_(tensor, 1)


def uniform_(
    tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draw from U(a, b)."""
    with no_grad():
        return tensor.uniform_(a, b, generator=generator)


def normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draw from N(mean, std²)."""
    with no_grad():
        return tensor.normal_(mean, std, generator=generator)


@no_grad()
def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:
    """Draw from N(mean, std²) within [a, b], by drawing again wherever a draw is rejected."""
    if not (std > 0 and a < b):
        raise InputError(f"trunc_normal_: expected std > 0 and a < b, got std={std}, a={a}, b={b}")
    below, above = (math.erf((edge - mean) / std / math.sqrt(2)) / 2 for edge in (a, b))
    is_wide = above - below > 0.3  # the share of normals that fall inside
    peak = (min(max(mean, a), b) - mean) / std

    def attempt(x: Tensor) -> Tensor:
        """Fill x, and say which of its elements are rejected."""
        if is_wide:
            x.normal_(mean, std, generator=generator)
            return (x < a) | (x > b)
        # Few normals would fall inside. Draw evenly, and keep in proportion to the bell's height.
        z = (x.uniform_(a, b, generator=generator) - mean) / std
        return rand_like(x, generator=generator).log() > (peak**2 - z**2) / 2

    rejected, again = attempt(tensor), from_numpy(np.empty_like(tensor._array))
    for _ in range(100_000):
        if not rejected.any():
            return tensor
        rejected_again = attempt(again)
        tensor[rejected] = again[rejected]
        rejected &= rejected_again
    raise InputError(f"trunc_normal_: hardly any draws of N({mean}, {std}²) fall in [{a}, {b}]")


def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draw from U(−b, b), with b = gain · √(6 / (fan_in + fan_out))."""
    bound = gain * math.sqrt(6 / sum(_fans("xavier_uniform_", tensor)))
    return uniform_(tensor, -bound, bound, generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Draw from N(0, std²), with std = gain · √(2 / (fan_in + fan_out))."""
    std = gain * math.sqrt(2 / sum(_fans("xavier_normal_", tensor)))
    return normal_(tensor, 0.0, std, generator)


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Draw from U(−b, b), with b = gain · √(3 / fan). `a` is leaky ReLU's negative slope."""
    bound = calculate_gain(nonlinearity, a) * math.sqrt(3 / _fan("kaiming_uniform_", tensor, mode))
    return uniform_(tensor, -bound, bound, generator)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Draw from N(0, std²), with std = gain / √fan. `a` is leaky ReLU's negative slope."""
    std = calculate_gain(nonlinearity, a) / math.sqrt(_fan("kaiming_normal_", tensor, mode))
    return normal_(tensor, 0.0, std, generator)


def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """A random matrix whose rows or columns, whichever are fewer, are orthonormal, times `gain`.

    Axes after the first count as one. A recurrent weight of this kind keeps the state's length.
    """
    columns, _ = _fans("orthogonal_", tensor)
    rows = tensor.shape[0]
    if tensor.numel() == 0:
        return tensor
    drawn = randn(rows, columns, dtype=tensor.dtype, generator=generator)._array.astype(np.float64)
    q, r = np.linalg.qr(drawn.T if rows < columns else drawn)
    q *= gain * np.sign(np.diag(r))  # without these signs QR favours some directions
    with no_grad():
        return tensor.copy_(from_numpy((q.T if rows < columns else q).reshape(tensor.shape)))


def _fan(name: str, tensor: Tensor, mode: str) -> int:
    fans = dict(zip(("fan_in", "fan_out"), _fans(name, tensor)))
    if mode.lower() not in fans:
        raise InputError(f"{name}: mode is {mode!r}; choose 'fan_in' or 'fan_out'")
    return fans[mode.lower()]


def _fans(name: str, tensor: Tensor) -> tuple[int, int]:
    shape = tuple(tensor.shape)
    if len(shape) < 2:
        raise InputError(
            f"{name}: expected a weight with at least 2 dimensions but got shape {shape}; "
            "for a bias use zeros_ or uniform_"
        )
    kernel = math.prod(shape[2:])
    return max(shape[1] * kernel, 1), max(shape[0] * kernel, 1)  # an empty weight has no fan

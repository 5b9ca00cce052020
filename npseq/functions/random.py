"""Random tensors, and the state of the generator behind them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from npseq.autograd.graph import wrap
from npseq.autograd.writes import write
from npseq.errors import InputError
from npseq.functions.arguments import array_of, float_array_of, public, sizes
from npseq.functions.creation import filled_by, kind_or, leaf
from npseq.ops import random
from npseq.ops.operation import Array, Shape
from npseq.ops.random import generator

if TYPE_CHECKING:
    from npseq.tensors import Tensor


def manual_seed(seed: int) -> None:
    """Make every later draw repeat: initial weights, dropout, shuffling and sampling."""
    random.seed(int(seed))


def get_rng_state() -> Tensor:
    """The generator's state, as a tensor of bytes for `set_rng_state`."""
    return wrap(random.get_state())


def set_rng_state(new_state: Tensor) -> None:
    state, expected = array_of("set_rng_state", new_state), random.get_state()
    if (state.shape, state.dtype) != (expected.shape, expected.dtype):
        raise InputError(
            f"set_rng_state: expected the {expected.size} bytes that npseq's get_rng_state gives, "
            f"got {state.size} of {state.dtype}. PyTorch's state does not carry over"
        )
    random.set_state(state)


def _drawn(draw: Any, shape: Shape, kind: Any) -> Array:
    if np.dtype(kind).kind != "f":
        raise InputError(f"random reals need a floating-point dtype, got {kind}. Use randint")
    return draw(shape, np.float64 if kind == np.float64 else np.float32).astype(kind, copy=False)


def _uniform(shape: Shape, kind: Any) -> Array:
    return _drawn(generator().random, shape, kind)


def _normal(shape: Shape, kind: Any) -> Array:
    return _drawn(generator().standard_normal, shape, kind)


rand, rand_like = filled_by("rand", _uniform, "A tensor drawn uniformly from [0, 1).")
randn, randn_like = filled_by("randn", _normal, "A tensor drawn from the standard normal.")


def _redraw(x: Tensor, draw: Any, shift: float, scale: float) -> Tensor:
    values = draw(x._array.shape, x._array.dtype)
    values *= scale
    values += shift
    write(x, (...,), wrap(values))
    return x


@public
def uniform_(input: Tensor, a: float = 0, b: float = 1, *, to: float | None = None) -> Tensor:
    """Fill with draws from the uniform distribution on [a, b). PyTorch also calls b `to`."""
    a, b = float(a), float(b if to is None else to)
    if not a <= b:
        raise InputError(f"uniform_: the lower bound {a} is above the upper bound {b}")
    return _redraw(input, _uniform, a, b - a)


@public
def normal_(input: Tensor, mean: float = 0, std: float = 1) -> Tensor:
    """Fill with draws from a normal distribution."""
    if not std >= 0:
        raise InputError(f"normal_: std cannot be negative, got {std}")
    return _redraw(input, _normal, float(mean), float(std))


@public
def randint(
    low: Any = 0,
    high: Any = None,
    size: Sequence[int] | None = None,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """Integers drawn uniformly from low to high − 1. `low` may be left out: randint(5, (2,))."""
    if size is None:
        low, high, size = 0, low, high
    elif high is None:
        low, high = 0, low
    if not isinstance(size, tuple | list):
        raise TypeError(f"randint: the size must be a tuple such as (3,), got {size!r}")
    if low >= high:
        raise InputError(f"randint: low ({low}) must be less than high ({high})")
    values = np.asarray(generator().integers(int(low), int(high), sizes((size,))))
    return leaf(values.astype(kind_or(dtype, np.int64), copy=False), device, requires_grad)


@public
def randperm(
    n: int, *, dtype: Any = None, device: Any = None, requires_grad: bool = False
) -> Tensor:
    """The integers 0 to n − 1 in a random order."""
    if n < 0:
        raise InputError(f"randperm: n cannot be negative, got {n}")
    order = generator().permutation(int(n))
    return leaf(order.astype(kind_or(dtype, np.int64), copy=False), device, requires_grad)


@public
@np.errstate(all="ignore")
def multinomial(input: Tensor, num_samples: int, replacement: bool = False) -> Tensor:
    """Draw indices in proportion to each row's weights, which need not sum to 1."""
    weights = float_array_of("multinomial", input)
    if weights.ndim not in (1, 2) or num_samples < 1 or not weights.shape[-1]:
        raise InputError(
            "multinomial: expected weights of shape (classes,) or (rows, classes) and at least one "
            f"sample, got shape {weights.shape} and num_samples={num_samples}"
        )
    rows = weights.reshape(-1, weights.shape[-1])
    cumulative = np.add.accumulate(rows, 1, np.float64)
    totals = cumulative[:, -1:]
    if not (rows.min(initial=0) >= 0 and all(0 < s < np.inf for (s,) in totals.tolist())):
        raise InputError(
            "multinomial: the weights must be finite, not negative and not all zero. "
            "Turn logits into weights with softmax"
        )
    if num_samples == 1:
        drawn = (cumulative > totals * generator().random(totals.shape)).argmax(1)
    elif replacement:
        points = totals * generator().random((len(rows), num_samples))
        drawn = np.array([c.searchsorted(p, "right") for c, p in zip(cumulative, points)], np.int64)
    else:
        if (fewest := np.count_nonzero(rows, 1).min(initial=num_samples)) < num_samples:
            raise InputError(
                f"multinomial: cannot draw {num_samples} different indices from {fewest} "
                "with a weight above zero. Pass replacement=True"
            )
        # A race of exponential clocks, each as fast as its weight: they finish in sampled order.
        times = generator().standard_exponential(rows.shape) / rows
        drawn = np.argsort(np.abs(times), 1)[:, :num_samples].copy()
    return wrap(drawn.reshape(*weights.shape[:-1], num_samples))

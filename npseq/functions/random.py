"""Random tensors. Each is filled in the order of its memory, as PyTorch fills it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Unpack

import numpy as np

from npseq import dtypes
from npseq.autograd.graph import TensorBase, wrap
from npseq.autograd.writes import write
from npseq.errors import InputError
from npseq.functions.arguments import Sizes, array_of, float_array_of, public
from npseq.functions.creation import Options, empty, empty_like
from npseq.functions.generator import Generator, stream_of
from npseq.ops.operation import Array
from npseq.ops.random import Stream, laid_out_as

if TYPE_CHECKING:
    from npseq.tensors import Tensor


def _holding(blank: Tensor, values: Array) -> Tensor:
    """A tensor that was just made, with these values in place of its own."""
    blank._array = values
    return blank


def _written(target: Tensor, values: Array) -> Tensor:
    write(target, (...,), wrap(values))
    return target


# ---- Reals. `_uniform` and `_normal` give values for x, without touching it.


def _is_double(x: Array) -> bool:
    if x.dtype.kind != "f":
        raise InputError(f"random reals need a floating-point dtype, got {x.dtype}. Use randint")
    return x.dtype == np.float64


def _uniform(x: Array, stream: Stream, a: float = 0, b: float = 1) -> Array:
    u = stream.uniform(x.size, _is_double(x))
    if (a, b) != (0, 1) or u.dtype != x.dtype:
        u *= u.dtype.type(b) - u.dtype.type(a)
        u += a
        u = u.astype(x.dtype, copy=False)
        u[u == b] = a  # rounding must not reach the open end
    return laid_out_as(x, u)


def _normal(x: Array, stream: Stream, mean: float = 0, std: float = 1) -> Array:
    double = _is_double(x)
    if x.size < 16 or not x.flags.c_contiguous:
        z = stream.normal_by_pairs(x.size)
    elif x.dtype == np.float16 and x.size % 16:  # the one type that wastes no words on its tail
        whole = stream.normal_by_sixteens(x.size - x.size % 16, double)
        z = np.append(whole[: x.size - 16], stream.normal_by_sixteens(16, double))
    else:
        z = stream.normal_by_sixteens(x.size, double)
    if (mean, std) != (0, 1):
        z *= std
        z += mean
    return laid_out_as(x, z.astype(x.dtype, copy=False))


def _like(
    draw: Callable[[Array, Stream], Array], x: Tensor, generator: Generator | None, options: Options
) -> Tensor:
    blank = empty_like(x, **options)
    layout = laid_out_as(x._array, blank._array.ravel())
    return _holding(blank, draw(layout, stream_of(generator)))


def rand(
    *shape: Sizes,
    size: Sizes | None = None,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """A tensor drawn uniformly from [0, 1)."""
    blank = empty(*shape, size=size, **options)
    return _holding(blank, _uniform(blank._array, stream_of(generator)))


def randn(
    *shape: Sizes,
    size: Sizes | None = None,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """A tensor drawn from the standard normal."""
    blank = empty(*shape, size=size, **options)
    return _holding(blank, _normal(blank._array, stream_of(generator)))


def rand_like(
    input: Tensor, *, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """`rand`, with the shape and dtype of `input`."""
    return _like(_uniform, input, generator, options)


def randn_like(
    input: Tensor, *, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """`randn`, with the shape and dtype of `input`."""
    return _like(_normal, input, generator, options)


def uniform_(
    input: Tensor,
    a: float = 0,
    b: float = 1,
    *,
    to: float | None = None,
    generator: Generator | None = None,
) -> Tensor:
    """Fill with draws from the uniform distribution on [a, b). PyTorch also calls b `to`."""
    a, b = float(a), float(b if to is None else to)
    if not 0 <= b - a < math.inf:
        raise InputError(f"uniform_: expected a finite lower bound and upper bound, got {a}, {b}")
    return _written(input, _uniform(input._array, stream_of(generator), a, b))


def normal_(
    input: Tensor, mean: float = 0, std: float = 1, *, generator: Generator | None = None
) -> Tensor:
    """Fill with draws from a normal distribution."""
    if not std >= 0:
        raise InputError(f"normal_: std cannot be negative, got {std}")
    return _written(input, _normal(input._array, stream_of(generator), float(mean), float(std)))


@public
def normal(
    mean: Tensor | float,
    std: Tensor | float = 1.0,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Draws from N(mean, std²). Give a `size`, or tensors with a value for each element.

    No gradient flows back to `mean` or `std`. For one, write  mean + std * randn_like(std).
    """
    mu, sigma = (x._array if isinstance(x, TensorBase) else float(x) for x in (mean, std))
    if not np.all(sigma >= 0):
        raise InputError(f"normal: std cannot be negative, got {np.min(sigma)}")
    if size is None:
        given = [x for x in (mean, std) if isinstance(x, TensorBase)]
        if not given:
            raise TypeError("normal: with numbers for mean and std, give a size such as (3,)")
        size = np.broadcast_shapes(np.shape(mu), np.shape(sigma))
        options.setdefault("dtype", given[0].dtype)
    drawn = randn(size, generator=generator, **options)
    drawn._array *= sigma
    drawn._array += mu
    return drawn


# ---- Integers


def _integers(name: str, x: Array, stream: Stream, low: int, high: int | None) -> Array:
    """Values for x from low to high − 1, or to the last of the integers that its type holds."""
    if x.dtype.kind == "f":
        least, most = -(2**63), 2**63 - 1
        high = 2 ** (np.finfo(x.dtype).nmant + 1) + 1 if high is None else high
    else:
        least, most = (0, 1) if x.dtype == bool else (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
    low, high = int(low), most + 1 if high is None else int(high)
    if low >= high:
        raise InputError(f"{name}: low ({low}) must be less than high ({high})")
    if low < least or high - 1 > most:
        raise InputError(f"{name}: {x.dtype} cannot hold {low} to {high - 1}")
    values = stream.integers(x.size, high - low).view(np.int64)
    if low and high - low < 2**64:
        values += low
    return laid_out_as(x, values.astype(x.dtype, copy=False))


def randint(
    low: int = 0,
    high: int | Sequence[int] | None = None,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Integers drawn uniformly from low to high − 1. `low` may be left out: randint(5, (2,))."""
    shape, end = (high, None) if size is None else (size, high)
    if not isinstance(shape, tuple | list) or isinstance(end, Sequence):
        raise TypeError(f"randint: the size must be a tuple such as (3,), got {shape!r}")
    low, end = (0, low) if end is None else (low, end)
    options["dtype"] = options.get("dtype") or dtypes.int64
    blank = empty(shape, **options)
    return _holding(blank, _integers("randint", blank._array, stream_of(generator), low, end))


def random_(
    input: Tensor,
    low: int | None = None,
    to: int | None = None,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """Fill with integers from low to `to` − 1. One bound is `to`, as in `range`.

    With no bound they run from 0 as far as the dtype holds every integer.
    """
    x, stream = input._array, stream_of(generator)
    if low is None and to is None and x.dtype == np.int32:  # here PyTorch takes one word each
        return _written(input, laid_out_as(x, (stream.words(x.size) % 2**31).astype(x.dtype)))
    low, to = (0, low) if to is None else (low or 0, to)
    return _written(input, _integers("random_", x, stream, low, to))


def randperm(n: int, *, generator: Generator | None = None, **options: Unpack[Options]) -> Tensor:
    """The integers 0 to n − 1 in a random order."""
    if n < 0:
        raise InputError(f"randperm: n cannot be negative, got {n}")
    options["dtype"] = options.get("dtype") or dtypes.int64
    blank = empty(0, **options)
    last = np.arange(max(n - 2, 0), n)
    if (last.astype(blank._array.dtype) != last).any():
        raise InputError(f"randperm: {blank.dtype} cannot hold every integer below {n}")
    order = np.asarray(stream_of(generator).permutation(int(n)))
    return _holding(blank, order.astype(blank._array.dtype, copy=False))


# ---- Choices


def bernoulli_(
    input: Tensor, p: Tensor | float = 0.5, *, generator: Generator | None = None
) -> Tensor:
    """Fill with 1 at probability p, and with 0 otherwise."""
    x = input._array
    chance = float_array_of("bernoulli", p) if isinstance(p, TensorBase) else np.array(float(p))
    if not ((chance >= 0) & (chance <= 1)).all():
        raise InputError("bernoulli: a probability must be from 0 to 1. Use sigmoid on logits")
    u = laid_out_as(x, stream_of(generator).uniform(x.size, chance.dtype == np.float64))
    return _written(input, np.asarray(u < np.broadcast_to(chance, x.shape), x.dtype))


@public
def bernoulli(
    input: Tensor, p: float | None = None, *, generator: Generator | None = None
) -> Tensor:
    """1 at the probability that each element of `input` gives (or at p), and 0 otherwise."""
    x = array_of("bernoulli", input)
    blank = wrap(np.empty(x.shape, x.dtype))
    return bernoulli_(blank, input.detach() if p is None else p, generator=generator)


@public
@np.errstate(all="ignore")
def multinomial(
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """Draw indices in proportion to each row's weights, which need not sum to 1."""
    weights, stream = float_array_of("multinomial", input), stream_of(generator)
    if weights.ndim not in (1, 2) or num_samples < 1 or not weights.shape[-1]:
        raise InputError(
            "multinomial: expected weights of shape (classes,) or (rows, classes) and at least one "
            f"sample, got shape {weights.shape} and num_samples={num_samples}"
        )
    rows = weights if weights.ndim == 2 else weights[None]
    if rows.size and not _are_weights(rows):
        raise InputError(
            "multinomial: the weights must be finite, not negative and not all zero. "
            "Turn logits into weights with softmax"
        )
    if replacement and num_samples > 1:
        drawn = _with_replacement(rows, num_samples, stream)
    else:
        drawn = _race(rows, num_samples, stream)
    return wrap(drawn if weights.ndim == 2 else drawn[0])


def _are_weights(rows: Array) -> bool:
    # argmin and argmax are far quicker than min and max on one short row, and stop at a NaN too.
    lowest, highest = rows.item(rows.argmin()), rows.item(rows.argmax())
    return lowest >= 0 and 0 < highest < math.inf and (len(rows) == 1 or bool(rows.any(1).all()))


def _race(rows: Array, n: int, stream: Stream) -> Array:
    """The first n of exponential clocks that each run as fast as their weight."""
    if n > 1 and (fewest := np.count_nonzero(rows, 1).min(initial=n)) < n:
        raise InputError(
            f"multinomial: cannot draw {n} different indices from {fewest} "
            "with a weight above zero. Pass replacement=True"
        )
    if rows.dtype == np.float64:  # so that no quotient overflows or vanishes
        rows = rows / rows.max(1, keepdims=True)
    # A clock rings after −log(1 − u) / weight, so the lowest of these rings first.
    rank = rows / np.log1p(-laid_out_as(rows, stream.uniform(rows.size, double=True)))
    return rank.argmin(1)[:, None] if n == 1 else rank.argsort(1)[:, :n].copy()


def _with_replacement(rows: Array, n: int, stream: Stream) -> Array:
    """Where n uniforms fall among each row's running totals."""
    totals = np.cumsum(rows, 1)
    # PyTorch's sums are float32's, but one that long would skew the odds, as would an overflow.
    if rows.shape[1] > 2**16 or rows.dtype == np.float16 or np.isinf(totals[:, -1]).any():
        totals = np.cumsum(rows / rows.max(1, keepdims=True).astype(np.float64), 1)
    totals = totals / totals[:, -1:]
    u = stream.uniform(len(rows) * n, double=True).reshape(-1, n)
    found = [row.searchsorted(points, "right") for row, points in zip(totals, u)]
    return np.array(found, np.int64).reshape(-1, n)

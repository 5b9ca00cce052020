"""Plain array routines, each the fast way to say something that NumPy's obvious call does slowly.

No derivatives live here. The operations call these so that their own code stays the equations.
"""

import math
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from npseq.ops.operation import Array, Index, Shape

# A 0-d array costs a ufunc half of what a Python number does, and float32 never widens a result.
ONE = np.ones((), np.float32)
SMALL = 2048  # elements; below this the cost of a call outweighs the cost of the arithmetic
LARGE_PRODUCT = 10**7  # multiplications
LONG_SUM = 4096  # terms; added one by one in float32, many more than this would drift

_FLOATS: list[Any] = [np.dtype(kind) for kind in (np.float16, np.float32, np.float64)]
_LOWEST = {kind: np.finfo(kind).min for kind in _FLOATS}
_TINY = dict(zip(_FLOATS, (0, 1e-32, 1e-302)))


def sigmoid_(z: Array) -> Array:
    """σ(z) = 1 / (1 + e⁻ᶻ), in place. Where e⁻ᶻ overflows, 1 / ∞ is the right answer, 0."""
    np.exp(np.negative(z, z), z)
    z += ONE
    return np.divide(ONE, z, z)


def log1p(x: Array) -> Array:
    """log(1 + x). NumPy's own is vectorised on few CPUs; the last term undoes the rounding of u."""
    u = ONE + x
    return np.log(u) + (x - (u - ONE)) / u.clip(0.5, 2)


def normal_cdf(x: Array) -> Array:
    """Φ(x), the standard normal distribution function."""
    if x.dtype != np.float32 or x.ndim == 0:
        from scipy import special

        return special.ndtr(x)
    # SciPy's is not vectorised. This is Abramowitz and Stegun 26.2.17, good to 7.5e-8, which is
    # as fine as float32 is:  1 − Φ(|x|) = φ(x) · Σ bₖ tᵏ,  with  t = 1 / (1 + 0.2316419 |x|).
    t = 1 / (np.abs(x) * 0.2316419 + 1)
    tail = t * 1.330274429
    for b in (-1.821255978, 1.781477937, -0.356563782, 0.319381530):
        tail += b
        tail *= t
    tail *= normal_density(x)
    return np.abs((x > 0) - tail)


def normal_density(x: Array) -> Array:
    """φ(x) = exp(−x²/2) / √2π"""
    return np.exp(x * x * -0.5 - 0.5 * math.log(2 * math.pi))


def own_copy(x: Array, dtype: Any = None) -> Array:
    """A copy in x's layout. An expanded array has none worth keeping, and becomes row-major."""
    return np.array(x, dtype, order="C" if 0 in x.strides else "K")


@cache
def reuse_freed_memory() -> None:
    """Have the memory of one training step serve the next, and not go back to the system.

    glibc hands freed memory back once there is twice as much of it as the largest block (up to
    32 MB) that was ever freed, and each page then faults in again: a fifth of a step's time. So
    free one such block, as any large array would. It is never touched, and so costs no memory.
    """
    np.empty(31 << 20, np.uint8)


def bits(x: Array) -> Array:
    """The same memory, read as integers."""
    return x.view(f"i{x.itemsize}")


def keep(mask: Array, x: Array) -> Array:
    """x where the mask is true, else 0, even where x is ∞ or NaN (which `mask * x` spreads)."""
    if x.size < SMALL:
        return np.where(mask, x, 0)
    kept = np.empty_like(x)
    np.multiply(bits(x), mask, out=bits(kept))  # `where` branches, and is ten times slower
    return kept


def flush_tiny_(x: Array) -> None:
    """Zero what is about to decay into subnormal numbers, which many CPUs multiply 40x slower."""
    x *= np.abs(x) > _TINY[x.dtype]


def as_matrix(x: Array) -> Array:
    """(..., n) as (rows, n), so that a product with it is one large product, not many small."""
    return x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def product(a: Array, b: Array) -> Array:
    """a @ b. An outer product goes by broadcasting, as `matmul` leaves BLAS for it."""
    if a.shape[-1] == 1 == b.shape[-2]:
        return a * b
    if a.ndim == 2 == b.ndim and (len(a) == 1 or a.size + b.size < SMALL):
        return a.dot(b)  # a lighter call
    if a.size > 32 * SMALL:  # a sign that this program's arrays are large
        reuse_freed_memory()
    return a @ b


def sparse_if_mostly_zero(x: Array) -> Any:
    """A large matrix that is nearly all zeros, in a form whose products skip them; else x."""
    if x.size < 32 * SMALL or 20 * np.count_nonzero(nonzero := x != 0) > x.size:
        return x
    from scipy import sparse

    rows, columns = np.divmod(np.flatnonzero(nonzero), x.shape[1])
    starts = rows.searchsorted(np.arange(len(x) + 1))
    return sparse.csr_array((x[rows, columns], columns, starts), x.shape)


def without_zero_rows(dy: Array, x: Array) -> tuple[Array, Array, Callable[[Array], Array]]:
    """dy and x without the rows where dy is all zero, as it is at padding, and a function that puts
    zero rows back into a result. Unless that would save much, nothing changes."""
    if dy.size * x.shape[1] > LARGE_PRODUCT and np.count_nonzero(dy[:, 0]) < 0.8 * len(dy):
        rows = np.flatnonzero((dy != 0).any(1))
        if len(rows) < 0.8 * len(dy):
            return dy.take(rows, 0), x.take(rows, 0), partial(with_zero_rows, rows, len(dy))
    return dy, x, np.asarray


def with_zero_rows(rows: Array, count: int, values: Array) -> Array:
    """A matrix of `count` rows: `values` at `rows`, and zeros elsewhere."""
    matrix = np.zeros((count, values.shape[1]), values.dtype)
    matrix[rows] = values
    return matrix


@lru_cache(32)
def _ones(n: int, dtype: np.dtype) -> Array:
    return np.ones(n, dtype)


@lru_cache(32)
def averager(n: int, dtype: np.dtype) -> Array:
    """The column that a matrix is multiplied by to give each row's mean."""
    return np.full((n, 1), 1 / max(n, 1), dtype)


def sum_rows(x: Array) -> Array:
    """The sum of a matrix's rows. Very many are added up in blocks, and then the blocks."""
    if len(x) > LONG_SUM:
        x = np.array([sum_rows(x[i : i + LONG_SUM]) for i in range(0, len(x), LONG_SUM)])
    return _ones(len(x), x.dtype).dot(x)


def sum_over(x: Array, axes: Shape, keepdims: Any = True) -> Array:
    """The sum over some axes. NumPy adds pairwise, and so without drift, only along memory."""
    y = None
    if x.size > LONG_SUM and x.dtype == np.float32 and x.ndim > 1:
        terms, in_order = math.prod([x.shape[axis] for axis in axes]), x.flags.c_contiguous
        if terms > LONG_SUM and not (in_order and min(axes) == x.ndim - len(axes)):
            are_rows = in_order and max(axes) == len(axes) - 1
            y = sum_rows(x.reshape(terms, -1)) if are_rows else x.sum(axes, np.float64)
    if y is None:
        return np.add.reduce(x, axes, keepdims=keepdims)
    shape = [1 if i in axes else n for i, n in enumerate(x.shape) if keepdims or i not in axes]
    return y.astype(np.float32, copy=False).reshape(shape)


def sum_along(x: Array, axis: int) -> Array:
    """The sum along an axis, which is kept. BLAS adds up short rows ten times faster."""
    if x.size >= SMALL and axis in (-1, x.ndim - 1) and x.flags.c_contiguous:
        return (as_matrix(x) @ _ones(x.shape[-1], x.dtype)).reshape(*x.shape[:-1], 1)
    return np.add.reduce(x, axis, keepdims=True)


def max_along(x: Array, axis: int) -> Array:
    """The maximum along an axis, which is kept; finite even where all is −∞."""
    return np.maximum.reduce(x, axis, keepdims=True, initial=_LOWEST[x.dtype])


def add_at(total: Array, index: Index, values: Array) -> None:
    """total[index] += values, where an index that repeats adds each time."""
    arrays = [part for part in index if type(part) is np.ndarray]
    if not arrays:
        total[index] += values
    elif (
        values.size > 64
        and len(arrays) == len(index)
        and total.flags.c_contiguous
        and all(part.dtype.kind == "i" for part in arrays)
    ):
        # `add.at` is fast only on a flat array with a flat index.
        width = math.prod(total.shape[len(index) :])
        rows = np.ravel_multi_index(index, total.shape[: len(index)], mode="wrap")
        places = rows.reshape(-1, 1) * width + np.arange(width)
        np.add.at(total.reshape(-1), places.reshape(-1), values.reshape(-1))
    else:
        np.add.at(total, index, values)

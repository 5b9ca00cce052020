"""Plain array routines, each the fast way to say something that NumPy's obvious call does slowly.

No derivatives live here. The operations call these so that their own code stays the equations.
"""

import math

import numpy as np

from npseq.ops.operation import Array, Index

# A 0-d array costs a ufunc half of what a Python number does, and float32 never widens a result.
ONE = np.ones((), np.float32)
SMALL = 2048  # elements; below this the cost of a call outweighs the cost of the arithmetic

LOWEST = {np.dtype(kind): np.finfo(kind).min for kind in (np.float16, np.float32, np.float64)}


def sigmoid_(z: Array) -> Array:
    """σ(z) = 1 / (1 + e⁻ᶻ), in place. Where e⁻ᶻ overflows, 1 / ∞ is the right answer, 0."""
    np.exp(np.negative(z, z), z)
    z += ONE
    return np.divide(ONE, z, z)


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
    x *= np.abs(x) > np.finfo(x.dtype).tiny * 1e6


def as_matrix(x: Array) -> Array:
    """(..., n) as (rows, n), so that a product with it is one large product, not many small."""
    return x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def product(a: Array, b: Array) -> Array:
    """a @ b. An outer product goes by broadcasting, as `matmul` leaves BLAS for it."""
    return a * b if a.shape[-1] == 1 == b.shape[-2] else a @ b


def sum_rows(x: Array) -> Array:
    """The sum of a matrix's rows."""
    return np.add.reduce(x, 0) if x.size < SMALL else np.ones(len(x), x.dtype) @ x


def sum_along(x: Array, axis: int) -> Array:
    """The sum along an axis, which is kept. BLAS adds up short rows ten times faster."""
    if x.size >= SMALL and axis in (-1, x.ndim - 1) and x.flags.c_contiguous:
        return (as_matrix(x) @ np.ones(x.shape[-1], x.dtype)).reshape(*x.shape[:-1], 1)
    return np.add.reduce(x, axis, keepdims=True)


def max_along(x: Array, axis: int) -> Array:
    """The maximum along an axis, which is kept; finite even where all is −∞."""
    return np.maximum.reduce(x, axis, keepdims=True, initial=LOWEST[x.dtype])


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

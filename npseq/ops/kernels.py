"""Plain array routines, each the fast way to say something that NumPy's obvious call does slowly.

No derivatives live here. The operations call these so that their own code stays the equations.
"""

import math
from functools import cache, lru_cache

import numpy as np

from npseq import cores
from npseq.ops.operation import Array, Index, Shape

# A 0-d array costs a ufunc half of what a Python number does, and float32 never widens a result.
ONE = np.ones((), np.float32)
SMALL = 2048  # elements; below this the cost of a call outweighs the cost of the arithmetic
LONG_SUM = 4096  # terms; added one by one in float32, many more than this would drift
# In multiplications: a product that BLAS would give to its threads, and one core's least share.
THREADED, SHARE = 2**18, 4 * 10**6

finfo = cache(np.finfo)


def sigmoid(z: Array) -> Array:
    """σ(z) = 1 / (1 + e⁻ᶻ).  Where e⁻ᶻ overflows, 1 / ∞ is the right answer, 0."""
    return ONE / (ONE + np.exp(-z))


def sigmoid_(z: Array) -> Array:
    """σ(z), in place."""
    z[...] = sigmoid(z)
    return z


def positive_part(x: Array) -> Array:
    """max(x, 0).  On a large array `clip` with both bounds is vectorised, and `maximum` is not."""
    return np.maximum(x, 0) if x.size < SMALL or x.dtype.kind != "f" else x.clip(0, np.inf)


def log1p(x: Array) -> Array:
    """log(1 + x). NumPy's own is vectorised on few CPUs; the last term undoes the rounding of u."""
    u = ONE + x
    return np.log(u) + (x - (u - ONE)) / u.clip(0.5, 2)


def power(a: Array, b: Array | float) -> Array:
    """aᵇ.  NumPy has a quick way to a square, but not to the cube in a hand-written GELU."""
    return a * a * a if type(b) in (int, float) and b == 3 else a**b


def standard_normal(x: Array) -> tuple[Array, Array]:
    """The distribution function Φ(x), and the density φ(x) = exp(−x²/2) / √2π."""
    phi = np.exp(x * x * -0.5 - 0.5 * math.log(2 * math.pi))
    if x.dtype != np.float32:
        from scipy import special

        return special.ndtr(x), phi
    # SciPy's is not vectorised. This is Abramowitz and Stegun 26.2.17, good to 7.5e-8, which is
    # as fine as float32 is:  1 − Φ(|x|) = φ(x) · Σ bₖ tᵏ,  with  t = 1 / (1 + 0.2316419 |x|).
    t = (1 / 0.2316419) / (np.abs(x) + 1 / 0.2316419)
    tail = t * 1.330274429
    for b in (-1.821255978, 1.781477937, -0.356563782, 0.319381530):
        tail += b
        tail *= t
    tail *= phi
    tail -= x > 0
    return np.abs(tail), phi


def bits(x: Array) -> Array:
    """The same memory, read as integers."""
    return x.view(f"i{x.itemsize}")


def keep(mask: Array, x: Array) -> Array:
    """x where the mask is true, else 0, even where x is ∞ or NaN (which `mask * x` spreads)."""
    if x.size < SMALL:
        return np.where(mask, x, 0)
    return (bits(x) * mask).view(x.dtype)  # `where` branches, and is ten times slower


def choose(mask: Array, a: Array, b: Array) -> Array:
    """`np.where`, which on large arrays is several times faster as arithmetic on their bits."""
    a, b = np.asarray(a, kind := np.result_type(a, b)), np.asarray(b, kind)
    if max(a.size, b.size) < SMALL:
        return np.where(mask, a, b)
    return (bits(a) * mask | bits(b) * ~mask).view(kind)


def without_tiny(x: Array) -> Array:
    """x, with 0 for what is about to decay into subnormal numbers, which many CPUs multiply 40
    times slower. float16 is computed as float32, where none of it is subnormal."""
    return x if x.itemsize == 2 else x * (np.abs(x) > 1e6 * finfo(x.dtype).tiny)


def magnitude(x: Array, axes: Shape) -> Array:
    """A power of two near the largest |x|. Dividing by it is exact, and leaves numbers whose
    squares neither overflow nor vanish."""
    _, exponent = np.frexp(np.abs(x).max(axes, keepdims=True, initial=0))
    return np.ldexp(x.dtype.type(0.5), exponent)


def as_matrix(x: Array) -> Array:
    """(..., n) as (rows, n), so that a product with it is one large product, not many small."""
    return x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def product(a: Array, b: Array, plus: Array | None = None, out: Array | None = None) -> Array:
    """a @ b + plus,  for matrices or stacks of them. The cores share a large one."""
    if a.size * b.shape[-1] <= THREADED and b.size <= THREADED:
        return _multiply(a, b, plus, out)
    count, is_threaded = shares(a, b), a.shape[-2] * a.shape[-1] * b.shape[-1] > THREADED
    if not (is_threaded or count > 1) or cores.leave_to_blas(is_short=count < 2):
        return _multiply(a, b, plus, out)
    if (count := min(count, cores.free_threads())) < 2:
        return cores.alone(_multiply, a, b, plus, out)
    y, job = start_product(a, b, count, count - 1, plus, out)
    job.finish()
    return y


def shares(a: Array, b: Array) -> int:
    """How many threads a @ b is worth waking. Reading b costs as much as six more rows of a."""
    return max(a.size * b.shape[-1], b.size * (a.shape[-2] + 6)) // SHARE


def start_product(
    a: Array,
    b: Array,
    count: int,
    helpers: int,
    plus: Array | None = None,
    out: Array | None = None,
) -> tuple[Array, cores.Job[Array]]:
    """The array for a @ b + plus,  and the job that fills it in `count` parts."""
    stack = a.shape[:-2] if b.ndim == 2 else np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    y = np.empty((*stack, a.shape[-2], b.shape[-1]), a.dtype) if out is None else out
    # Cut a stack between its matrices, and one matrix across its longer side.
    even = [axis - y.ndim for axis, n in enumerate(stack) if n % count == 0 or n > 4 * count]
    axis = even[0] if even else -2 if y.shape[-2] >= y.shape[-1] else -1
    parts = [
        (
            a if axis == -1 else part(a, axis, span),
            b if axis == -2 else part(b, axis, span),
            plus if plus is None else part(plus, axis, span),
            part(y, axis, span),
        )
        for span in cores.spans(y.shape[axis], min(count, y.shape[axis]))
    ]
    return y, cores.Job(lambda arrays: _multiply(*arrays), parts, helpers)


def product_like(a: Array, b: Array, like: Array) -> Array:
    """a @ b,  with its axes in the order in memory that those of `like` have."""
    if a.shape[:-1] != like.shape[:-1] or 0 in like.strides:
        return product(a, b)
    return product(a, b, out=np.empty_like(like, shape=(*a.shape[:-1], b.shape[-1])))


def _multiply(a: Array, b: Array, plus: Array | None, out: Array | None) -> Array:
    if b.size >= 8 * SMALL and out is None and 1 < a.shape[-2] <= 3:
        y = (a[..., None, :] @ b[..., None, :, :])[..., 0, :]  # row by row, b is not repacked
    elif out is None and a.ndim == 2 == b.ndim and len(a) * b.shape[1] < SMALL:
        y = a.dot(b)  # a lighter call, but one that first clears its result
    else:  # an outer product goes by broadcasting, as `matmul` leaves BLAS for it
        y = (np.multiply if a.shape[-1] == 1 == b.shape[-2] else np.matmul)(a, b, out)
    if plus is not None:
        y += plus
    return y


def part(x: Array, axis: int, span: slice) -> Array:
    """A span of an axis that is counted from the end; all of x if it is broadcast along it."""
    if x.ndim < -axis or x.shape[axis] == 1:
        return x
    return x[(..., span) + (slice(None),) * (-axis - 1)]


@lru_cache(64)
def _ones(shape: Shape, dtype: np.dtype) -> Array:
    return np.ones(shape, dtype)


def sum_rows(x: Array) -> Array:
    """The sum of a matrix's rows. Very many are added up in blocks, and then the blocks."""
    if len(x) > LONG_SUM:
        x = np.array([sum_rows(x[i : i + LONG_SUM]) for i in range(0, len(x), LONG_SUM)])
    if x.size <= THREADED:
        return _ones((len(x),), x.dtype).dot(x)
    return product(_ones((1, len(x)), x.dtype), x)[0]


def sum_over(x: Array, axes: Shape, keepdims: bool = True) -> Array:
    """The sum over some axes. Over leading axes or short rows, a product with ones is up to ten
    times faster than NumPy's sum, which is also free of drift only along memory."""
    if x.size < SMALL or x.dtype.kind != "f" or not axes:
        return np.add.reduce(x, axes, keepdims=keepdims)  # type: ignore[call-overload]
    axes = tuple([axis % x.ndim for axis in axes])
    terms, in_order = math.prod([x.shape[axis] for axis in axes]), x.flags.c_contiguous
    if in_order and min(axes) == x.ndim - len(axes):
        rows = x.reshape(-1, terms)
        y = rows.sum(1) if terms > 512 else product(rows, _ones((terms, 1), x.dtype))
    elif in_order and max(axes) == len(axes) - 1:
        y = sum_rows(x.reshape(terms, -1))
    else:
        y = x.sum(axes, np.float64 if terms > LONG_SUM else None).astype(x.dtype, copy=False)
    return y.reshape(
        [1 if i in axes else n for i, n in enumerate(x.shape) if keepdims or i not in axes]
    )


def mean_over(x: Array, axes: Shape) -> Array:
    """The mean over some axes, which are kept."""
    if axes == (-1,) and 0 < x.shape[-1] <= LONG_SUM:
        return x @ _averager(x.shape[-1], x.dtype)  # too thin a product for the threads of BLAS
    total = sum_over(x, axes)
    return total / (x.size // total.size) if x.size else total


@lru_cache(64)
def _averager(n: int, dtype: np.dtype) -> Array:
    return np.full((n, 1), 1 / n, dtype)


def centred(x: Array, axes: Shape) -> Array:
    """x − μ.  The second pass takes what rounding left of μ, which could outweigh the spread."""
    x_c = x - mean_over(x, axes)
    x_c -= mean_over(x_c, axes)
    return x_c


def sum_to(x: Array, shape: Shape) -> Array:
    """The reverse of broadcasting `shape` to x's: the sum over the copies."""
    new = x.ndim - len(shape)
    axes = (*range(new), *[new + i for i, n in enumerate(shape) if n == 1])
    return sum_over(x, axes).reshape(shape)


def max_along(x: Array, axis: int) -> Array:
    """The maximum along an axis, which is kept; finite even where all is −∞."""
    lowest = finfo(x.dtype).min
    if x.size >= SMALL and axis in (-1, x.ndim - 1) and x.flags.c_contiguous:
        # `reduceat` starts on each row in half the time that `reduce` does.
        top = np.maximum.reduceat(x.reshape(-1), np.arange(0, x.size, x.shape[-1]))
        return np.maximum(top, lowest).reshape(*x.shape[:-1], 1)
    return np.maximum.reduce(x, axis, keepdims=True, initial=lowest)


def nonzero_rows(dy: Array, work: int) -> Array | slice:
    """The rows of dy that are not all zero, as they are at padding; or all rows, unless leaving the
    others out would save much of `work` multiplications for each element."""
    if work >= 64 and dy.size * work > SHARE and np.count_nonzero(dy[:, 0]) < 0.8 * len(dy):
        rows = np.flatnonzero(np.bitwise_or.reduce(bits(dy), 1) << 1)  # the shift drops −0's sign
        if len(rows) < 0.8 * len(dy):
            return rows
    return slice(None)


def at_rows(values: Array, rows: Array | slice, count: int) -> Array:
    """A matrix of `count` rows: `values` at `rows`, and zeros elsewhere."""
    if len(values) == count:
        return values
    matrix = np.zeros((count, values.shape[1]), values.dtype)
    matrix[rows] = values
    return matrix


def padded_product(dy: Array, W: Array) -> Array:
    """dy @ W,  leaving out the rows where dy is all zero, as it is at padding."""
    rows = nonzero_rows(dy, W.shape[1])
    return at_rows(product(dy[rows], W), rows, len(dy))


def sparse_product(a: Array, b: Array) -> Array:
    """a @ b,  leaving out the zeros if a is nearly all zeros, as a gradient is after a maximum."""
    if a.size < 16 * SMALL or 20 * np.count_nonzero(nonzero := a != 0) > a.size:
        return product(a, b)
    from scipy import sparse

    rows, columns = np.divmod(np.flatnonzero(nonzero), a.shape[1])
    starts = rows.searchsorted(np.arange(len(a) + 1))
    return sparse.csr_array((a[rows, columns], columns, starts), a.shape) @ b


def minus_one_hot(p: Array, t: Index) -> Array:
    """p − one_hot(t),  in p's own memory."""
    p[t] -= 1
    return p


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
        rows = np.ravel_multi_index(arrays, total.shape[: len(index)], mode="wrap")
        places = rows.reshape(-1, 1) * width + np.arange(width)
        np.add.at(total.reshape(-1), places.reshape(-1), values.reshape(-1))
    else:
        np.add.at(total, index, values)

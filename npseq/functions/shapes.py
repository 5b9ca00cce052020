"""Functions that rearrange, join and split tensors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from npseq import dtypes
from npseq.autograd.record import apply
from npseq.errors import InputError
from npseq.functions.arguments import Dims, array_of, axes_of, axis_of, cast_to, public, sizes
from npseq.ops import arithmetic, indexing, shapes

if TYPE_CHECKING:
    from npseq.tensors import Tensor


def reshape(input: Tensor, *sized: Any, shape: Any = None) -> Tensor:
    """The same elements in another shape: a view where memory allows, else a copy."""
    array_of("reshape", input)
    shape = sizes(sized if shape is None else (shape,))
    if shape and min(shape) < -1:
        raise InputError(f"reshape: a size is 0 or more, or -1 to work it out; got {shape}")
    return apply(shapes.reshape, input, shape)


def view(input: Tensor, *shape: Any, size: Any = None) -> Tensor:
    """The same memory in another shape. It never copies."""
    y = reshape(input, *shape, shape=size)
    if y._base is None and y._array.size:
        raise InputError(
            f"view: a tensor of shape {input._array.shape} that is not contiguous cannot be viewed "
            f"as {y._array.shape}. Use .reshape(...), or .contiguous() first"
        )
    return y


@public
def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the axes from start_dim to end_dim, inclusive."""
    shape = array_of("flatten", input).shape
    first, last = (axis_of("flatten", dim, len(shape)) for dim in (start_dim, end_dim))
    if first > last:
        raise InputError(f"flatten: start_dim ({start_dim}) comes after end_dim ({end_dim})")
    merged = math.prod(shape[first : last + 1])
    return apply(shapes.reshape, input, (*shape[:first], merged, *shape[last + 1 :]))


@public
def squeeze(input: Tensor, dim: Dims = None, *more: int) -> Tensor:
    """Drop axes of length 1: those in `dim`, or all. A longer axis stays."""
    shape = array_of("squeeze", input).shape
    if type(dim) is int and not more:
        axes: Sequence[int] = (axis_of("squeeze", dim, len(shape)),)
    else:
        dims = sizes((dim, *more)) if more else dim
        axes = () if dims in ((), []) else axes_of("squeeze", dims, len(shape))
    kept = tuple([n for axis, n in enumerate(shape) if n != 1 or axis not in axes])
    return apply(shapes.reshape, input, kept)


@public
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Add an axis of length 1 at `dim`."""
    shape = array_of("unsqueeze", input).shape
    axis = axis_of("unsqueeze", dim, len(shape) + 1)
    return apply(shapes.reshape, input, (*shape[:axis], 1, *shape[axis:]))


def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swap two axes."""
    ndim = array_of("transpose", input).ndim
    a, b, axes = axis_of("transpose", dim0, ndim), axis_of("transpose", dim1, ndim), [*range(ndim)]
    if ndim:
        axes[a], axes[b] = b, a
    return apply(shapes.permute, input, axes)


def numel(input: Tensor) -> int:
    """The number of elements."""
    return array_of("numel", input).size


def t(input: Tensor) -> Tensor:
    """The transpose of a matrix."""
    if array_of("t", input).ndim > 2:
        raise InputError(f"t: expected a matrix, got shape {input._array.shape}. Use transpose")
    return transpose(input, 0, -1)


def permute(input: Tensor, *order: Any, dims: Any = None) -> Tensor:
    """Put the axes in a new order."""
    ndim = array_of("permute", input).ndim
    axes = [axis_of("permute", dim, ndim) for dim in sizes(order if dims is None else (dims,))]
    return apply(shapes.permute, input, axes)


def expand(input: Tensor, *shape: Any, size: Any = None) -> Tensor:
    """Broadcast without copying. -1 keeps an axis's length."""
    old, shape = input._array.shape, sizes(shape if size is None else (size,))
    if -1 in shape:
        new = len(shape) - len(old)
        shape = tuple(old[i - new] if n == -1 and i >= new else n for i, n in enumerate(shape))
    return apply(shapes.expand, input, shape)


def repeat(input: Tensor, *counts: Any, repeats: Any = None) -> Tensor:
    """Tile the whole tensor, as NumPy's `tile` does."""
    x, counts = input._array, sizes(counts if repeats is None else (repeats,))
    if len(counts) < x.ndim:
        raise InputError(f"repeat: got {len(counts)} counts for a tensor of shape {x.shape}")
    shape = (1,) * (len(counts) - x.ndim) + x.shape
    spaced = reshape(input, [m for n in shape for m in (1, n)])
    tiles = apply(shapes.expand, spaced, tuple(m for pair in zip(counts, shape) for m in pair))
    copied = apply(arithmetic.clone, tiles, x.dtype, True)
    return reshape(copied, [count * n for count, n in zip(counts, shape)])


def _alike(name: str, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    """The tensors, all in one dtype."""
    if not isinstance(tensors, list | tuple):
        raise TypeError(f"{name}: expected a list of tensors, got {type(tensors).__name__}")
    if not tensors:
        raise InputError(f"{name}: the list of tensors is empty")
    kinds = {array_of(name, x).dtype for x in tensors}
    return tensors if len(kinds) == 1 else [cast_to(x, dtypes.widest([*kinds])) for x in tensors]


@public
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join along an existing axis. `tensor([])` joins with anything, to start a loop."""
    xs = _alike("cat", tensors)
    if not (xs := [x for x in xs if x._array.shape != (0,)]):
        xs, dim = _alike("cat", tensors), 0
    ndim = xs[0]._array.ndim
    if ndim == 0 or any(x._array.ndim != ndim for x in xs):
        shown = " and ".join(dict.fromkeys(str(x._array.shape) for x in xs))
        raise InputError(f"cat: cannot join shapes {shown}. To join along a new axis, use stack")
    return apply(shapes.cat, *xs, axis=axis_of("cat", dim, ndim))


@public
def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join along a new axis."""
    xs = _alike("stack", tensors)
    return apply(shapes.stack, *xs, axis=axis_of("stack", dim, xs[0]._array.ndim + 1))


def _axis_to_cut(name: str, x: Tensor, dim: int) -> tuple[int, int]:
    shape = array_of(name, x).shape
    if not shape:
        raise InputError(f"{name}: a 0-d tensor has no axis to cut")
    axis = axis_of(name, dim, len(shape))
    return axis, shape[axis]


def _pieces(x: Tensor, axis: int, places: Any) -> tuple[Tensor, ...]:
    return tuple([apply(indexing.select, x, (slice(None),) * axis + (p, ...)) for p in places])


@public
def split(
    tensor: Tensor, split_size_or_sections: Any = None, dim: int = 0, *, split_size: Any = None
) -> tuple[Tensor, ...]:
    """Cut into views of a given size (the last may be shorter), or of the listed sizes."""
    axis, n = _axis_to_cut("split", tensor, dim)
    size = split_size if split_size_or_sections is None else split_size_or_sections
    if isinstance(size, list | tuple):
        lengths = sizes((size,))
    else:
        lengths = tuple(min(size, n - i) for i in range(0, n, size)) if size > 0 and n else (0,)
    if sum(lengths) != n or min(lengths, default=0) < 0:
        raise InputError(f"split: cannot cut an axis of length {n} into sizes {size}")
    ends = list(accumulate(lengths, initial=0))
    return _pieces(tensor, axis, map(slice, ends, ends[1:]))


@public
def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Cut into at most `chunks` views of equal size; the last may be shorter."""
    if chunks < 1:
        raise InputError(f"chunk: chunks must be at least 1, got {chunks}")
    _, n = _axis_to_cut("chunk", input, dim)
    return split(input, -(-n // chunks) if n else [0] * chunks, dim)


@public
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """Every slice along `dim`, as views without that axis."""
    axis, n = _axis_to_cut("unbind", input, dim)
    return _pieces(input, axis, range(n))


def narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """The view of `length` slices along `dim`, from `start` on."""
    axis, n = _axis_to_cut("narrow", input, dim)
    first, length = sizes((start + n if start < 0 else start, length))
    if not 0 <= first <= first + length <= n:
        raise InputError(f"narrow: cannot take {length} from {start} on, of an axis of {n}")
    return _pieces(input, axis, [slice(first, first + length)])[0]


def flip(input: Tensor, *axes: Any, dims: Any = None) -> Tensor:
    """A copy, reversed along `dims`."""
    dims = sizes(axes if dims is None else (dims,))
    return apply(shapes.flip, input, dims and axes_of("flip", dims, array_of("flip", input).ndim))


def roll(input: Tensor, shifts: int | Sequence[int], dims: Dims = None) -> Tensor:
    """Rotate along `dims`, or along the flattened tensor."""
    x, shifts, dims = (
        array_of("roll", input),
        sizes((shifts,)),
        () if dims is None else sizes((dims,)),
    )
    if len(shifts) != (len(dims) or 1):
        raise InputError(f"roll: got {len(shifts)} shifts for {len(dims)} dims")
    if not dims:
        return reshape(apply(shapes.roll, flatten(input), shifts, (0,)), x.shape)
    return apply(shapes.roll, input, shifts, tuple(axis_of("roll", d, x.ndim) for d in dims))

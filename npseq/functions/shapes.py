"""Functions that rearrange, join and split tensors."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Unpack

import numpy as np

from npseq import dtypes
from npseq.autograd.record import apply
from npseq.errors import InputError
from npseq.functions.arguments import (
    Along,
    Dims,
    Sizes,
    array_of,
    axes_of,
    axis_of,
    cast_to,
    let_go,
    public,
    same_dtype,
    sizes,
)
from npseq.ops import arithmetic, indexing, shapes
from npseq.ops.operation import Operation

if TYPE_CHECKING:
    from npseq.tensors import Tensor

_VIEW, _FLATTEN, _REPEAT = map(shapes.reshape.named, ("view", "flatten", "repeat"))
_SQUEEZE, _UNSQUEEZE, _UNFLATTEN = map(shapes.reshape.named, ("squeeze", "unsqueeze", "unflatten"))
_TRANSPOSE, _T, _MOVEDIM = map(shapes.permute.named, ("transpose", "t", "movedim"))
_SPLIT, _CHUNK = map(indexing.select.named, ("split", "chunk"))
_UNBIND, _NARROW = map(indexing.select.named, ("unbind", "narrow"))
_DIAG = indexing.place.named("diag")


def _reshaped(op: Operation, x: Tensor, given: tuple[Sizes, ...]) -> Tensor:
    array_of(op.name, x)
    if (shape := sizes(given)) and min(shape) < -1:
        raise InputError(f"{op.name}: a size is 0 or more, or -1 to work it out; got {shape}")
    return apply(op, x, shape)


def reshape(input: Tensor, *sized: Sizes, shape: Sizes | None = None) -> Tensor:
    """The same elements in another shape: a view where memory allows, else a copy."""
    return _reshaped(shapes.reshape, input, sized if shape is None else (shape,))


def view(input: Tensor, *shape: Sizes, size: Sizes | None = None) -> Tensor:
    """The same memory in another shape. It never copies."""
    y = _reshaped(_VIEW, input, shape if size is None else (size,))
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
    return apply(_FLATTEN, input, (*shape[:first], merged, *shape[last + 1 :]))


def unflatten(input: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    """Split one axis into several. One of the sizes may be -1."""
    shape = array_of("unflatten", input).shape
    axis, n = _axis_to_cut("unflatten", input, dim)
    known = math.prod(m for m in sizes if m != -1)
    parts = [n // known if m == -1 and known else m for m in sizes]
    if not parts or math.prod(parts) != n or min(parts) < 0 or list(sizes).count(-1) > 1:
        raise InputError(f"unflatten: cannot split an axis of length {n} into {tuple(sizes)}")
    return _reshaped(_UNFLATTEN, input, (*shape[:axis], *parts, *shape[axis + 1 :]))


def squeeze(input: Tensor, dim: Dims = None, *more: int, **also: Unpack[Along]) -> Tensor:
    """Drop axes of length 1: those in `dim`, or all. A longer axis stays."""
    shape = array_of("squeeze", input).shape
    if type(dim) is int and not (more or also):
        axes: Sequence[int] = (axis_of("squeeze", dim, len(shape)),)
    else:
        let_go("squeeze", also, "axis")
        dims = sizes((dim, *more)) if more else also.get("axis", dim)
        axes = () if dims in ((), []) else axes_of("squeeze", dims, len(shape))
    return apply(_SQUEEZE, input, [n for i, n in enumerate(shape) if n != 1 or i not in axes])


def unsqueeze(input: Tensor, dim: int | None = None, **also: Unpack[Along]) -> Tensor:
    """Add an axis of length 1 at `dim`."""
    shape = array_of("unsqueeze", input).shape
    axis = axis_of("unsqueeze", dim, len(shape) + 1, also)
    return apply(_UNSQUEEZE, input, (*shape[:axis], 1, *shape[axis:]))


def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swap two axes."""
    ndim = array_of("transpose", input).ndim
    a, b, axes = axis_of("transpose", dim0, ndim), axis_of("transpose", dim1, ndim), [*range(ndim)]
    if ndim:
        axes[a], axes[b] = b, a
    return apply(_TRANSPOSE, input, axes)


def numel(input: Tensor) -> int:
    """The number of elements."""
    return array_of("numel", input).size


def t(input: Tensor) -> Tensor:
    """The transpose of a matrix."""
    if array_of("t", input).ndim > 2:
        raise InputError(f"t: expected a matrix, got shape {input._array.shape}. Use transpose")
    return apply(_T, input, [*reversed(range(input._array.ndim))])


def permute(input: Tensor, *order: Sizes, dims: Sizes | None = None) -> Tensor:
    """Put the axes in a new order."""
    ndim = array_of("permute", input).ndim
    axes = [axis_of("permute", dim, ndim) for dim in sizes(order if dims is None else (dims,))]
    return apply(shapes.permute, input, axes)


def movedim(input: Tensor, source: Sizes, destination: Sizes) -> Tensor:
    """Move some axes to new places. The others keep their order."""
    ndim = array_of("movedim", input).ndim
    old, new = (
        axes_of("movedim", dims, ndim)[: len(sizes((dims,)))] for dims in (source, destination)
    )
    if len(old) != len(new):
        raise InputError(f"movedim: got {len(old)} axes to move, and {len(new)} places")
    axes = [axis for axis in range(ndim) if axis not in old]
    for place, axis in sorted(zip(new, old)):
        axes.insert(place, axis)
    return apply(_MOVEDIM, input, axes)


def expand(input: Tensor, *shape: Sizes, size: Sizes | None = None) -> Tensor:
    """Broadcast without copying. -1 keeps an axis's length."""
    old, new = input._array.shape, sizes(shape if size is None else (size,))
    if -1 in new:
        added = len(new) - len(old)
        new = tuple(old[i - added] if n == -1 and i >= added else n for i, n in enumerate(new))
    return apply(shapes.expand, input, new)


def broadcast(name: str, *xs: Tensor) -> list[Tensor]:
    """The tensors, expanded to one shape."""
    given = [array_of(name, x).shape for x in xs]
    try:
        shape = np.broadcast_shapes(*given)
    except ValueError:
        raise InputError(f"{name}: the shapes {given} do not broadcast") from None
    return [expand(x, shape) for x in xs]


def meshgrid(
    *tensors: Tensor | Sequence[Tensor], indexing: str | None = None
) -> tuple[Tensor, ...]:
    """For each vector, a grid that runs along its own axis. "xy" swaps the first two axes."""
    xs = [x for given in tensors for x in (given if isinstance(given, Sequence) else [given])]
    if indexing not in (None, "ij", "xy"):
        raise InputError(f"meshgrid: indexing is 'ij' or 'xy', got {indexing!r}")
    if not xs or any(array_of("meshgrid", x).ndim > 1 for x in xs):
        raise InputError("meshgrid: expected one or more vectors")
    same_dtype("meshgrid", xs[0]._array, *xs)
    axes = [*range(len(xs))]
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    lines = [x.reshape(x.numel(), *[1] * (len(xs) - 1 - axis)) for x, axis in zip(xs, axes)]
    return tuple(broadcast("meshgrid", *lines))


def tile(input: Tensor, *times: Sizes, dims: Sizes | None = None) -> Tensor:
    """`repeat`, where counts that are left out at the front are 1."""
    counts = sizes(times if dims is None else (dims,))
    return repeat(input, (1,) * (array_of("tile", input).ndim - len(counts)) + counts)


def repeat(input: Tensor, *times: Sizes, repeats: Sizes | None = None) -> Tensor:
    """Tile the whole tensor, as NumPy's `tile` does."""
    x, counts = input._array, sizes(times if repeats is None else (repeats,))
    if len(counts) < x.ndim:
        raise InputError(f"repeat: got {len(counts)} counts for a tensor of shape {x.shape}")
    shape = (1,) * (len(counts) - x.ndim) + x.shape
    spaced = reshape(input, [m for n in shape for m in (1, n)])
    tiles = apply(shapes.expand, spaced, tuple(m for pair in zip(counts, shape) for m in pair))
    copied = apply(arithmetic.clone, tiles, x.dtype, True)
    return apply(_REPEAT, copied, [count * n for count, n in zip(counts, shape)])


def _alike(name: str, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    """The tensors, all in one dtype."""
    if not isinstance(tensors, list | tuple):
        raise TypeError(f"{name}: expected a list of tensors, got {type(tensors).__name__}")
    if not tensors:
        raise InputError(f"{name}: the list of tensors is empty")
    kinds = {array_of(name, x).dtype for x in tensors}
    return tensors if len(kinds) == 1 else [cast_to(x, dtypes.widest([*kinds])) for x in tensors]


def cat(tensors: Sequence[Tensor], dim: int = 0, **also: Unpack[Along]) -> Tensor:
    """Join along an existing axis. `tensor([])` joins with anything, to start a loop."""
    given = _alike("cat", tensors)
    if not (xs := [x for x in given if x._array.shape != (0,)]):
        let_go("cat", also, "axis")
        return apply(shapes.cat, *given, axis=0)
    ndim = xs[0]._array.ndim
    if {x._array.ndim for x in xs} != {ndim or 1}:
        shown = " and ".join(dict.fromkeys(str(x._array.shape) for x in xs))
        raise InputError(f"cat: cannot join shapes {shown}. To join along a new axis, use stack")
    return apply(shapes.cat, *xs, axis=axis_of("cat", dim, ndim, also))


def concat(tensors: Sequence[Tensor], dim: int = 0, **also: Unpack[Along]) -> Tensor:
    """Another name for `cat`."""
    return cat(tensors, dim, **also)


def _with_axes(name: str, tensors: Sequence[Tensor], ndim: int) -> list[Tensor]:
    return [x.reshape((1,) * (ndim - x.ndim) + x.shape) for x in _alike(name, tensors)]


@public
def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join side by side: along axis 1, or vectors end to end."""
    xs = _with_axes("hstack", tensors, 1)
    return cat(xs, int(xs[0].ndim > 1))


@public
def vstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join along axis 0, with each vector as a row."""
    return cat(_with_axes("vstack", tensors, 2))


def stack(tensors: Sequence[Tensor], dim: int = 0, **also: Unpack[Along]) -> Tensor:
    """Join along a new axis."""
    xs = _alike("stack", tensors)
    return apply(shapes.stack, *xs, axis=axis_of("stack", dim, xs[0]._array.ndim + 1, also))


def _axis_to_cut(name: str, x: Tensor, dim: int) -> tuple[int, int]:
    shape = array_of(name, x).shape
    if not shape:
        raise InputError(f"{name}: a 0-d tensor has no axis to cut")
    axis = axis_of(name, dim, len(shape))
    return axis, shape[axis]


def _pieces(op: Operation, x: Tensor, axis: int, places: Iterable[object]) -> tuple[Tensor, ...]:
    return tuple([apply(op, x, (slice(None),) * axis + (place, ...)) for place in places])


@public
def split(
    tensor: Tensor, split_size_or_sections: Dims = None, dim: int = 0, *, split_size: Dims = None
) -> tuple[Tensor, ...]:
    """Cut into views of a given size (the last may be shorter), or of the listed sizes."""
    axis, n = _axis_to_cut("split", tensor, dim)
    size = split_size if split_size_or_sections is None else split_size_or_sections
    if isinstance(size, Sequence):
        lengths = sizes((size,))
    else:
        (step,) = sizes((size,))
        lengths = tuple(min(step, n - i) for i in range(0, n, step)) if step > 0 and n else (0,)
    if sum(lengths) != n or min(lengths, default=0) < 0:
        raise InputError(f"split: cannot cut an axis of length {n} into sizes {size}")
    ends = list(accumulate(lengths, initial=0))
    return _pieces(_SPLIT, tensor, axis, map(slice, ends, ends[1:]))


@public
def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Cut into at most `chunks` views of equal size; the last may be shorter."""
    if chunks < 1:
        raise InputError(f"chunk: chunks must be at least 1, got {chunks}")
    axis, n = _axis_to_cut("chunk", input, dim)
    step = -(-n // chunks)
    starts = range(0, n, step) if n else [0] * chunks
    return _pieces(_CHUNK, input, axis, [slice(i, i + step) for i in starts])


@public
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """Every slice along `dim`, as views without that axis."""
    axis, n = _axis_to_cut("unbind", input, dim)
    return _pieces(_UNBIND, input, axis, range(n))


def narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """The view of `length` slices along `dim`, from `start` on."""
    axis, n = _axis_to_cut("narrow", input, dim)
    first, length = sizes((start + n if start < 0 else start, length))
    if not 0 <= first <= first + length <= n:
        raise InputError(f"narrow: cannot take {length} from {start} on, of an axis of {n}")
    return _pieces(_NARROW, input, axis, [slice(first, first + length)])[0]


def unfold(input: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """The view of every `step`-th window along an axis. A new last axis runs through each."""
    axis, n = _axis_to_cut("unfold", input, dimension)
    size, step = sizes((size, step))
    if not (0 <= size <= n and step > 0):
        raise InputError(
            f"unfold: cannot take windows of {size}, {step} apart, from an axis of {n}"
        )
    return apply(shapes.unfold, input, axis, size, step)


def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """The view of a diagonal over two axes, as the last axis. A positive offset is above."""
    axes = axes_of("diagonal", (dim1, dim2), array_of("diagonal", input).ndim)
    return apply(shapes.diagonal, input, offset, axes)


@public
def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """Of a vector, the matrix with it on a diagonal. Of a matrix, a copy of that diagonal."""
    x = array_of("diag", input)
    if x.ndim == 2:
        return input.diagonal(diagonal).clone()
    if x.ndim != 1:
        raise InputError(f"diag: expected a vector or a matrix, got shape {x.shape}")
    i, n = np.arange(len(x)), len(x) + abs(diagonal)
    return apply(_DIAG, input, (i + max(-diagonal, 0), i + max(diagonal, 0)), (n, n), 0)


def flip(input: Tensor, *axes: Sizes, dims: Sizes | None = None) -> Tensor:
    """A copy, reversed along `dims`."""
    dims = sizes(axes if dims is None else (dims,))
    return apply(shapes.flip, input, dims and axes_of("flip", dims, array_of("flip", input).ndim))


def roll(input: Tensor, shifts: int | Sequence[int], dims: Dims = None) -> Tensor:
    """Rotate along `dims`, or along the flattened tensor."""
    x, shifts = array_of("roll", input), sizes((shifts,))
    dims = () if dims is None else sizes((dims,))
    if len(shifts) != (len(dims) or 1):
        raise InputError(f"roll: got {len(shifts)} shifts for {len(dims)} dims")
    if not dims:
        return reshape(apply(shapes.roll, flatten(input), shifts, (0,)), x.shape)
    return apply(shapes.roll, input, shifts, tuple(axis_of("roll", d, x.ndim) for d in dims))

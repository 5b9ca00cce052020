"""Reading and writing by index, and by mask."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, TypedDict, Unpack

import numpy as np

from npseq import dtypes
from npseq.autograd.graph import TensorBase, wrap
from npseq.autograd.record import apply
from npseq.autograd.writes import write
from npseq.errors import InputError, refuse_unsupported
from npseq.functions.arguments import (
    Operand,
    array_of,
    as_kind,
    axis_of,
    check_ids,
    let_go,
    public,
    same_dtype,
    sizes,
    stored,
)
from npseq.functions.arithmetic import mask_of
from npseq.functions.creation import to_array
from npseq.ops import arithmetic, indexing, shapes
from npseq.ops.operation import Array, Index, Operation

if TYPE_CHECKING:
    from npseq.tensors import Tensor

_GATHER, _INDEX_SELECT = map(indexing.take.named, ("gather", "index_select"))
_MASKED_SELECT, _INTERLEAVE = map(indexing.take.named, ("masked_select", "repeat_interleave"))
_MASKED_FILL, _TRIL, _TRIU = map(arithmetic.where.named, ("masked_fill", "tril", "triu"))
_PAD, _PAD_FROM_INSIDE = indexing.place.named("pad"), indexing.take.named("pad")
_ALL = slice(None)


def _part(part: object) -> object:
    """One axis's index, as an int, a slice, None, an ellipsis or an array of our own."""
    if type(part) is slice:
        if part.step is not None and part.step <= 0:
            raise InputError("index: a slice's step must be positive. To reverse, use flip")
        bounds = (part.start, part.stop, part.step)
        return slice(*[None if bound is None else operator.index(bound) for bound in bounds])
    array = np.array(part) if isinstance(part, np.ndarray) else to_array(part)
    if array.dtype == np.uint8 and isinstance(part, TensorBase):  # early PyTorch's masks
        return array != 0
    if array.dtype == bool:
        return array
    if array.dtype.kind == "f" and array.size:
        raise IndexError(f"index: indices must be integers or booleans, got {array.dtype}")
    return array.astype(np.int64, copy=False) if array.ndim else int(array)


def _resolve(x: Tensor, index: object) -> tuple[Tensor, Index, bool]:
    """(tensor, NumPy index into it, whether that index has arrays)."""
    parts, has_arrays, has_ints, has_ellipsis = [], False, False, False
    if type(index) is list and len(index) < 32 and not all(map(np.isscalar, index)):
        index = tuple(index)  # PyTorch reads x[[rows, columns]] as x[rows, columns]
    for part in index if isinstance(index, tuple) else (index,):
        if part is ...:
            has_ellipsis = True
        elif not (type(part) is int or part is None or type(part) is slice and part == _ALL):
            part = _part(part)
            has_arrays |= type(part) is np.ndarray
        has_ints |= type(part) is int
        parts.append(part)
    if not has_arrays:  # an ellipsis makes NumPy give a 0-d view, and not a scalar
        return x, tuple(parts) if has_ellipsis else (*parts, ...), False
    if has_ints:
        # PyTorch takes the integers first. NumPy counts them as arrays, which can move an axis.
        first: list[object] = []
        for part in parts:
            if type(part) is int or part is ...:
                first.append(part)
            elif part is not None:
                first += [_ALL] * (part.ndim if getattr(part, "dtype", 0) == np.bool_ else 1)
        x = apply(indexing.select, x, tuple(first))
        parts = [part for part in parts if type(part) is not int]
    return x, tuple(parts), True


def get_item(input: Tensor, index: object) -> Tensor:
    """input[index]: a view for integers and slices, a copy for index arrays and masks."""
    parts = index if type(index) is tuple else (index,)
    for part in parts:
        if type(part) is not int and (type(part) is not slice or part != _ALL):
            x, parts, has_arrays = _resolve(input, index)
            return apply(indexing.take if has_arrays else indexing.select, x, parts)
    return apply(indexing.select, input, (*parts, ...))  # as plain as x[:, t]


def set_item(input: Tensor, index: object, value: Operand) -> None:
    """input[index] = value, which is differentiable in both."""
    x, parts, _ = _resolve(input, index)
    source = stored("assignment", value, x._array.dtype)
    if isinstance(source, TensorBase) and (shape := source._array.shape)[:1] == (1,):
        # Leading axes of length 1 may be more than the target has.
        leading = next((axis for axis, n in enumerate(shape) if n != 1), len(shape))
        source = apply(shapes.reshape, source, shape[leading:])
    write(x, parts, source)


def along_axis(indices: Array, axis: int) -> Index:
    """The index that reads `indices` along one axis, and every position along the others."""
    grids = np.indices(indices.shape, sparse=True)
    return (*grids[:axis], indices, *grids[axis + 1 :])


def _checked_along_axis(name: str, x: Tensor, dim: int, index: Tensor) -> Index:
    shape, indices = array_of(name, x).shape or (1,), np.atleast_1d(array_of(name, index))
    axis = axis_of(name, dim, len(shape))
    if indices.ndim != len(shape) or any(
        m > n for i, (m, n) in enumerate(zip(indices.shape, shape)) if i != axis
    ):
        raise InputError(
            f"{name}: the index has shape {indices.shape}, but needs the same number of axes as "
            f"the input, {shape}, and to be no longer except along dim {dim}"
        )
    check_ids(name, "index", indices, shape[axis])
    return along_axis(indices.astype(np.int64), axis)


def _with_an_axis(x: Tensor) -> Tensor:
    return x if x._array.ndim else apply(shapes.reshape, x, (1,))


@public
def gather(input: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Tensor:
    """For dim=1:  y[i, j] = input[i, index[i, j]]."""
    y = apply(_GATHER, _with_an_axis(input), _checked_along_axis("gather", input, dim, index))
    return y if index._array.ndim else apply(shapes.reshape, y, ())


class Scattering(TypedDict, total=False):
    value: Operand | None
    reduce: str | None


def scatter_(
    input: Tensor, dim: int, index: Tensor, src: Operand | None = None, **how: Unpack[Scattering]
) -> Tensor:
    """For dim=1:  input[i, index[i, j]] = src[i, j],  where src may be a number.

    With reduce="add" or "multiply", the number is added or multiplied in, once for each index.
    """
    let_go("scatter_", how, "value", "reduce")
    places = _checked_along_axis("scatter_", input, dim, index)
    src = stored("scatter_", how.get("value") if src is None else src, input._array.dtype)
    if (reduce := how.get("reduce")) is not None:
        known = reduce in ("add", "multiply") and not isinstance(src, TensorBase)
        refuse_unsupported("scatter_", reduce=not known)
        ufunc, method = (np.add, input.add_) if reduce == "add" else (np.multiply, input.mul_)
        change = np.full(input._array.shape, ufunc.identity, input._array.dtype)
        with np.errstate(all="ignore"):
            ufunc.at(np.atleast_1d(change), places, change.dtype.type(src))
        return method(wrap(change))
    if isinstance(src, TensorBase):
        src = _source("scatter_", src, places)
    write(_with_an_axis(input), places, src)
    return input


def _source(name: str, src: Tensor, places: Index) -> Tensor:
    """The corner of `src` that has the index's shape."""
    have, shape = array_of(name, src).shape or (1,), np.broadcast(*places).shape
    if len(have) != len(shape) or any(map(operator.lt, have, shape)):
        raise InputError(f"{name}: src has shape {have}, smaller than the index's {shape}")
    return get_item(_with_an_axis(src), tuple(map(slice, shape)))


def scatter(
    input: Tensor, dim: int, index: Tensor, src: Operand | None = None, **how: Unpack[Scattering]
) -> Tensor:
    """`scatter_`, into a copy."""
    return scatter_(input.clone(), dim, index, src, **how)


def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """A copy in which, for dim=1:  y[i, index[i, j]] += src[i, j].  Repeated indices add up."""
    places = _checked_along_axis("scatter_add", input, dim, index)
    same_dtype("scatter_add", input._array, src)
    y = apply(
        indexing.scatter_add, _with_an_axis(input), _source("scatter_add", src, places), places
    )
    return y if input.ndim else y.reshape(())


def _slice_ids(name: str, x: Tensor, dim: int, index: Tensor) -> tuple[Index, Array]:
    """The index of all axes before `dim`, and a vector of ids along it."""
    axis, ids = axis_of(name, dim, x.ndim), array_of(name, index)
    if ids.ndim > 1 or ids.dtype.kind != "i":
        raise IndexError(
            f"{name}: the index must be a vector of integers, got {ids.dtype} {ids.shape}"
        )
    return (_ALL,) * axis, np.array(ids, np.int64, ndmin=1)


def index_add_(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1
) -> Tensor:
    """For dim=0:  input[index[i]] += alpha · source[i].  Repeated indices add up."""
    x, (before, ids) = _with_an_axis(input), _slice_ids("index_add_", input, dim, index)
    same_dtype("index_add_", x._array, source)
    check_ids("index_add_", "index", ids, x.shape[axis := len(before)])
    source, shape = _with_an_axis(source), (*x.shape[:axis], len(ids), *x.shape[axis + 1 :])
    if source.shape != shape:
        raise InputError(f"index_add_: the source has shape {source._array.shape}, not {shape}")
    touched, places = np.unique(ids, return_inverse=True)  # the other slices cost nothing
    old, terms = get_item(x, (*before, touched)), source if alpha == 1 else alpha * source
    write(
        x, (*before, touched), apply(indexing.scatter_add, old, terms.type_as(x), (*before, places))
    )
    return input


def index_fill_(input: Tensor, dim: int, index: Tensor, value: Operand) -> Tensor:
    """For dim=0:  input[index] = value."""
    before, ids = _slice_ids("index_fill_", input, dim, index)
    if isinstance(value, TensorBase) and value._array.ndim:
        raise InputError(f"index_fill_: expected one value, got shape {value._array.shape}")
    set_item(_with_an_axis(input), (*before, ids), value)
    return input


@public
def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """The slices at `index` along `dim`."""
    return _slices(_INDEX_SELECT, input, dim, array_of("index_select", index))


def _slices(op: Operation, x: Tensor, dim: int, indices: Array) -> Tensor:
    shape = array_of(op.name, x).shape
    if indices.ndim > 1 or not shape:
        raise InputError(f"{op.name}: cannot index shape {shape} with shape {indices.shape}")
    axis = axis_of(op.name, dim, len(shape))
    check_ids(op.name, "index", indices, shape[axis])
    return apply(op, x, (_ALL,) * axis + (np.array(indices, np.int64, ndmin=1),))


@public
def repeat_interleave(input: Tensor, repeats: int | Tensor, dim: int | None = None) -> Tensor:
    """Repeat each slice along `dim`, or each element, as NumPy's `repeat` does."""
    x, dim = (input.flatten(), 0) if dim is None else (input, dim)
    return _slices(_INTERLEAVE, x, dim, np.arange(x.size(dim)).repeat(to_array(repeats)))


@public
def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """The elements where the mask is true, as a vector. The two broadcast."""
    x, chosen = np.broadcast_arrays(
        array_of("masked_select", input), mask_of("masked_select", mask)._array
    )
    return apply(_MASKED_SELECT, input.expand(x.shape), (chosen.copy(),))


def masked_fill(input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    """`value` where the mask is true, else `input`."""
    return _filled(_MASKED_FILL, input, mask_of("masked_fill", mask), value)


def _filled(op: Operation, input: Tensor, mask: Tensor, value: Operand) -> Tensor:
    filler = as_kind(op.name, value, array_of(op.name, input).dtype)
    if filler._array.ndim:
        raise InputError(f"masked_fill: the value has shape {filler._array.shape}. Use where")
    try:
        y = apply(op, filler, input, mask)
    except InputError:
        raise InputError(
            f"masked_fill: a mask of shape {mask._array.shape} does not broadcast to the input's "
            f"{input._array.shape}. Axes are matched from the last; add one with .unsqueeze()"
        ) from None
    return y if y._array.flags.c_contiguous else y.contiguous()


def _above(name: str, x: Tensor, diagonal: int) -> Array:
    shape = array_of(name, x).shape
    if len(shape) < 2:
        raise InputError(f"{name}: expected a matrix or a stack of them, got shape {shape}")
    return ~np.tri(shape[-2], shape[-1], diagonal, bool)


@public
def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """The lower triangle, with zeros above the given diagonal."""
    return _filled(_TRIL, input, wrap(_above("tril", input, diagonal)), 0)


@public
def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """The upper triangle, with zeros below the given diagonal."""
    return _filled(_TRIU, input, wrap(~_above("triu", input, diagonal - 1)), 0)


def padding_row(padding_idx: int | None, rows: int) -> int | None:
    if padding_idx is not None and not -rows <= padding_idx < rows:
        raise InputError(f"Embedding: padding_idx {padding_idx} is outside the {rows} rows")
    return None if padding_idx is None else int(padding_idx) % rows


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The row of `weight` for each id."""
    if max_norm is not None or scale_grad_by_freq or sparse:
        refuse_unsupported(
            "embedding", sparse=sparse, scale_grad_by_freq=scale_grad_by_freq, max_norm=True
        )
    table = array_of("Embedding", weight)
    if table.ndim != 2:
        raise InputError(f"Embedding: expected a table of two axes, got shape {table.shape}")
    check_ids("Embedding", "id", array_of("Embedding", input), len(table))
    return apply(indexing.embedding, weight, input, padding_row(padding_idx, len(table)))


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """From ids (...) to (..., num_classes), with a 1 at each id. -1 means the largest id + 1."""
    ids = array_of("one_hot", tensor)
    if num_classes == -1 and not ids.size:
        raise InputError("one_hot: cannot tell num_classes from an empty tensor. Pass it")
    count = int(ids.max()) + 1 if num_classes == -1 else num_classes
    check_ids("one_hot", "class", ids, count)
    return wrap((ids[..., None] == np.arange(count)).astype(np.int64, order="C"))


def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Add (before, after) elements to the last axis, then to the one before it, and so on.

    A negative count cuts. The mode is "constant", "reflect", "replicate" or "circular".
    """
    shape, counts = array_of("pad", input).shape, sizes((pad,))
    if len(counts) % 2 or len(counts) > 2 * len(shape):
        raise InputError(
            f"pad: expected a pair of counts for each padded axis of {shape}, got {pad}"
        )
    modes: dict[str, Literal["reflect", "edge", "wrap"]]
    modes = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}
    if mode != "constant" and (mode not in modes or value):
        raise InputError(
            f"pad: mode is 'constant', or one of {[*modes]} with no value; got {mode!r}"
        )
    dtypes.check_holds("pad", input._array.dtype, value or 0)
    y = input if counts else input.clone()
    for axis, before, after in zip(reversed(range(len(shape))), counts[::2], counts[1::2]):
        n, whole = shape[axis], (slice(None),) * axis
        if mode == "circular" and min(before, after) < 0:  # what wraps round is what the cut leaves
            y = y[(*whole, slice(max(-before, 0), n + min(after, 0)))]
            n, before, after = y.shape[axis], max(before, 0), max(after, 0)
        too_wide = mode in ("reflect", "circular") and max(before, after) > n - (mode == "reflect")
        if n + before + after < 0 or too_wide:
            raise InputError(f"pad: cannot pad an axis of {n} by {before} and {after} ({mode})")
        left, right, start = max(before, 0), max(after, 0), max(-before, 0)
        if mode == "constant":
            grown = (*y.shape[:axis], left + n + right, *y.shape[axis + 1 :])
            y = apply(_PAD, y, (*whole, slice(left, left + n)), grown, value or 0)
        else:
            places = np.pad(np.arange(n), (left, right), modes[mode])
            y = apply(_PAD_FROM_INSIDE, y, (*whole, places))
        if min(before, after) < 0:
            y = y[(*whole, slice(start, start + n + before + after))].contiguous()
    return y

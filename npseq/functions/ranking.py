"""Functions that choose elements by size. Each finds indices, and then reads at them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple, Unpack, overload

import numpy as np

from npseq.autograd.graph import TensorBase, wrap
from npseq.autograd.record import apply
from npseq.errors import InputError
from npseq.functions.arguments import Over, array_of, axis_of, over, public
from npseq.functions.arithmetic import maximum, minimum
from npseq.functions.indexing import along_axis
from npseq.ops import indexing, reductions
from npseq.ops.operation import Array

if TYPE_CHECKING:
    from npseq.tensors import Tensor

_READ = {name: indexing.take.named(name) for name in ("max", "min", "sort", "topk")}
_MIN = reductions.max.named("min")


class Chosen(NamedTuple):
    values: Tensor
    indices: Tensor


def _chosen(name: str, x: Tensor, axis: int, indices: Array, keepdim: bool = True) -> Chosen:
    if x._array.ndim == 0:
        return Chosen(x.clone(), wrap(np.array(0)))
    index = along_axis(indices, axis)
    if not keepdim:
        index = tuple([part.squeeze(axis) for part in index])
    return Chosen(apply(_READ[name], x, index), wrap(index[axis].copy()))


def _position(name: str, x: Tensor, dim: int | None, keepdim: bool) -> Array:
    array = array_of(name, x)
    axis = None if dim is None else axis_of(name, dim, array.ndim)
    if array.ndim and (array.size if axis is None else array.shape[axis]) == 0:
        raise IndexError(f"{name}: there is nothing to choose from in shape {array.shape}")
    find = np.argmax if name.endswith("max") else np.argmin
    return np.array(find(array, axis if array.ndim else None, keepdims=keepdim), order="C")


def argmax(
    input: Tensor, dim: int | None = None, keepdim: bool = False, **also: Unpack[Over]
) -> Tensor:
    """The index of the first largest element, along `dim` or in the flattened tensor."""
    return wrap(_position("argmax", input, *over("argmax", dim, keepdim, also)))


def argmin(
    input: Tensor, dim: int | None = None, keepdim: bool = False, **also: Unpack[Over]
) -> Tensor:
    """The index of the first smallest element, along `dim` or in the flattened tensor."""
    return wrap(_position("argmin", input, *over("argmin", dim, keepdim, also)))


def _extreme(
    name: str,
    x: Tensor,
    dim: Any = None,
    keepdim: bool = False,
    other: Tensor | None = None,
    **also: Unpack[Over],
) -> Tensor | Chosen:
    dim, keepdim = over(name, dim, keepdim, also)
    if isinstance(dim, TensorBase) or other is not None:
        return (maximum if name == "max" else minimum)(x, dim if other is None else other)
    ndim = array_of(name, x).ndim
    if dim is None:
        op = reductions.max if name == "max" else _MIN
        return apply(op, x, tuple(range(ndim)), keepdim, name == "max")
    return _chosen(name, x, axis_of(name, dim, ndim), _position(name, x, dim, True), keepdim)


@overload
def max(input: Tensor, other: Tensor | None = None) -> Tensor: ...
@overload
def max(input: Tensor, dim: int, keepdim: bool = False, *, keepdims: bool = False) -> Chosen: ...
@overload
def max(input: Tensor, *, axis: int, keepdims: bool = False) -> Chosen: ...
def max(input: Tensor, *args: Any, **options: Any) -> Tensor | Chosen:
    """The largest element. With (dim, keepdim): (values, indices). With a tensor: `maximum`."""
    return _extreme("max", input, *args, **options)


@overload
def min(input: Tensor, other: Tensor | None = None) -> Tensor: ...
@overload
def min(input: Tensor, dim: int, keepdim: bool = False, *, keepdims: bool = False) -> Chosen: ...
@overload
def min(input: Tensor, *, axis: int, keepdims: bool = False) -> Chosen: ...
def min(input: Tensor, *args: Any, **options: Any) -> Tensor | Chosen:
    """As `max`, for the smallest."""
    return _extreme("min", input, *args, **options)


def _order(x: Array, axis: int, descending: bool) -> Array:
    """The indices that sort x. Equal elements keep their order, and NaN counts as largest."""
    if not descending:
        return np.argsort(x, axis, kind="stable")
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis)


@public
def sort(input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False) -> Chosen:
    """(values, indices) in order along `dim`. The sort is always stable."""
    x = np.atleast_1d(array_of("sort", input))
    axis = axis_of("sort", dim, x.ndim)
    return _chosen("sort", input, axis, _order(x, axis, descending))


@public
def argsort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False
) -> Tensor:
    """The indices of `sort`."""
    return sort(input, dim, descending).indices


@public
def topk(input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Chosen:
    """(values, indices) of the k largest or smallest along `dim`, best first."""
    x = np.atleast_1d(array_of("topk", input))
    axis, k = axis_of("topk", dim, x.ndim), int(k)
    n = x.shape[axis]
    if not 0 <= k <= n:
        raise InputError(f"topk: k must be from 0 to {n}, the length of dim {dim}; got {k}")
    if k == 1 and largest:  # greedy decoding, as tutorials write it
        return _chosen("topk", input, axis, x.argmax(axis, keepdims=True))
    if n <= 64 or k == 0:
        return _chosen("topk", input, axis, _order(x, axis, largest).take(np.arange(k), axis))
    # On a long axis, find the k first and sort only those.
    split = np.argpartition(x, n - k if largest else k - 1, axis)
    best = np.sort(split.take(np.arange(k) + (n - k) * largest, axis), axis)
    order = _order(np.take_along_axis(x, best, axis), axis, largest)
    return _chosen("topk", input, axis, np.take_along_axis(best, order, axis))

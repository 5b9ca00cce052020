"""Making tensors from data and from sizes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from npseq import dtypes
from npseq.autograd.graph import TensorBase, wrap
from npseq.autograd.writes import is_tracked
from npseq.devices import require_cpu
from npseq.errors import InputError
from npseq.functions.arguments import array_of, cast_to, operand, public, sizes
from npseq.ops.operation import Array

if TYPE_CHECKING:
    from npseq.tensors import Tensor


def leaf(array: Array, device: Any, requires_grad: bool) -> Tensor:
    if device is not None:
        require_cpu(device)
    return wrap(array).requires_grad_() if requires_grad else wrap(array)


def kind_or(dtype: Any, default: Any) -> Any:
    return default if dtype is None else dtypes.to_numpy(dtype)


def _plain(data: Any, kinds: set[Any]) -> Any:
    """Nested lists with each tensor replaced by its array. Notes the types of the items met."""
    if isinstance(data, TensorBase):
        data = data._array
    if not isinstance(data, list | tuple):
        kinds.add(getattr(data, "dtype", type(data)))
        return data
    types = set(map(type, data))
    if types <= {float, int, bool}:
        kinds |= types
        return data
    if any(is_tracked(x) and x._array.size > 1 for x in data):
        raise InputError(
            "tensor: copying a list of tensors would cut off their gradients. Use npseq.stack"
        )
    # Inside a list, a tensor of one element counts as a number.
    return [
        _plain(
            x._array.reshape(()) if isinstance(x, TensorBase) and x._array.size == 1 else x, kinds
        )
        for x in data
    ]


def to_array(data: Any, kind: Any = None) -> Array:
    """A new array. Python's floats become float32; arrays and tensors keep their type."""
    kinds: set[Any] = set()
    try:
        array = np.array(_plain(data, kinds), order="C")
    except ValueError as error:
        raise InputError(
            f"tensor: the rows must be of one length; pad them first ({error})"
        ) from None
    if kind is None or array.dtype.kind not in "biuf":
        dtypes.check_supported(array.dtype)
    if kind is None and array.dtype == np.float64:
        wide = any(isinstance(k, np.dtype) and k == np.float64 for k in kinds)
        kind = np.float64 if wide else np.float32
    if kind is None or kind == array.dtype:
        return array
    if np.dtype(kind).kind in "iu" and array.size and kinds <= {float, int, bool}:
        limits = np.iinfo(kind)
        if not limits.min <= array.min().item() <= array.max().item() <= limits.max:
            raise InputError(f"tensor: {limits.dtype} cannot hold {array.min()} to {array.max()}")
    with np.errstate(all="ignore"):
        return array.astype(kind)


@public
def tensor(
    data: Any, *, dtype: Any = None, device: Any = None, requires_grad: bool = False
) -> Tensor:
    """A new tensor with a copy of the data."""
    return leaf(to_array(data, kind_or(dtype, None)), device, requires_grad)


def is_tensor(obj: Any) -> bool:
    return isinstance(obj, TensorBase)


def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Tensor:
    """The data as a tensor, without a copy where that can be."""
    require_cpu(device)
    if isinstance(data, np.ndarray):
        data = from_numpy(data)
    if not isinstance(data, TensorBase):
        return tensor(data, dtype=dtype)
    return cast_to(data, kind_or(dtype, None))  # type: ignore[arg-type]


def from_numpy(ndarray: Array) -> Tensor:
    """A tensor on the array's own memory, of the same dtype."""
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"from_numpy: expected an ndarray, got {type(ndarray).__name__}")
    dtypes.check_supported(ndarray.dtype)
    if not ndarray.flags.c_contiguous and min(ndarray.strides) < 0:
        raise InputError("from_numpy: the array runs backwards in memory. Pass array.copy()")
    return wrap(np.asarray(ndarray))


def filled_by(name: str, fill: Callable[..., Array], doc: str) -> tuple[Any, Any]:
    """A function that takes sizes, and its `_like` form, from fill(shape, dtype)."""

    def make(
        *shape: Any,
        size: Any = None,
        dtype: Any = None,
        device: Any = None,
        requires_grad: bool = False,
    ) -> Tensor:
        shape = sizes(shape if size is None else (size,))
        if shape and min(shape) < 0:
            raise InputError(f"{name}: a size cannot be negative, got {shape}")
        return leaf(fill(shape, kind_or(dtype, np.float32)), device, requires_grad)

    def make_like(
        input: Tensor, *, dtype: Any = None, device: Any = None, requires_grad: bool = False
    ) -> Tensor:
        x = array_of(f"{name}_like", input)
        return leaf(fill(x.shape, kind_or(dtype, x.dtype)), device, requires_grad)

    make.__name__ = make.__qualname__ = name
    make_like.__name__ = make_like.__qualname__ = f"{name}_like"
    make.__doc__, make_like.__doc__ = doc, f"{doc} It has the shape and dtype of `input`."
    return public(make), public(make_like)


Maker = Callable[..., "Tensor"]
zeros: Maker
zeros_like: Maker
ones: Maker
ones_like: Maker
empty: Maker
empty_like: Maker
zeros, zeros_like = filled_by("zeros", np.zeros, "A tensor of zeros.")
ones, ones_like = filled_by("ones", np.ones, "A tensor of ones.")
# Zeros cost no more than leftovers would, and keep a run repeatable.
empty, empty_like = filled_by("empty", np.zeros, "A tensor that is meant to be filled.")


def _number(name: str, value: Any) -> Any:
    value = operand(name, value)
    return value._array.item() if isinstance(value, TensorBase) else value


@public
def full(
    size: Sequence[int],
    fill_value: float,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """A tensor of one value, whose type gives the default dtype."""
    value = to_array(_number("full", fill_value), kind_or(dtype, None))
    return leaf(np.full(sizes((size,)), value), device, requires_grad)


@public
def full_like(
    input: Tensor,
    fill_value: float,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """A tensor of one value, with the shape and dtype of `input`."""
    dtype = input.dtype if dtype is None else dtype
    return full(input.shape, fill_value, dtype=dtype, device=device, requires_grad=requires_grad)


@public
def eye(
    n: int,
    m: int | None = None,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """The n × m identity matrix."""
    return leaf(np.eye(n, m, dtype=kind_or(dtype, np.float32)), device, requires_grad)


@public
def arange(
    start: Any = 0,
    end: Any = None,
    step: Any = 1,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """start, start + step, ... up to but not including end. One argument is the end."""
    bounds = (0, start, step) if end is None else (start, end, step)
    start, end, step = (_number("arange", value) for value in bounds)
    if step == 0 or not 0 <= (end - start) / step < math.inf:
        raise InputError(f"arange: steps of {step} do not lead from {start} to {end}")
    values = start + step * np.arange(math.ceil((end - start) / step))
    kind = kind_or(dtype, dtypes.promote(0, start, end, step))
    return leaf(values.astype(kind, copy=False), device, requires_grad)


@public
def linspace(
    start: Any,
    end: Any,
    steps: int,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """`steps` evenly spaced values, from start to end inclusive."""
    values = np.linspace(_number("linspace", start), _number("linspace", end), steps)
    return leaf(values.astype(kind_or(dtype, np.float32)), device, requires_grad)

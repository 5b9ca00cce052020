"""Making tensors from data and from sizes."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, TypedDict, TypeGuard, Unpack

import numpy as np

from npseq import dtypes
from npseq.autograd.graph import TensorBase, wrap
from npseq.autograd.writes import is_tracked
from npseq.devices import Device, require_cpu
from npseq.dtypes import DType
from npseq.errors import InputError
from npseq.functions.arguments import (
    Operand,
    Sizes,
    array_of,
    cast_to,
    let_go,
    named,
    operand,
    sizes,
)
from npseq.ops.operation import Array

if TYPE_CHECKING:
    from npseq.tensors import Tensor


class Options(TypedDict, total=False):
    """The keywords of every function that makes a tensor."""

    dtype: DType
    device: Device
    requires_grad: bool
    pin_memory: bool


def made(name: str, array: Array, options: Options) -> Tensor:
    """A new leaf, as the options ask. The array is of their dtype already."""
    let_go(name, options, "dtype", "device", "requires_grad")
    return leaf(array, options.get("device"), options.get("requires_grad", False))


def leaf(array: Array, device: Device, requires_grad: bool) -> Tensor:
    if device is not None:
        require_cpu(device)
    return wrap(array).requires_grad_() if requires_grad else wrap(array)


def kind_or(dtype: DType, default: np.dtype | type | None) -> Any:
    return default if dtype is None else dtypes.to_numpy(dtype)


def _plain(data: object, kinds: set[object]) -> object:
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


def to_array(data: object, kind: np.dtype | type | None = None) -> Array:
    """A new array. Python's floats get the default dtype; arrays and tensors keep their type."""
    kinds: set[object] = set()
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
        kind = np.float64 if wide else dtypes.default()
    if kind is None or kind == array.dtype:
        return array
    if array.size and kinds <= {float, int, bool}:
        dtypes.check_holds("tensor", np.dtype(kind), array.min().item(), array.max().item())
    with np.errstate(all="ignore"):
        return array.astype(kind)


def tensor(data: object, **options: Unpack[Options]) -> Tensor:
    """A new tensor with a copy of the data."""
    if is_tracked(data) and not options.get("requires_grad"):
        advice = "Use .clone() to keep it, or .detach().clone()"
        warnings.warn(f"tensor: this copy cuts off the gradient. {advice}", stacklevel=2)
    return made("tensor", to_array(data, kind_or(options.get("dtype"), None)), options)


def is_tensor(obj: object) -> TypeGuard[Tensor]:
    return isinstance(obj, TensorBase)


def as_tensor(data: object, dtype: DType = None, device: Device = None) -> Tensor:
    """The data as a tensor, without a copy where that can be."""
    require_cpu(device)
    if isinstance(data, np.ndarray):
        data = from_numpy(data)
    return cast_to(data, kind_or(dtype, None)) if is_tensor(data) else tensor(data, dtype=dtype)


def from_numpy(ndarray: Array) -> Tensor:
    """A tensor on the array's own memory, of the same dtype."""
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"from_numpy: expected an ndarray, got {type(ndarray).__name__}")
    dtypes.check_supported(ndarray.dtype)
    if not ndarray.flags.c_contiguous and min(ndarray.strides) < 0:
        raise InputError("from_numpy: the array runs backwards in memory. Pass array.copy()")
    return wrap(np.asarray(ndarray))


class Maker(Protocol):
    def __call__(
        self, *shape: Sizes, size: Sizes | None = None, **options: Unpack[Options]
    ) -> Tensor: ...


class LikeMaker(Protocol):
    def __call__(self, input: Tensor, **options: Unpack[Options]) -> Tensor: ...


def filled_by(name: str, fill: Callable[..., Array], doc: str) -> tuple[Maker, LikeMaker]:
    """A function that takes sizes, and its `_like` form, from fill(shape, dtype)."""

    def make(*shape: Sizes, size: Sizes | None = None, **options: Unpack[Options]) -> Tensor:
        lengths = sizes(shape if size is None else (size,))
        if lengths and min(lengths) < 0:
            raise InputError(f"{name}: a size cannot be negative, got {lengths}")
        return made(name, fill(lengths, kind_or(options.get("dtype"), dtypes.default())), options)

    def make_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
        x = array_of(twin, input)
        return made(twin, fill(x.shape, kind_or(options.get("dtype"), x.dtype)), options)

    twin, like_doc = f"{name}_like", f"{doc} It has the shape and dtype of `input`."
    return named(make, name, doc), named(make_like, twin, like_doc)


zeros, zeros_like = filled_by("zeros", np.zeros, "A tensor of zeros.")
ones, ones_like = filled_by("ones", np.ones, "A tensor of ones.")
# Zeros cost no more than leftovers would, and keep a run repeatable.
empty, empty_like = filled_by("empty", np.zeros, "A tensor that is meant to be filled.")


def _number(name: str, value: Operand) -> float:
    x = operand(name, value)
    return x._array.item() if isinstance(x, TensorBase) else x


def full(size: Sizes, fill_value: Operand, **options: Unpack[Options]) -> Tensor:
    """A tensor of one value, whose type gives the default dtype."""
    value = to_array(_number("full", fill_value), kind_or(options.get("dtype"), None))
    return made("full", np.full(sizes((size,)), value), options)


def full_like(input: Tensor, fill_value: Operand, **options: Unpack[Options]) -> Tensor:
    """A tensor of one value, with the shape and dtype of `input`."""
    return full(input.shape, fill_value, **like(input, options))


def like(x: Tensor, options: Options) -> Options:
    """The options, with x's dtype unless they give one."""
    return {**options, "dtype": options.get("dtype") or x.dtype}


def eye(n: int, m: int | None = None, **options: Unpack[Options]) -> Tensor:
    """The n × m identity matrix."""
    return made("eye", np.eye(n, m, dtype=kind_or(options.get("dtype"), dtypes.default())), options)


def _series(name: str, values: Array, default: np.dtype, options: Options) -> Tensor:
    kind = kind_or(options.get("dtype"), default)
    dtypes.check_holds(name, kind, *values[:1].tolist(), *values[-1:].tolist())
    return made(name, values.astype(kind, copy=False), options)


def arange(
    start: Operand = 0, end: Operand | None = None, step: Operand = 1, **options: Unpack[Options]
) -> Tensor:
    """start, start + step, ... up to but not including end. One argument is the end."""
    bounds = (0, start, step) if end is None else (start, end, step)
    first, stop, by = (_number("arange", value) for value in bounds)
    if by == 0 or not 0 <= (stop - first) / by < math.inf:
        raise InputError(f"arange: steps of {by} do not lead from {first} to {stop}")
    values = first + by * np.arange(math.ceil((stop - first) / by))
    return _series("arange", values, dtypes.promote(0, first, stop, by), options)


def linspace(start: Operand, end: Operand, steps: int, **options: Unpack[Options]) -> Tensor:
    """`steps` evenly spaced values, from start to end inclusive."""
    values = np.linspace(_number("linspace", start), _number("linspace", end), steps)
    return _series("linspace", values, dtypes.default(), options)

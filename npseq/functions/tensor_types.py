"""`Size`, and early PyTorch's constructors, such as `LongTensor`."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, SupportsIndex, overload

import numpy as np

from npseq import devices, dtypes
from npseq.autograd.graph import wrap
from npseq.functions.arguments import cast_to, sizes
from npseq.functions.creation import from_numpy, is_tensor, to_array

if TYPE_CHECKING:
    from npseq.tensors import Tensor


class Size(tuple[int, ...]):
    """A tensor's shape."""

    __slots__ = ()

    @overload
    def __getitem__(self, i: SupportsIndex) -> int: ...
    @overload
    def __getitem__(self, i: slice) -> Size: ...
    def __getitem__(self, i: SupportsIndex | slice) -> int | Size:
        return Size(tuple.__getitem__(self, i)) if type(i) is slice else tuple.__getitem__(self, i)

    def __add__(self, other: tuple[int, ...]) -> Size:  # type: ignore[override]
        return Size(tuple.__add__(self, other))

    def __radd__(self, other: tuple[int, ...]) -> Size:
        return Size(other) + self if isinstance(other, tuple) else NotImplemented

    def __mul__(self, times: SupportsIndex) -> Size:
        return Size(tuple.__mul__(self, times))

    __rmul__ = __mul__

    def numel(self) -> int:
        return math.prod(self)

    def __repr__(self) -> str:
        return f"npseq.Size({list(self)})"


def construct(args: tuple[object, ...], kind: np.dtype | type, device: devices.Device) -> Tensor:
    """From sizes or from data. A tensor or an array of the right type shares its memory."""
    devices.require_cpu(device)
    if len(args) != 1 or isinstance(args[0], int | float | np.number | Size):
        return wrap(np.zeros(sizes(args) if args else 0, kind))
    (data,) = args
    if is_tensor(data):
        return cast_to(data, kind)[...]
    if isinstance(data, np.ndarray) and data.dtype == kind and data.flags.c_contiguous:
        return from_numpy(data)
    return wrap(to_array(data, kind))


class TensorType:
    """Early PyTorch's `FloatTensor` and its kin: a constructor, and a token for `.type()`.

    `LongTensor([5])` holds a 5, and `LongTensor(5)` has five elements.
    """

    all: list[TensorType] = []

    def __init__(self, name: str, dtype: dtypes.dtype) -> None:
        self.name, self.dtype = name, dtype
        self.all.append(self)

    def __call__(self, *args: object, device: devices.Device = None) -> Tensor:
        return construct(args, self.dtype.dtype, device)

    def __instancecheck__(self, value: object) -> bool:
        return is_tensor(value) and value.dtype is self.dtype

    def __repr__(self) -> str:
        return f"npseq.{self.name}"


FloatTensor = TensorType("FloatTensor", dtypes.float32)
DoubleTensor = TensorType("DoubleTensor", dtypes.float64)
LongTensor = TensorType("LongTensor", dtypes.int64)
IntTensor = TensorType("IntTensor", dtypes.int32)
ByteTensor = TensorType("ByteTensor", dtypes.uint8)
BoolTensor = TensorType("BoolTensor", dtypes.bool)

"""Element types, and PyTorch's rules for the type of a mixed result."""

import builtins
from typing import TypeAlias

import numpy as np

from npseq.errors import InputError

BY_NUMPY: dict[np.dtype, "dtype"] = {}


class dtype:
    """An element type. Its `dtype` is NumPy's, so NumPy accepts it wherever it takes a type."""

    def __init__(self, name: str) -> None:
        self.dtype = np.dtype(name)
        self.is_floating_point = self.dtype.kind == "f"
        self.itemsize = self.dtype.itemsize
        BY_NUMPY[self.dtype] = self

    def __repr__(self) -> str:
        return f"npseq.{self.dtype.name}"

    def __reduce__(self) -> str:
        return self.dtype.name  # a copy is the same object


# What a `dtype=` argument takes. Python's float, int and bool stand for their widest types.
DType: TypeAlias = dtype | type[float] | type[int] | None

float16, float32, float64 = dtype("float16"), dtype("float32"), dtype("float64")
int8, int16, int32, int64 = dtype("int8"), dtype("int16"), dtype("int32"), dtype("int64")
uint8, bool = dtype("uint8"), dtype("bool")

_RANK = {"b": 0, "u": 1, "i": 1, "f": 2}
_OF_NUMBER = {builtins.bool: bool.dtype, int: int64.dtype, float: float32.dtype}


def default() -> np.dtype:
    """The type of Python's floats, and of all that is made with no dtype given."""
    return _OF_NUMBER[float]


def get_default_dtype() -> dtype:
    """The floating-point type that is used where none is given. At first, float32."""
    return BY_NUMPY[default()]


def set_default_dtype(d: DType, /) -> None:
    """Choose the type of new tensors and layers, of Python's floats and of integer quotients."""
    if (kind := to_numpy(d)).kind != "f":
        raise TypeError(f"set_default_dtype: expected a floating-point dtype, got {kind}")
    _OF_NUMBER[float] = kind


class iinfo:
    """The limits of an integer type, as Python numbers."""

    def __init__(self, type: DType) -> None:
        if (kind := to_numpy(type)).kind not in "iu":
            raise TypeError(f"iinfo: expected an integer dtype, got {kind}. For floats, use finfo")
        info = np.iinfo(kind)
        self.min, self.max, self.bits, self.dtype = info.min, info.max, info.bits, kind.name

    def __repr__(self) -> str:
        return f"iinfo(min={self.min}, max={self.max}, dtype={self.dtype})"


class finfo:
    """The limits of a floating-point type, as Python numbers."""

    def __init__(self, type: DType = None) -> None:
        info = np.finfo(default() if type is None else to_numpy(type))
        self.bits, self.dtype, self.resolution = info.bits, info.dtype.name, float(info.resolution)
        self.eps, self.max, self.min = float(info.eps), float(info.max), float(info.min)
        self.tiny = self.smallest_normal = float(info.tiny)

    def __repr__(self) -> str:
        return f"finfo({', '.join(f'{name}={value}' for name, value in vars(self).items())})"


def to_numpy(kind: DType) -> np.dtype:
    """NumPy's type for an npseq dtype, or for Python's float, int or bool."""
    if isinstance(kind, dtype):
        return kind.dtype
    if kind is float or kind is int or kind is builtins.bool:
        return np.dtype(kind)
    raise TypeError(f"expected a dtype such as npseq.float32, got {kind!r}")


def check_supported(kind: np.dtype) -> None:
    if kind not in BY_NUMPY:
        raise TypeError(
            f"a tensor cannot hold NumPy's {kind}. It holds numbers, in one of "
            + ", ".join(known.name for known in BY_NUMPY)
        )


def promote(*values: np.ndarray | float) -> np.dtype:
    """The type of a result of these arrays and Python numbers.

    Arrays with axes outrank 0-d arrays, which outrank numbers. A lower rank counts only if it is of
    a higher kind (bool < integer < floating), so float32 work stays float32.
    """
    tiers: list[list[np.dtype]] = [[], [], []]
    for value in values:
        if isinstance(value, np.ndarray):
            tiers[value.ndim == 0].append(value.dtype)
        else:
            tiers[2].append(_OF_NUMBER[type(value)])
    return max(map(widest, filter(None, tiers)), key=lambda kind: _RANK[kind.kind])


def widest(kinds: list[np.dtype]) -> np.dtype:
    """NumPy's promotion, except that integers never widen a floating type."""
    return np.result_type(*([kind for kind in kinds if kind.kind == "f"] or kinds))


def check_can_store(name: str, result: np.dtype, target: np.dtype) -> None:
    if _RANK[result.kind] > _RANK[target.kind]:
        raise InputError(
            f"{name}: a {result} result cannot be stored in a tensor of {target}. "
            "Convert the tensor first, or use the form that is not in place"
        )


def check_holds(name: str, kind: np.dtype, *numbers: float) -> None:
    """Refuse a number that would wrap round in an integer type."""
    for number in numbers if kind.kind in "iu" else ():
        if not np.iinfo(kind).min <= number <= np.iinfo(kind).max:
            raise InputError(
                f"{name}: a tensor of {kind} cannot hold {number}. Use .long() or .float()"
            )

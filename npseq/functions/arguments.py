"""Reading PyTorch-style arguments: operands, sizes and axes."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

import numpy as np

from npseq import dtypes
from npseq.autograd.graph import TensorBase, wrap
from npseq.autograd.record import apply
from npseq.errors import InputError, refuse_unsupported
from npseq.ops import arithmetic
from npseq.ops.operation import Array, Shape

if TYPE_CHECKING:
    from npseq.tensors import Tensor

Operand: TypeAlias = "Tensor | float"
Dims: TypeAlias = int | Sequence[int] | None
F = TypeVar("F", bound=Callable[..., Any])

_NUMPY_NAMES = {"axis": "dim", "keepdims": "keepdim"}
_LET_GO = ("out", "layout", "memory_format", "generator")
_KEYWORDS = frozenset([*_NUMPY_NAMES, *_LET_GO, "pin_memory"])


def public(function: F) -> F:
    """Add the keywords that PyTorch takes everywhere: NumPy's names, and those we let go."""

    @functools.wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        if options and not _KEYWORDS.isdisjoint(options):
            options.pop("pin_memory", None)
            given = {name: options.pop(name, None) is not None for name in _LET_GO}
            refuse_unsupported(function.__name__, **given)
            options = {_NUMPY_NAMES.get(name, name): value for name, value in options.items()}
        return function(*args, **options)

    return cast(F, call)


def array_of(name: str, x: Any) -> Array:
    """The values of an argument that must be a tensor."""
    if not isinstance(x, TensorBase):
        raise TypeError(
            f"{name}: expected a Tensor, got {type(x).__name__}. "
            "Convert data with npseq.tensor(...), or pick the tensor out of a tuple"
        )
    return x._array


def cast_to(x: Tensor, kind: Any) -> Tensor:
    """x as a NumPy dtype, or as it is for None."""
    return x if kind is None or x._array.dtype == kind else apply(arithmetic.clone, x, kind)


def floating(name: str, x: Tensor) -> Tensor:
    """x, as float32 if it holds integers."""
    return x if array_of(name, x).dtype.kind == "f" else cast_to(x, np.float32)


def float_array_of(name: str, x: Any) -> Array:
    array = array_of(name, x)
    if array.dtype.kind != "f":
        raise InputError(
            f"{name}: expected a floating-point tensor, got {array.dtype}. Use .float()"
        )
    return array


def same_dtype(name: str, x: Array, *others: Tensor | None) -> None:
    for other in others:
        if other is None or (isinstance(other, TensorBase) and other._array.dtype is x.dtype):
            continue
        if array_of(name, other).dtype != x.dtype:
            raise InputError(
                f"{name}: the input is {x.dtype} but is used with {other._array.dtype}. "
                "Convert one of them with .float() or .double()"
            )


def operand(name: str, value: Any) -> Any:
    """A tensor or a plain Python number. A NumPy scalar is a number, so it widens nothing."""
    if isinstance(value, TensorBase) or type(value) in (float, int, bool):
        return value
    if isinstance(value, np.generic):
        return operand(name, value.item())
    if isinstance(value, np.ndarray):
        dtypes.check_supported(value.dtype)
        return wrap(value.copy())
    if isinstance(value, int | float):
        return float(value) if isinstance(value, float) else int(value)
    raise TypeError(f"{name}: expected a Tensor or a number, got {type(value).__name__}")


def promoted(name: str, a: Any, b: Any, to_float: bool = False) -> Sequence[Any]:
    """Two operands in the dtype of their result."""
    if isinstance(a, TensorBase) and (kind := a._array.dtype).kind == "f":
        same = b._array.dtype == kind if isinstance(b, TensorBase) else type(b) in (float, int)
        if same:
            return a, b
    return all_promoted(name, (a, b), to_float)


def all_promoted(name: str, values: Sequence[Any], to_float: bool = False) -> list[Any]:
    values = [operand(name, value) for value in values]
    kind = dtypes.promote(*[v._array if isinstance(v, TensorBase) else v for v in values])
    if to_float and kind.kind != "f":
        kind = np.dtype(np.float32)
    return [
        cast_to(v, kind) if isinstance(v, TensorBase) else np.array(v).astype(kind)  # type: ignore[arg-type]
        for v in values
    ]


def sizes(args: tuple[Any, ...]) -> Shape:
    """Integers given one by one or as one sequence: f(2, 3), f((2, 3)) or f([2, 3])."""
    given = args[0] if len(args) == 1 and isinstance(args[0], (tuple, list)) else args
    try:
        return tuple(map(operator.index, given))
    except TypeError:
        raise TypeError(
            f"sizes and dims must be integers, got {tuple(given)}. Divide with //, or use int()"
        ) from None


def axis_of(name: str, dim: int, ndim: int) -> int:
    """A possibly negative axis, counted from 0. A 0-d tensor accepts 0 and -1."""
    n = ndim or 1
    if not -n <= dim < n:
        raise IndexError(f"{name}: dim must be from {-n} to {n - 1} for this tensor, got {dim}")
    return operator.index(dim) % n


def axes_of(name: str, dim: Dims, ndim: int) -> Shape:
    """The axes to reduce: all of them for None."""
    dims = () if dim is None else sizes((dim,))
    axes = tuple([axis_of(name, d, ndim) for d in dims])
    if len(set(axes)) < len(axes):
        raise InputError(f"{name}: an axis appears twice in dim={dim}")
    return axes if axes and ndim else tuple(range(ndim))


def check_ids(name: str, what: str, ids: Array, count: int) -> None:
    """Ids must be integers from 0 to count − 1: NumPy would wrap a negative one round."""
    if ids.dtype.kind not in "iu":
        raise InputError(f"{name}: each {what} must be an integer, got {ids.dtype}. Use .long()")
    if not ids_in_range(ids, count):
        bad = ids[(ids < 0) | (ids >= count)].flat[0]
        raise IndexError(f"{name}: {what} {bad} is out of range: it must be from 0 to {count - 1}")


def ids_in_range(ids: Array, count: int) -> bool:
    if ids.size < 32:
        listed = ids.ravel().tolist()
        return not listed or (min(listed) >= 0 and max(listed) < count)
    return bool(ids.min() >= 0 and ids.max() < count)

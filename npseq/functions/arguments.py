"""Reading PyTorch-style arguments: operands, sizes and axes."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeAlias, TypedDict, TypeVar, cast

import numpy as np

from npseq import dtypes
from npseq.autograd.graph import TensorBase, wrap
from npseq.autograd.record import apply
from npseq.cores import quiet
from npseq.errors import InputError, refuse_unsupported
from npseq.ops import arithmetic
from npseq.ops.operation import Array, Operation, Shape

if TYPE_CHECKING:
    from npseq.tensors import Tensor

Operand: TypeAlias = "Tensor | float | np.generic | Array"
Sizes: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Dims: TypeAlias = int | Sequence[int] | None
F = TypeVar("F", bound=Callable[..., object])

_NUMPY_NAMES = {"axis": "dim", "keepdims": "keepdim"}
_LET_GO = ("out", "layout", "memory_format")
_TO = arithmetic.clone.named("to")


class Along(TypedDict, total=False):
    """What PyTorch takes beside `dim`: NumPy's name for it. `axis_of` reads this."""

    axis: Dims
    out: None


class Over(Along, total=False):
    """The same for a reduction, with NumPy's name for `keepdim`."""

    keepdims: bool


def let_go(name: str, options: Mapping[str, object], *known: str) -> None:
    """Refuse all but the `known` keywords, and PyTorch's rare ones at their defaults."""
    for key, value in options.items():
        if key in _LET_GO:
            refuse_unsupported(name, **{key: value is not None})
        elif key not in (*known, "pin_memory"):
            raise TypeError(f"{name}() got an unexpected keyword argument {key!r}")


def public(function: F) -> F:
    """Add the keywords that PyTorch takes everywhere. It costs a call, so the commonest functions
    read them themselves."""

    @functools.wraps(function)
    def call(*args: object, **options: object) -> object:
        if options:
            rare = {key: options.pop(key) for key in (*_LET_GO, "pin_memory") if key in options}
            let_go(function.__name__, rare)
            options = {_NUMPY_NAMES.get(key, key): value for key, value in options.items()}
        return function(*args, **options)

    return cast(F, call)


def named(function: F, name: str, doc: str | None) -> F:
    """A function that another one made, under the name that users know it by."""
    function.__name__, function.__qualname__, function.__doc__ = name, name, doc
    return function


def array_of(name: str, x: object) -> Array:
    """The values of an argument that must be a tensor."""
    if not isinstance(x, TensorBase):
        raise TypeError(
            f"{name}: expected a Tensor, got {type(x).__name__}. "
            "Convert data with npseq.tensor(...), or pick the tensor out of a tuple"
        )
    return x._array


def cast_to(x: Tensor, kind: np.dtype | type | None, op: Operation = _TO) -> Tensor:
    """x as a NumPy dtype, or as it is for None."""
    return x if kind is None or x._array.dtype == kind else apply(op, x, kind)


def floating(name: str, x: Tensor) -> Tensor:
    """x, in the default dtype if it holds integers."""
    return x if array_of(name, x).dtype.kind == "f" else cast_to(x, dtypes.default())


def float_array_of(name: str, x: object) -> Array:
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


def operand(name: str, value: object) -> Tensor | float:
    """A tensor or a plain Python number. A NumPy scalar is a number, so it widens nothing."""
    if isinstance(value, TensorBase) or type(value) in (float, int, bool):
        return cast("Tensor | float", value)
    if isinstance(value, np.generic):
        return operand(name, value.item())
    if isinstance(value, np.ndarray):
        dtypes.check_supported(value.dtype)
        return wrap(value.copy())
    if isinstance(value, int | float):
        return float(value) if isinstance(value, float) else int(value)
    raise TypeError(f"{name}: expected a Tensor or a number, got {type(value).__name__}")


def stored(name: str, value: object, kind: np.dtype) -> Tensor | float:
    """An operand that is to become `kind`. A single number that would wrap round is refused."""
    x = operand(name, value)
    if not isinstance(x, TensorBase):
        dtypes.check_holds(name, kind, x)
    elif x._array.ndim == 0:
        dtypes.check_holds(name, kind, x._array.item())
    return x


def promoted(name: str, a: object, b: object, to_float: bool = False) -> Sequence[Any]:
    """Two operands in the dtype of their result."""
    if isinstance(a, TensorBase) and (kind := a._array.dtype).kind == "f":
        if b._array.dtype is kind if isinstance(b, TensorBase) else type(b) in (float, int):
            return a, b
    elif type(a) in (float, int) and isinstance(b, TensorBase) and b._array.dtype.kind == "f":
        return a, b
    return all_promoted(name, (a, b), to_float)


def all_promoted(name: str, values: Sequence[object], to_float: bool = False) -> list[Tensor]:
    xs = [operand(name, value) for value in values]
    kind = dtypes.promote(*[x._array if isinstance(x, TensorBase) else x for x in xs])
    if to_float and kind.kind != "f":
        kind = dtypes.default()
    if name in ("add", "sub") and kind == np.uint8:  # adding −1 to a byte is taking 1 from it
        xs = [x % 256 if isinstance(x, int) and -256 < x < 0 else x for x in xs]
    return [as_kind(name, x, kind) for x in xs]


def as_kind(name: str, value: object, kind: np.dtype) -> Tensor:
    """A tensor or a number, as a tensor of `kind`."""
    x = stored(name, value, kind)
    if isinstance(x, TensorBase):
        return cast_to(x, kind)
    return wrap(quiet.copy().run(np.array, x, kind))


def sizes(args: tuple[Any, ...]) -> Shape:
    """Integers given one by one or as one sequence: f(2, 3), f((2, 3)) or f([2, 3])."""
    given = args[0] if len(args) == 1 and isinstance(args[0], (tuple, list)) else args
    try:
        return tuple(map(operator.index, given))
    except TypeError:
        raise TypeError(
            f"sizes and dims must be integers, got {tuple(given)}. Divide with //, or use int()"
        ) from None


def axis_of(name: str, dim: Any, ndim: int, also: Along | None = None) -> int:
    """A possibly negative axis, counted from 0. A 0-d tensor accepts 0 and -1."""
    if type(dim) is int and -ndim <= dim < ndim and not also:
        return dim % ndim
    if also:
        let_go(name, also, "axis")
        dim = also.get("axis", dim)
    if dim is None:
        raise TypeError(f"{name}: give `dim`, the axis to work along")
    n = ndim or 1
    if not -n <= dim < n:
        raise IndexError(f"{name}: dim must be from {-n} to {n - 1} for this tensor, got {dim}")
    return operator.index(dim) % n


def over(name: str, dim: Any, keepdim: bool, also: Over) -> tuple[Any, bool]:
    """A reduction's `dim` and `keepdim`, under PyTorch's names or NumPy's."""
    let_go(name, also, "axis", "keepdims")
    return also.get("axis", dim), also.get("keepdims", keepdim)


def axes_of(name: str, dim: Sizes | None, ndim: int) -> Shape:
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

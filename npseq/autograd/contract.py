"""Holding a learner's own operation to the contract in `ops/operation.py`.

Whatever its rules do, the gradient is the one that they describe, or an error says what is wrong.
npseq's own rules are held to it by their tests, and skip the copies.
"""

from __future__ import annotations

import gc
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from npseq.autograd.graph import Guard, Node, Target, TensorBase
from npseq.errors import InputError
from npseq.ops.operation import Array, Backward, Gradient, Operation, Outer, Scatter, Shape


def failure(op: Operation, arrays: Sequence[object], error: ValueError) -> BaseException:
    """NumPy's error with the operation and the shapes, and a traceback down to the rule's line."""
    if isinstance(error, InputError):
        return error
    shapes = " and ".join(str(x.shape) for x in arrays if type(x) is np.ndarray)
    named = InputError(f"{op.name}: cannot work on {shapes}: {error}")
    return named.with_traceback(error.__traceback__)


def check_shape(source: Node | None, target: Target, got: Shape, shape: Shape) -> None:
    """A gradient has its argument's shape, or one that this broadcasts to."""
    if source is not None and not broadcasts(shape, got):
        place = [x is target for x in source.inputs].index(True)
        raise wrong_shape(source.op, place, got, shape)


def broadcasts(shape: Shape, to: Shape) -> bool:
    return len(shape) <= len(to) and all(n in (1, m) for n, m in zip(shape[::-1], to[::-1]))


def gradient_name(op: Operation, place: int) -> str:
    name = op.arguments[place] if place < len(op.arguments) else f"argument {place}"
    return f"{op.name}: the gradient of {name}"


def wrong_shape(op: Operation, place: int, got: Shape, shape: Shape) -> InputError:
    hint = ". Is it transposed?" if got == shape[::-1] else ""
    return InputError(f"{gradient_name(op, place)} has shape {got}, but the argument {shape}{hint}")


def checked(
    op: Operation, wanted: list[bool], /, *arrays: Any, **options: object
) -> tuple[Any, Backward]:
    """Run the rules so that they can neither change nor keep an array that is not theirs."""
    if tensors := [name for name, value in options.items() if isinstance(value, TensorBase)]:
        raise TypeError(f"{op.name}: pass the tensor {tensors[0]} by position, and not by keyword")
    shares = op.is_view or op.is_write
    answer = op.forward(*(arrays if shares else map(read_only, arrays)), **options)
    if not (type(answer) is tuple and len(answer) == 2 and callable(answer[1])):
        raise TypeError(f"{op.name}: an operation must return its result and then `backward`")
    y, rule = answer
    ys = y if type(y) is tuple else (y,)
    if not shares:
        ys = tuple(np.array(part) for part in ys)
    if any(np.asarray(part).dtype.kind not in "biuf" for part in ys):
        raise TypeError(f"{op.name}: each result must be an array of real numbers")
    shapes = [x.shape if isinstance(x, np.ndarray) else () for x in arrays]
    outputs = [np.shape(part) for part in ys]

    def backward(*dys: Array | None) -> tuple[Gradient, ...]:
        dxs = _one_each(op, rule(*[None if dy is None else dy.copy() for dy in dys]), wanted)
        return tuple(
            _checked_gradient(op, i, dx, shapes, outputs) if is_wanted else None
            for i, (dx, is_wanted) in enumerate(zip(dxs, wanted))
        )

    return ys if type(y) is tuple else ys[0], backward


def read_only(x: Array) -> Array:
    if type(x) is not np.ndarray:
        return x
    view = x.view()
    view.flags.writeable = False
    return view


def _one_each(op: Operation, dxs: object, wanted: list[bool]) -> Sequence[object]:
    """What backward returned, as a gradient for each argument up to the last that wants one."""
    if not isinstance(dxs, tuple | list) or isinstance(dxs, Scatter | Outer):
        dxs = () if dxs is None else (dxs,)  # a bare None is a forgotten `return`
    count = max(len(wanted), len(op.arguments))  # some may be left at their defaults
    advice = (
        f"backward returned {len(dxs)} gradients for {count} arguments. "
        "Return one for each, or None in its place"
    )
    if any(wanted[len(dxs) :]):
        raise InputError(f"{gradient_name(op, wanted.index(True, len(dxs)))} is missing: {advice}")
    if any(dx is not None for dx in dxs[count:]):
        raise InputError(f"{op.name}: {advice}")
    return dxs


def _checked_gradient(
    op: Operation, place: int, dx: Any, shapes: list[Shape], outputs: list[Shape]
) -> Gradient:
    """The gradient of argument `place`, in arrays of its own, if it fits the argument."""
    dx, shape = dx() if callable(dx) else dx, shapes[place]
    if dx is None:
        return None
    if isinstance(dx, Scatter):
        return _checked_scatter(op, place, dx, shape)
    if isinstance(dx, Outer):
        a, b = _numbers(op, place, dx.a), _numbers(op, place, dx.b)
        if not (a.ndim == b.ndim == 2 and len(a) == len(b)):
            raise InputError(
                f"{gradient_name(op, place)} {shape} is an Outer of {a.shape} and {b.shape}, "
                "but that takes two matrices with as many rows"
            )
        dx = a.T @ b
    dx = _numbers(op, place, dx)
    if not _was_broadcast(shape, dx.shape, shapes, outputs):
        raise wrong_shape(op, place, dx.shape, shape)
    return dx


def _was_broadcast(shape: Shape, to: Shape, shapes: list[Shape], outputs: list[Shape]) -> bool:
    """Whether the call can have broadcast this argument to that shape. The engine sums over the
    axes that grew, so each must have its length from an argument or a result."""
    if not broadcasts(shape, to):
        return False
    new = len(to) - len(shape)
    for axis, (before, n) in enumerate(zip((1,) * new + shape, to)):
        from_end = len(to) - axis
        lengths = {other[-from_end] for other in shapes + outputs if len(other) >= from_end}
        if axis < new:  # it may also be a batch axis, which lines up at the front
            lengths |= {other[axis] for other in outputs if axis < len(other)}
        if n != before and n not in lengths:
            return False
    return True


def _checked_scatter(op: Operation, place: int, dx: Scatter, shape: Shape) -> Scatter:
    where = dx.where if type(dx.where) is tuple else (dx.where,)
    where = tuple(np.array(i) if isinstance(i, Sequence | np.ndarray) else i for i in where)
    try:
        room = np.broadcast_to(0, shape)[where].shape
    except IndexError as error:
        raise InputError(f"{gradient_name(op, place)} lies outside {shape}: {error}") from None
    values = _numbers(op, place, dx.values)
    if values.shape not in (room, ()):
        raise InputError(
            f"{gradient_name(op, place)} has values of shape {values.shape}, "
            f"but their place in the argument {shape} has {room}"
        )
    return Scatter(where, np.broadcast_to(values, room))


def _numbers(op: Operation, place: int, dx: object) -> Array:
    """A copy, as the rule may keep its array and fill it again."""
    is_real = isinstance(dx, np.ndarray | np.generic) and dx.dtype.kind in "biuf"
    if not (is_real or isinstance(dx, int | float)):
        kind = getattr(dx, "dtype", "") if isinstance(dx, np.ndarray) else type(dx).__name__
        raise TypeError(f"{gradient_name(op, place)} must be an array of real numbers, got {kind}")
    return np.array(dx)


def undeclared_guards(backward: Backward, args: Sequence[object]) -> list[Guard]:
    """Guards for the tensors that the backward rule holds, whether or not `reads` names them."""
    held = list(arrays_in(backward, set()))
    return [
        (t._writes, t._writes[0])
        for t in args
        if isinstance(t, TensorBase) and any(np.may_share_memory(t._array, x) for x in held)
    ]


def arrays_in(value: object, seen: set[int], depth: int = 16) -> Iterator[Array]:
    """The arrays that a function holds on to, through its closure."""
    is_global = isinstance(value, type | ModuleType | Operation) or (
        type(value) is dict and "__name__" in value
    )
    if isinstance(value, np.ndarray):
        yield value
    elif depth and not is_global and id(value) not in seen:
        seen.add(id(value))
        for inner in gc.get_referents(value):
            yield from arrays_in(inner, seen, depth - 1)

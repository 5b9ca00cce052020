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
        raise _wrong_shape(source.op, place, got, shape)


def broadcasts(shape: Shape, to: Shape) -> bool:
    return len(shape) <= len(to) and all(n in (1, m) for n, m in zip(shape[::-1], to[::-1]))


def gradient_name(op: Operation, place: int) -> str:
    name = op.arguments[place] if place < len(op.arguments) else f"argument {place}"
    return f"{op.name}: the gradient of {name}"


def _wrong_shape(op: Operation, place: int, got: Shape, shape: Shape) -> InputError:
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
    shapes = [x.shape if isinstance(x, np.ndarray) else () for x in arrays]
    outputs = [np.shape(part) for part in ys]

    def backward(*dys: Array | None) -> tuple[Gradient, ...]:
        dxs = rule(*[None if dy is None else dy.copy() for dy in dys])
        if not isinstance(dxs, tuple | list) or isinstance(dxs, Scatter | Outer):
            dxs = (dxs,)
        if any(wanted[len(dxs) :]) or len(dxs) > len(wanted):
            lacking = any(wanted[len(dxs) :]) and gradient_name(op, wanted.index(True, len(dxs)))
            raise InputError(
                f"{f'{lacking} is missing' if lacking else op.name}: backward returned {len(dxs)} "
                f"gradients for {len(wanted)} arguments. Return one for each, or None in its place"
            )
        return tuple(
            _checked_gradient(op, i, dx, shapes, outputs) if wanted[i] else None
            for i, dx in enumerate(dxs)
        )

    return ys if type(y) is tuple else ys[0], backward


def read_only(x: Array) -> Array:
    if type(x) is not np.ndarray:
        return x
    view = x.view()
    view.flags.writeable = False
    return view


def _checked_gradient(
    op: Operation, place: int, dx: Any, shapes: list[Shape], outputs: list[Shape]
) -> Gradient:
    dx, shape = dx() if callable(dx) else dx, shapes[place]
    if dx is None:
        return None
    if isinstance(dx, Scatter):
        where = dx.where if type(dx.where) is tuple else (dx.where,)
        where = tuple(np.array(i) if isinstance(i, list | np.ndarray) else i for i in where)
        values, room = _numbers(op, place, dx.values), np.broadcast_to(0, shape)[where].shape
        if values.shape not in (room, ()):
            raise _wrong_shape(op, place, values.shape, room)
        return Scatter(where, np.broadcast_to(values, room))
    dx = _numbers(op, place, dx.a.T @ dx.b if isinstance(dx, Outer) else dx)
    # A sum over an axis is right only if the call broadcast the argument along it.
    extra = dx.ndim - len(shape)
    if not broadcasts(shape, dx.shape) or not all(
        n == (1, *shape)[max(i - extra + 1, 0)]
        or any(
            other[i - dx.ndim :][:1] == (n,)
            for other in shapes + outputs
            if len(other) >= dx.ndim - i
        )
        or (i < extra and any(other[i : i + 1] == (n,) for other in outputs))
        for i, n in enumerate(dx.shape)
    ):
        raise _wrong_shape(op, place, dx.shape, shape)
    return dx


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

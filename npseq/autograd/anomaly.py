"""Watching each operation as it runs: to find where a NaN or an infinity first arises, or for a
listener."""

import contextlib
import os
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from npseq.autograd.grad_mode import Setter, Switch, mode
from npseq.autograd.graph import Node, TensorBase
from npseq.ops.operation import Array, Operation

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class AnomalyError(FloatingPointError, RuntimeError):
    """An operation made a NaN or an infinity."""


class detect_anomaly(Switch):
    """Stop at the first operation, forward or backward, that makes a NaN or an infinity.

    The error names the operation and the line of your program that called it. An infinity that
    was put in on purpose, such as a mask of −∞, may pass through. Every result is searched, so
    use this only to debug.
    """

    flag = "checking"

    def __init__(self, check_nan: bool = True) -> None:
        self.value = check_nan


class set_detect_anomaly(Setter):
    """Turn `detect_anomaly` on or off."""

    flag = "checking"

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        super().__init__(mode and check_nan)


class Call(NamedTuple):
    """An operation that has just run. `function` is its class, if it is an `autograd.Function`."""

    op: Operation
    node: Node | None
    args: Sequence[object]
    options: dict[str, object]
    y: object
    function: type | None = None


@contextlib.contextmanager
def listening(listener: Callable[[Call], None]) -> Iterator[None]:
    """Hand every call in this block to `listener`."""
    outer, mode.checking, mode.listener = (mode.checking, mode.listener), True, listener
    try:
        yield
    finally:
        mode.checking, mode.listener = outer


def notice(call: Call) -> None:
    if mode.listener:
        mode.listener(call)
    else:
        arrays = [x._array if isinstance(x, TensorBase) else x for x in call.args]
        _check_forward(call.op, call.node, arrays, call.y)


def _check_forward(op: Operation, node: Node | None, arguments: list[object], y: object) -> None:
    line = _users_line()
    if node is not None:
        node.line = line
    results = y if type(y) is tuple else (y,)
    if _has(np.isnan, results):
        cause = "was given" if _has(np.isnan, arguments) else "made"
        raise AnomalyError(f"`{op.name}` {cause} a NaN in the forward pass, at {line}")
    if _has(np.isinf, results) and not _passes_on_infinities(op, arguments, y):
        raise AnomalyError(f"`{op.name}` made an infinity in the forward pass, at {line}")


def check_backward(node: Node, dy: Array | list[Array | None], gradient: Array) -> None:
    """`gradient` is an input's whole sum so far, which can overflow where no term does."""
    if mode.listener:
        return
    dys = dy if isinstance(dy, list) else [dy]
    for test, what in ((np.isnan, "a NaN"), (np.isinf, "an infinity")):
        if _has(test, [gradient]):
            cause = "was given" if _has(test, dys) else "made"
            raise AnomalyError(
                f"`{node.op.name}` {cause} {what} in the backward pass. Its forward ran at "
                f"{node.line or 'an unknown line: run it under detect_anomaly too'}"
            )


def _passes_on_infinities(op: Operation, arguments: Iterable[object], y: object) -> bool:
    """Whether y's infinities were there before. Elementwise, each must have been in its place."""
    if op.is_view or op.is_write or not op.any_layout or not isinstance(y, np.ndarray | np.generic):
        return _has(np.isinf, arguments)
    return bool((np.isfinite(y) | (sum(map(np.isinf, _numbers(arguments))) > 0)).all())


def _has(test: np.ufunc, values: Iterable[object]) -> bool:
    return any(test(v).any() for v in _numbers(values))


def _numbers(values: Iterable[object]) -> list[Array | np.floating | float]:
    return [v for v in values if isinstance(v, np.ndarray | np.floating | float)]


def _users_line() -> str:
    """The innermost call that is not in this package."""
    for frame, number in traceback.walk_stack(None):
        if not frame.f_code.co_filename.startswith(_PACKAGE):
            line = traceback.FrameSummary(frame.f_code.co_filename, number, frame.f_code.co_name)
            return f"{line.filename}, line {number}, in {line.name}: {line.line}"
    return "an unknown line"

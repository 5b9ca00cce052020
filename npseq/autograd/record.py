"""Going forward: run an operation on tensors, and record it in the graph."""

from __future__ import annotations

import contextvars
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray

from npseq.autograd import anomaly
from npseq.autograd.grad_mode import mode
from npseq.autograd.graph import Node, TensorBase, set_history, wrap
from npseq.errors import InputError
from npseq.ops.indexing import take
from npseq.ops.operation import Array, Index, Operation
from npseq.ops.shapes import expand

if TYPE_CHECKING:
    from npseq.tensors import Tensor

# Arithmetic follows IEEE without warnings. NumPy keeps its error state in a context variable, and
# running in a ready context is several times cheaper than entering `np.errstate` at each call.
quiet = contextvars.Context()
quiet.run(np.seterr, all="ignore")


def apply(op: Operation, *args: Any, **options: Any) -> Any:
    """Run `op` on the arrays of the tensors among `args`, and return a tensor for each result."""
    arrays, inputs = unwrap(args)
    try:
        y, backward = quiet.copy().run(op.forward, *arrays, **options)
    except ValueError as error:
        shapes = " and ".join(str(a.shape) for a in arrays if type(a) is ndarray)
        raise InputError(f"{op.name}: cannot work on {shapes}: {error}") from None
    node = None
    if inputs:
        node = Node(op, backward, inputs, _guards(op, args, inputs) if op.reads_arguments else [])
    if mode.checking:
        anomaly.check_forward(op, node, arrays, y)
    if type(y) is tuple:
        if node is not None:
            node.results = len(y)
        return [_result(op, node, part, slot) for slot, part in enumerate(y)]
    result = _result(op, node, y)
    if op.is_view and (y.base is arrays[0] or np.may_share_memory(y, arrays[0])):
        source = args[0]
        result._base = base = source if source._base is None else source._base
        result._writes, result._base_node = base._writes, base._node
    return result


def unwrap(args: Sequence[Any]) -> tuple[list[Any], list[Any] | None]:
    """The arguments as arrays, and where each one's gradient goes: None if nothing is recorded."""
    arrays, recording, i = [*args], mode.recording, 0
    inputs: Any = None
    for arg in args:
        if isinstance(arg, TensorBase):
            arrays[i] = arg._array
            if recording:
                if arg._base is not None:
                    follow_base(arg)
                if arg._requires_grad:
                    inputs = inputs or [None] * len(args)
                    inputs[i] = arg._node or arg
        i += 1  # noqa: SIM113 (this is the hottest loop, and `enumerate` costs more)
    return arrays, inputs


def _guards(op: Operation, args: Sequence[Any], inputs: list[Any]) -> list[tuple[list[int], int]]:
    """The write counter of each tensor that a wanted gradient reads, and its value now."""
    if op.reads_all:
        return [(t._writes, t._writes[0]) for t in args if isinstance(t, TensorBase)]
    guards = []
    for i, reader in op.reads:
        if isinstance(t := args[i], TensorBase) and (reader is None or inputs[reader] is not None):
            guards.append((t._writes, t._writes[0]))
    return guards


def _result(op: Operation, node: Node | None, y: Array, slot: int | None = None) -> Tensor:
    if type(y) is not ndarray:
        y = np.asarray(y)  # NumPy gives a scalar where a 0-d array is meant
    elif not (op.any_layout or y.flags.c_contiguous):
        y = y.copy()
    result = wrap(y)
    if node is not None and (dtype := y.dtype).kind == "f":
        if op.reads_result:
            node.guards.append((result._writes, 0))
        if slot is not None:
            node = Node(op, None, [node], [])
            node.slot = slot
        node.shape, node.dtype = y.shape, dtype
        result._node, result._requires_grad = node, True
    return result


def follow_base(view: Any) -> None:
    """If the base was written since this view was taken, take the view's history anew from it."""
    base = view._base
    if base is not None and base._writes is not view._writes:
        base = view._base = None  # the base has moved to other memory, through `.data = ...`
    if base is None or base._node is view._base_node:
        return
    view._base_node = base._node
    node = None
    if base._requires_grad:
        # A 0-d base has no axis to index, and any view of it is a broadcast.
        op, how = (take, places_in_base(view)) if base.ndim else (expand, view._array.shape)
        node = Node(op, op(base._array, how)[1], [base._node or base], [])
        node.shape, node.dtype = view._array.shape, view._array.dtype
    set_history(view, node)


def places_in_base(view: Any) -> Index:
    """Index arrays for which base[index] is this view, worked out from the memory addresses."""
    part, whole = view._array, view._base._array
    offsets = np.full(part.shape, part.ctypes.data - whole.ctypes.data)
    for steps, stride in zip(np.indices(part.shape, sparse=True), part.strides):
        offsets += steps * stride
    index = [np.zeros(part.shape, np.intp)] * whole.ndim
    for axis in np.argsort(whole.strides)[::-1]:
        if whole.shape[axis] > 1 and whole.strides[axis]:
            steps, offsets = np.divmod(offsets, whole.strides[axis])
            index[axis] = np.asarray(steps)
    return tuple(index)

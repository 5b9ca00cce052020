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
from npseq.ops.operation import Array, Backward, Index, Operation

if TYPE_CHECKING:
    from npseq.tensor import Tensor

# Arithmetic follows IEEE without warnings. NumPy keeps its error state in a context variable, and
# running in a ready context is several times cheaper than entering `np.errstate` at each call.
quiet = contextvars.Context()
quiet.run(np.seterr, all="ignore")


def apply(op: Operation, *args: Any, **options: Any) -> Any:
    """Run `op` on the arrays of the tensors among `args`, and return a tensor for each result."""
    arrays = [arg._array if isinstance(arg, TensorBase) else arg for arg in args]
    try:
        y, backward = quiet.copy().run(op.forward, *arrays, **options)
    except ValueError as error:
        shapes = " and ".join(str(a.shape) for a in arrays if type(a) is ndarray)
        raise InputError(f"{op.name}: cannot work on {shapes}: {error}") from None
    node = record(op, backward, args) if mode.recording else None
    if mode.checking:
        anomaly.check_forward(op, node, arrays, y)
    if type(y) is tuple:
        return _results(op, node, y)
    result = _result(op, node, y)
    if op.is_view and np.may_share_memory(y, arrays[0]):
        source = args[0]
        result._base = base = source if source._base is None else source._base
        result._writes, result._base_node = base._writes, base._node
    return result


def record(op: Operation, backward: Backward, args: Sequence[Any]) -> Node | None:
    """The node for this use of `op`, or None if no argument needs a gradient."""
    inputs: list[Any] = []
    wanted = False
    for arg in args:
        if isinstance(arg, TensorBase):
            if arg._base is not None:
                follow_base(arg)
            if arg._requires_grad:
                inputs.append(arg._node or arg)
                wanted = True
                continue
        inputs.append(None)
    if not wanted:
        return None
    if op.reads_all:
        read = args
    else:
        read = op.reads and [args[i] for i, by in op.reads if by is None or inputs[by] is not None]
    guards = [(t._writes, t._writes[0]) for t in read if isinstance(t, TensorBase)] if read else []
    return Node(op, backward, inputs, guards)


def _result(op: Operation, node: Node | None, y: Array, slot: int | None = None) -> Tensor:
    if type(y) is not ndarray:
        y = np.asarray(y)  # NumPy gives a scalar where a 0-d array is meant
    elif not (op.any_layout or y.flags.c_contiguous):
        y = y.copy()
    result = wrap(y)
    if node is not None and y.dtype.kind == "f":
        if op.reads_result:
            node.guards.append((result._writes, 0))
        if slot is not None:
            node = Node(op, None, [node], [])
            node.slot = slot
        node.shape, node.dtype = y.shape, y.dtype
        result._node, result._requires_grad = node, True
    return result


def _results(op: Operation, node: Node | None, ys: tuple[Array, ...]) -> list[Tensor]:
    if node is not None:
        node.results = len(ys)
    return [_result(op, node, y, slot) for slot, y in enumerate(ys)]


def follow_base(view: Any) -> None:
    """If the base was written since this view was taken, take the view's history anew from it."""
    base = view._base
    if base is not None and base._writes is not view._writes:
        base = view._base = None  # the base has moved to other memory, through `.data = ...`
    if base is None or base._node is view._base_node:
        return
    view._base_node = base._node
    _, backward = take(base._array, places_in_base(view))
    node = record(take, backward, (base,))
    if node is not None:
        node.shape, node.dtype = view._array.shape, view._array.dtype
    set_history(view, node)


def places_in_base(view: Any) -> Index:
    """Index arrays for which base[index] is this view, worked out from the memory addresses."""
    part, whole = view._array, view._base._array
    if whole.ndim == 0:  # there is no axis to index, so index a new one
        return None, np.zeros(part.shape, np.intp)
    offsets = np.full(part.shape, part.ctypes.data - whole.ctypes.data)
    for steps, stride in zip(np.indices(part.shape, sparse=True), part.strides):
        offsets += steps * stride
    index = [np.zeros(part.shape, np.intp)] * whole.ndim
    for axis in np.argsort(whole.strides)[::-1]:
        if whole.shape[axis] > 1 and whole.strides[axis]:
            steps, offsets = np.divmod(offsets, whole.strides[axis])
            index[axis] = np.asarray(steps)
    return tuple(index)

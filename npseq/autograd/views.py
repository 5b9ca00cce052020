"""Views: tensors that show the memory of another, their base, and so share its history."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from npseq.autograd.graph import Node, TensorBase
from npseq.autograd.hooks import KEEP, hooks_of
from npseq.ops.indexing import take
from npseq.ops.operation import Array
from npseq.ops.shapes import expand

if TYPE_CHECKING:
    from npseq.tensors import Tensor


def link(view: Tensor, source: Tensor) -> None:
    """Make `view` a view of the source's base, unless NumPy had to copy."""
    y, x = view._array, source._array
    if y.base is (x if x.base is None else x.base) or np.may_share_memory(y, x):
        view._base = base = source if source._base is None else source._base
        view._writes, view._base_node = base._writes, base._node


def set_history(tensor: TensorBase, node: Node | None) -> None:
    """Make `node` the history of a tensor that already exists, after a write."""
    before = tensor._node
    if node is not None and before is not None and before._hooks and KEEP in before._hooks:
        hooks_of(node)[KEEP] = before._hooks.pop(KEEP)  # `.grad` is that of the newest value
    tensor._node, tensor._requires_grad = node, node is not None


def follow_base(view: TensorBase) -> None:
    """If the base was written since this view was taken, take the view's history anew from it."""
    base = view._base
    if base is not None and base._writes is not view._writes:
        base = view._base = None  # the base has moved to other memory, through `.data = ...`
    if base is None or base._node is view._base_node:
        return
    view._base_node, node, y, x = base._node, None, view._array, base._array
    if base._requires_grad:
        # A 0-d base has no axis to index, and any view of it is a broadcast.
        op, how = (take, places_in(x, y)) if x.ndim else (expand, y.shape)
        node = Node(op, op(x, how)[1], [base._node or base], [])
        node.shape, node.dtype = y.shape, y.dtype
    set_history(view, node)


def places_in(whole: Array, part: Array) -> tuple[Array, ...]:
    """Index arrays for which whole[index] is the view `part`, worked out from the addresses."""
    grids: tuple[Array, ...] = np.indices(part.shape, sparse=True)
    offsets = np.full(part.shape, part.ctypes.data - whole.ctypes.data)
    for steps, stride in zip(grids, part.strides):
        offsets += steps * stride
    index = [np.zeros(part.shape, np.intp)] * whole.ndim
    for axis in np.argsort(whole.strides)[::-1]:
        if whole.shape[axis] > 1 and whole.strides[axis]:
            steps, offsets = np.divmod(offsets, whole.strides[axis])
            index[axis] = np.asarray(steps)
    return tuple(index)

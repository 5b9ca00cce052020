"""The two things that a graph is made of: tensors, and the nodes that record their history.

References point only backwards, from a tensor to its node to the nodes before it. There are no
cycles, so a graph is freed as soon as its last result is.
"""

from __future__ import annotations

import itertools
import weakref
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from npseq.ops.operation import Array, Backward, Operation, Shape

if TYPE_CHECKING:
    from npseq.tensors import Tensor

_clock = itertools.count(0, -1)


class Node:
    """One use of an operation.

    inputs: for each argument, where its gradient goes: to a node, to a leaf tensor, or nowhere.
    guards: (write counter, its value then) for each array that backward reads.
    order: smaller for a later node, so a node always comes before its inputs.

    An operation with several results has one node with no shape, whose `results` counts them, and
    for each result a node that hands its gradient to place `slot` of that one.
    """

    __slots__ = (
        "op", "backward", "inputs", "guards", "order", "shape", "dtype",
        "results", "slot", "retained", "line", "__weakref__",
    )  # fmt: skip
    shape: Shape
    dtype: np.dtype

    def __init__(
        self,
        op: Operation,
        backward: Backward | None,
        inputs: list[Any],
        guards: list[tuple[list[int], int]],
    ) -> None:
        self.op, self.backward, self.inputs, self.guards = op, backward, inputs, guards
        self.order = next(_clock)
        self.results = 0
        self.slot: int | None = None
        self.retained: weakref.ref[Tensor] | None = None  # the tensor that wants this gradient
        self.line: str | None = None  # the user's line, under `detect_anomaly`

    def name(self) -> str:
        return self.op.name

    def __repr__(self) -> str:
        return f"<{self.op.name} backward>"


class TensorBase:
    """The part of a tensor that the engine works with. `Tensor` adds the methods.

    _array: the values, always an ndarray.
    _writes: a one-item list that counts in-place writes, shared by all tensors on this memory.
    _node: the history, or None for a leaf.
    _base: for a view, the tensor that owns the memory; `_base_node` is the base's history as the
        view last saw it.
    """

    __slots__ = (
        "_array", "_writes", "_node", "_requires_grad", "_grad", "_base", "_base_node",
        "__weakref__", "__dict__",
    )  # fmt: skip
    _array: Array
    _writes: list[int]
    _node: Node | None
    _requires_grad: bool
    _grad: Tensor | None
    _base: Tensor | None
    _base_node: Node | None
    _public: ClassVar[type[Tensor]]  # set by tensor.py, which is built on this layer


def wrap(array: Array, writes: list[int] | None = None, into: Any = None) -> Tensor:
    """A leaf tensor on this array. Pass the write counter of any tensor that shares its memory."""
    tensor = object.__new__(TensorBase._public) if into is None else into
    tensor._array = array
    tensor._writes = writes or [0]
    tensor._requires_grad = False
    tensor._node = tensor._grad = tensor._base = None
    return tensor


def set_history(tensor: Tensor, node: Node | None) -> None:
    """Make `node` the history of a tensor that already exists, after a write."""
    before = tensor._node
    if node is not None and before is not None and before.retained is not None:
        node.retained, before.retained = before.retained, None
    tensor._node, tensor._requires_grad = node, node is not None

"""The two things that a graph is made of: tensors, and the nodes that record their history.

References point only backwards, from a tensor to its node to the nodes before it. There are no
cycles, so a graph is freed as soon as its last result is.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, TypeAlias

import numpy as np

from npseq.ops.operation import Array, Backward, Operation, Shape

if TYPE_CHECKING:
    from npseq.tensors import Tensor

Target: TypeAlias = "Node | Tensor"  # where a gradient goes: to a node, or to a leaf
Guard: TypeAlias = tuple[list[int], int]  # a tensor's write counter, and its value at the time
Hooks: TypeAlias = dict[object, Callable[["Tensor"], object]]

_clock = itertools.count(0, -1)


class Node:
    """One use of an operation."""

    shape: Shape  # of its result
    dtype: np.dtype
    slot: int | None = None  # for one of several results, its place among them: see results.py
    _hooks: Hooks | None = None  # what waits for this gradient: see hooks.py
    line: str | None = None  # the user's line, under `detect_anomaly`

    def __init__(
        self, op: Operation, backward: Backward, inputs: list[Target | None], guards: list[Guard]
    ) -> None:
        self.op = op
        self.backward: Backward | None = backward  # None once it has been freed
        self.inputs = inputs  # for each argument; None if it wants no gradient
        self.guards = guards  # for each tensor that backward reads
        self.order = next(_clock)  # counts down, so that a heap gives the latest node first

    def name(self) -> str:
        return self.op.name

    def __repr__(self) -> str:
        return f"<{self.op.name} backward>"


class TensorBase:
    """The part of a tensor that the engine works with. `Tensor` adds the methods."""

    __slots__ = (
        "_array", "_writes", "_node", "_requires_grad", "_grad", "_base", "_base_node",
        "__weakref__", "__dict__",
    )  # fmt: skip
    _array: Array  # the values
    _writes: list[int]  # counts in-place writes; shared by all tensors on this memory
    _node: Node | None  # the history, or None for a leaf
    _requires_grad: bool
    _grad: Tensor | None
    _base: Tensor | None  # for a view, the tensor that owns the memory: see views.py
    _base_node: Node | None  # the base's history, as the view last saw it
    _hooks: Hooks | None = None  # those of a leaf
    _public: ClassVar[type[Tensor]]  # set by tensors.py, which is built on this layer


def wrap(array: Array, writes: list[int] | None = None, into: Tensor | None = None) -> Tensor:
    """A leaf tensor on this array. Pass the write counter of any tensor that shares its memory."""
    tensor = object.__new__(TensorBase._public) if into is None else into
    tensor._array, tensor._writes, tensor._requires_grad = array, writes or [0], False
    tensor._node = tensor._grad = tensor._base = None
    return tensor


def accumulate(tensor: Tensor, gradient: Array) -> None:
    """tensor.grad += gradient"""
    if tensor._grad is None:
        tensor._grad = wrap(gradient)
    else:
        with np.errstate(all="ignore"):
            tensor._grad._array += gradient
        tensor._grad._writes[0] += 1

"""Going backward: the chain rule, applied to one node after another."""

from __future__ import annotations

from collections.abc import Iterable
from heapq import heappop, heappush
from typing import Any

import numpy as np
from numpy import ndarray

from npseq.autograd import anomaly
from npseq.autograd.grad_mode import mode
from npseq.autograd.graph import Node, wrap
from npseq.ops.kernels import add_at, sum_over
from npseq.ops.operation import Array, Scatter, Shape


class Sums:
    """The gradient gathered so far for each node and leaf, and the nodes that wait their turn."""

    __slots__ = ("gradients", "borrowed", "waiting")

    def __init__(self) -> None:
        self.gradients: dict[Any, Any] = {}
        self.borrowed: set[Any] = set()  # those whose array is not ours to add into
        self.waiting: list[tuple[int, Node]] = []

    def add(self, target: Any, gradient: Any, owned: bool) -> None:
        """A value that is used several times gets the sum of its uses' gradients."""
        total = self.gradients.get(target)
        like = target if type(target) is Node else target._array
        if total is None and like is target:
            heappush(self.waiting, (target.order, target))
        if type(gradient) is Scatter:
            total = np.zeros(like.shape, like.dtype) if total is None else self._owned(target)
            add_at(total, *gradient)
            self.gradients[target] = total
            return
        if gradient.shape != like.shape:
            gradient, owned = _unbroadcast(gradient, like.shape), True
        if gradient.dtype is not like.dtype or type(gradient) is not ndarray:
            gradient, owned = np.array(gradient, like.dtype), True
        if total is None:
            self.gradients[target] = gradient
            if not owned:
                self.borrowed.add(target)
        elif target in self.borrowed:
            self.borrowed.remove(target)
            self.gradients[target] = np.add(
                total, gradient, gradient if owned else np.empty_like(total)
            )
        else:
            total += gradient

    def _owned(self, target: Any) -> Array:
        if target not in self.borrowed:
            return self.gradients[target]
        self.borrowed.remove(target)
        return self.gradients[target].copy()

    def add_to_slot(self, shared: Node, slot: int, gradient: Array) -> None:
        """An operation with several results gets a list, with None for an unused result."""
        if shared not in self.gradients:
            self.gradients[shared] = [None] * shared.results
            heappush(self.waiting, (shared.order, shared))
        self.gradients[shared][slot] = gradient


def _unbroadcast(gradient: Array, shape: Shape) -> Array:
    """Broadcasting uses an element many times, so its gradient is the sum over the copies."""
    new = gradient.ndim - len(shape)
    axes = (*range(new), *[new + i for i, n in enumerate(shape) if n == 1])
    return sum_over(gradient, axes).reshape(shape)


@np.errstate(all="ignore")
def walk(
    roots: Iterable[tuple[Any, Array]], retain_graph: bool, goals: set[Any] | None = None
) -> list[tuple[Any, Array]]:
    """Send each root's gradient back, and return (leaf, gradient) pairs with arrays of their own.

    With `goals`, a set of nodes and leaves, only what leads to them is run, and the pairs are
    theirs. The latest node always goes first, so all its uses have reported by its turn.
    """
    sums = Sums()
    found: list[tuple[Any, Array]] = []
    for root, gradient in roots:
        sums.add(root, gradient, False)
    useful = None if goals is None else _leading_to(goals, sums.waiting)
    while sums.waiting:
        node = heappop(sums.waiting)[1]
        dy = sums.gradients.pop(node)
        if goals is not None and useful is not None:
            if node in goals:
                found.append((node, dy.copy()))
            if useful.isdisjoint(node.inputs):
                continue
        elif node.retained is not None and (tensor := node.retained()) is not None:
            found.append((tensor, dy.copy()))
        if node.slot is not None:
            sums.add_to_slot(node.inputs[0], node.slot, dy)
            continue
        _step_back(node, dy, sums, useful)
        if node.op.saves and not retain_graph:
            node.backward = None  # and with it, every array that it saved
    for leaf, gradient in sums.gradients.items():
        is_ready = leaf not in sums.borrowed and gradient.flags.c_contiguous
        found.append((leaf, gradient if is_ready else gradient.copy()))
    return found


def _step_back(node: Node, dy: Any, sums: Sums, useful: set[Any] | None) -> None:
    """Run one node's backward rule, and add what it gives to its inputs' sums."""
    if node.backward is None:
        raise RuntimeError(
            f"backward: the graph through `{node.op.name}` was freed by an earlier backward. To go "
            "through it a second time, pass retain_graph=True the first time. If a state is "
            "carried from one batch to the next, detach() it"
        )
    for writes, expected in node.guards:
        if writes[0] != expected:
            raise RuntimeError(
                f"backward: a tensor that `{node.op.name}` needs for its gradient was modified by "
                "an inplace operation after it was used. Write into a .clone(), or write (and "
                "step the optimizer) after backward"
            )
    is_write, checking = node.op.is_write, mode.checking
    if is_write and node in sums.borrowed:
        dy = dy.copy()
    dys = dy if node.results else (dy,)
    for target, gradient in zip(node.inputs, node.backward(*dys)):
        if target is None or (useful is not None and target not in useful):
            continue
        if callable(gradient):
            gradient = gradient()
        if gradient is None:
            continue
        # dy, or a view of it, may be another input's gradient too. Any other array is new.
        is_new = type(gradient) is ndarray and gradient.base is None
        if is_new:
            for dy in dys:
                is_new &= gradient is not dy
        sums.add(target, gradient, is_new or is_write)
        if checking:  # the sum, which can overflow where no term does
            anomaly.check_backward(node, dys, sums.gradients[target])


def _leading_to(goals: set[Any], roots: list[tuple[int, Node]]) -> set[Any]:
    """The goals, and the nodes from which a gradient can reach one."""
    seen, unvisited = {node for _, node in roots}, [node for _, node in roots]
    while unvisited:
        earlier = {target for target in unvisited.pop().inputs if type(target) is Node} - seen
        seen |= earlier
        unvisited += earlier
    useful = set(goals)
    for node in sorted(seen, key=lambda node: -node.order):
        if not useful.isdisjoint(node.inputs):
            useful.add(node)
    return useful


def accumulate(leaf: Any, gradient: Array) -> None:
    """leaf.grad += gradient"""
    if leaf._grad is None:
        leaf._grad = wrap(gradient)
    else:
        with np.errstate(all="ignore"):
            leaf._grad._array += gradient
        leaf._grad._writes[0] += 1

"""Going backward: the chain rule, applied to one node after another."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from heapq import heappop, heappush
from typing import Any

import numpy as np
from numpy import ndarray

from npseq.autograd import anomaly
from npseq.autograd.grad_mode import mode
from npseq.autograd.graph import Node, wrap
from npseq.ops.kernels import add_at
from npseq.ops.operation import Array, Scatter, Shape


class Sums:
    """The gradient gathered so far for each node and leaf, and the nodes that wait their turn."""

    def __init__(self) -> None:
        self.waiting: list[tuple[int, Node]] = []
        # By id: [the node or leaf, its gradient, whether that array is ours to add into].
        self.entries: dict[int, list[Any]] = {}

    def start(self, target: Any, gradient: Any, owned: bool) -> list[Any]:
        entry = self.entries[id(target)] = [target, gradient, owned]
        if type(target) is Node:
            heappush(self.waiting, (target.order, target))
        return entry

    def add(self, target: Any, gradient: Any, owned: bool) -> None:
        """A value that is used several times gets the sum of its uses' gradients."""
        like = target if type(target) is Node else target._array
        entry = self.entries.get(id(target))
        if type(gradient) is Scatter:
            entry = entry or self.start(target, np.zeros(like.shape, like.dtype), True)
            if not entry[2]:
                entry[1:] = entry[1].copy(), True
            add_at(entry[1], *gradient)
            return
        if gradient.shape != like.shape:
            gradient, owned = _unbroadcast(gradient, like.shape), True
        if gradient.dtype != like.dtype or type(gradient) is not ndarray:
            gradient, owned = np.array(gradient, like.dtype), True
        if entry is None:
            self.start(target, gradient, owned)
        elif entry[2]:
            entry[1] += gradient
        elif owned:
            gradient += entry[1]
            entry[1:] = gradient, True
        else:
            entry[1:] = np.asarray(entry[1] + gradient), True


def _unbroadcast(gradient: Array, shape: Shape) -> Array:
    """Broadcasting uses an element many times, so its gradient is the sum over the copies."""
    new = gradient.ndim - len(shape)
    axes = (*range(new), *[new + i for i, n in enumerate(shape) if n == 1])
    return np.add.reduce(gradient, axes).reshape(shape)


@np.errstate(all="ignore")
def walk(
    roots: Iterable[tuple[Any, Array]], retain_graph: bool, goals: Collection[Any] | None = None
) -> list[tuple[Any, Array]]:
    """Send each root's gradient back, and return (leaf, gradient) pairs with arrays of their own.

    With `goals`, a collection of nodes and leaves, only what leads to them is run, and the pairs
    are theirs. The latest node always goes first, so all its uses have reported by its turn.
    """
    sums = Sums()
    found: list[tuple[Any, Array]] = []
    for root, gradient in roots:
        sums.add(root, gradient, False)
    goal_ids = None if goals is None else set(map(id, goals))
    useful = None if goal_ids is None else _leading_to(goal_ids, sums.waiting)
    while sums.waiting:
        node = heappop(sums.waiting)[1]
        _, dy, owned = sums.entries.pop(id(node))
        if goal_ids is not None and useful is not None:
            if id(node) in goal_ids:
                found.append((node, dy.copy()))
            if useful.isdisjoint(map(id, node.inputs)):
                continue
        elif node.retained is not None and (tensor := node.retained()) is not None:
            found.append((tensor, dy.copy()))
        if node.slot is None:
            _step_back(node, dy, owned, sums, useful)
            if node.op.saves and not retain_graph:
                node.backward = None  # and with it, every array that it saved
        else:
            (shared,) = node.inputs
            entry = sums.entries.get(id(shared)) or sums.start(
                shared, [None] * shared.results, False
            )
            entry[1][node.slot] = dy
    for leaf, gradient, owned in sums.entries.values():
        found.append((leaf, gradient if owned and gradient.flags.c_contiguous else gradient.copy()))
    return found


def _step_back(node: Node, dy: Any, owned: bool, sums: Sums, useful: set[int] | None) -> None:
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
    if node.op.is_write and not owned:
        dy = dy.copy()
    dys = dy if node.results else (dy,)
    for target, gradient in zip(node.inputs, node.backward(*dys)):
        if target is None or (useful is not None and id(target) not in useful):
            continue
        if callable(gradient):
            gradient = gradient()
        if gradient is None:
            continue
        if mode.checking:
            anomaly.check_backward(node, dys, gradient)
        # dy, or a view of it, may be another input's gradient too. Any other array is new.
        is_new = type(gradient) is ndarray and gradient.base is None and gradient is not dy
        if is_new and node.results:
            is_new = id(gradient) not in map(id, dys)
        sums.add(target, gradient, is_new or node.op.is_write)


def _leading_to(goal_ids: set[int], roots: list[tuple[int, Node]]) -> set[int]:
    """The ids of the goals, and of the nodes from which a gradient can reach one."""
    seen, unvisited = {node for _, node in roots}, [node for _, node in roots]
    while unvisited:
        earlier = {target for target in unvisited.pop().inputs if type(target) is Node} - seen
        seen |= earlier
        unvisited += earlier
    useful = set(goal_ids)
    for node in sorted(seen, key=lambda node: -node.order):
        if not useful.isdisjoint(map(id, node.inputs)):
            useful.add(id(node))
    return useful


def accumulate(leaf: Any, gradient: Array) -> None:
    """leaf.grad += gradient"""
    if leaf._grad is None:
        leaf._grad = wrap(gradient)
    else:
        with np.errstate(all="ignore"):
            leaf._grad._array += gradient
        leaf._grad._writes[0] += 1

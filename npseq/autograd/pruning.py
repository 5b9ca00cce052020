"""Gradients for chosen tensors only. The walk runs on a copy of the part of the graph that leads to
them."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from functools import partial

from npseq.autograd.graph import Node, Target, TensorBase
from npseq.autograd.hooks import KEEP
from npseq.autograd.walk import walk
from npseq.ops.operation import Array


def gradients_at(
    goals: list[Target], roots: list[tuple[Target, Array]], retain_graph: bool
) -> list[Array | None]:
    """The gradient of each goal, a node or a leaf; None if the roots do not depend on it."""
    wanted = set(goals)
    twins: dict[Target | None, Target] = {goal: goal for goal in goals if type(goal) is not Node}
    passed: list[tuple[Node, Node]] = []
    found: dict[Target, Array] = {}

    def keep(goal: Node, grad: TensorBase) -> None:
        found[goal] = grad._array

    for node in nodes_behind([root for root, _ in roots]):
        inputs = [twins.get(target) for target in node.inputs]
        leads_on = any(target is not None for target in inputs)
        if leads_on or node in wanted:
            twins[node] = twin = copy.copy(node)
            twin.inputs = inputs
            twin._hooks = {key: h for key, h in (node._hooks or {}).items() if key is not KEEP}
            if node in wanted:
                twin._hooks[KEEP] = partial(keep, node)
            if leads_on:
                passed.append((node, twin))
            else:
                twin.backward, twin.guards = lambda dy: (), []
    found.update(walk([(twins[root], dy) for root, dy in roots if root in twins], retain_graph))
    for node, twin in passed:
        node.backward = twin.backward  # None, if the walk has freed it
    return [found.get(goal) for goal in goals]


def nodes_behind(targets: Iterable[Target | None]) -> list[Node]:
    """Every node that these depend on, the earliest first."""
    nodes: set[Node] = set()
    unvisited = list(targets)
    while unvisited:
        if type(node := unvisited.pop()) is Node and node not in nodes:
            nodes.add(node)
            unvisited += node.inputs
    return sorted(nodes, key=lambda node: -node.order)

"""Going backward: the chain rule, applied to one node after another."""

from __future__ import annotations

from heapq import heappop, heappush

import numpy as np

from npseq.autograd import anomaly
from npseq.autograd.grad_mode import mode
from npseq.autograd.graph import Node, Target
from npseq.autograd.sums import Sums
from npseq.ops.operation import Array


@np.errstate(all="ignore")
def walk(roots: list[tuple[Target, Array]], retain_graph: bool) -> list[tuple[Target, Array]]:
    """Send each root's gradient back through the graph, and return the leaves' gradients.

    A value that was used several times gets the sum of its uses' gradients, so its node must wait
    for all of them. Every use was recorded after the value was, so the latest node goes first.
    """
    with Sums() as sums:
        for root, dy in roots:
            sums.add(root, dy)
        waiting = sorted((node.order, node) for node in sums if type(node) is Node)
        while waiting:
            _, node = heappop(waiting)
            dy = sums.take(node)
            if node.backward is None:
                raise RuntimeError(FREED.format(node.op.name))
            for writes, expected in node.guards:
                if writes[0] != expected:
                    raise RuntimeError(OVERWRITTEN.format(node.op.name))
            for target, dx in zip(node.inputs, node.backward(dy)):
                if target is None or (dx := dx() if callable(dx) else dx) is None:
                    continue
                if type(target) is Node and target not in sums:
                    heappush(waiting, (target.order, target))
                sums.add(target, dx, node)
                if mode.checking:
                    anomaly.check_backward(node, dy, sums.total(target))
            if node.op.saves and not retain_graph:
                node.backward = None  # and with it, every array that it saved
        return sums.of_leaves()


FREED = (
    "backward: the graph through `{}` was freed by an earlier backward. To go through it a second "
    "time, pass retain_graph=True the first time. If a state is carried from one batch to the "
    "next, detach() it"
)
OVERWRITTEN = (
    "backward: a tensor that `{}` needs for its gradient was modified by an inplace operation "
    "after it was used. Write into a .clone(), or write (and step the optimizer) after backward"
)

"""An operation with several results.

Each result gets a node of its own, which gathers that result's gradient and hands it on to its
slot in a list. The operation's node was made earlier, so its turn comes when the list is complete.
"""

from typing import NamedTuple

from npseq.autograd.graph import Node
from npseq.ops.operation import Array


class Slot(NamedTuple):
    """The gradient of result `place`, out of `of`."""

    place: int
    of: int
    dy: Array


def nodes_for(shared: Node | None, count: int) -> list[Node | None]:
    if shared is None:
        return [None] * count
    backward = shared.backward
    shared.backward = lambda dys: backward(*dys)  # type: ignore[misc]
    return [_node_for(shared, place, count) for place in range(count)]


def _node_for(shared: Node, place: int, count: int) -> Node:
    guards = shared.guards if shared.op.reads_result else []  # a result adds its own guard there
    node = Node(shared.op, lambda dy: (Slot(place, count, dy),), [shared], guards)
    node.slot = place
    return node

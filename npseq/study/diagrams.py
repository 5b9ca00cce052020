"""The graph behind a tensor, as a listing and as an SVG diagram."""

import heapq
from collections import defaultdict
from collections.abc import Mapping
from html import escape
from itertools import pairwise
from statistics import mean
from typing import NamedTuple

from npseq import Tensor, nn
from npseq.autograd.graph import Node
from npseq.errors import InputError
from npseq.study.lettering import columns

ROW, BOX, GAP, LETTER = 62, 36, 14, 7.4  # in pixels: a row, a box's height, a gap, a letter


class Step(NamedTuple):
    """An operation on earlier steps, given by their places; or a leaf, whose `operation` is ""."""

    name: str
    operation: str
    shape: str
    inputs: list[int]

    def lines(self) -> tuple[str, str]:
        return " = ".join(filter(None, (self.name, self.operation))) or "leaf", self.shape


class Graph:
    """The steps that gradients flow through, inputs first. Prints as text; a notebook draws it."""

    def __init__(self, steps: list[Step]) -> None:
        self.steps = steps

    def __repr__(self) -> str:
        names = [step.name or f"%{i}" for i, step in enumerate(self.steps)]
        lines = [
            f"{name} = {step.operation}({', '.join(names[i] for i in step.inputs)})"
            if step.operation
            else name
            for name, step in zip(names, self.steps)
        ]
        width = max(map(len, lines))
        return "\n".join(f"{a:{width}}  {b.shape}".rstrip() for a, b in zip(lines, self.steps))

    def svg(self) -> str:
        """The diagram, as the text of an SVG file."""
        widths = [LETTER * max(map(columns, step.lines())) + 16 for step in self.steps]
        centres, routes = _layout(self.steps, widths)
        width = max(x + w / 2 for (x, _), w in zip(centres, widths))
        width = max([width, *(x for route in routes for x, _ in route)]) + GAP
        height = max(y for _, y in centres) + ROW / 2
        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
            'font-family="monospace" font-size="12" text-anchor="middle">',
            '<rect width="100%" height="100%" fill="white"/>',
            '<marker id="tip" markerWidth="7" markerHeight="6" refX="7" refY="3" orient="auto">'
            '<path d="M0 0L7 3L0 6z" fill="#555"/></marker>',
        ]
        for route in routes:
            path = "L".join(f"{x:.0f} {y:.0f}" for x, y in route)
            parts.append(f'<path d="M{path}" fill="none" stroke="#555" marker-end="url(#tip)"/>')
        for step, (x, y), w in zip(self.steps, centres, widths):
            title, shape = map(escape, step.lines())
            parts.append(
                f'<rect x="{x - w / 2:.0f}" y="{y - BOX / 2:.0f}" width="{w:.0f}" height="{BOX}" '
                f'rx="6" stroke="#555" fill="{"#d6e6f7" if step.operation else "#d9efd7"}"/>'
                f'<text x="{x:.0f}" y="{y - 3:.0f}">{title}</text>'
                f'<text x="{x:.0f}" y="{y + 12:.0f}" fill="#555">{shape}</text>'
            )
        return "\n".join([*parts, "</svg>"])

    _repr_svg_ = svg


Point = tuple[float, float]


def _layout(steps: list[Step], widths: list[float]) -> tuple[list[Point], list[list[Point]]]:
    """Each step's centre, and each arrow's corners.

    A step stands one row above the highest step that uses it. An arrow that passes rows has a
    place of its own in each, so it never crosses a box.
    """
    level = [0] * len(steps)
    for user in reversed(range(len(steps))):
        for i in steps[user].inputs:
            level[i] = max(level[i], level[user] + 1)
    widths, chains, below = list(widths), [], defaultdict(list)
    passing: dict[tuple[int, int], int] = {}  # arrows from one step share their way down
    for user, step in enumerate(steps):
        for i in dict.fromkeys(step.inputs):
            chain = [i]
            for row in range(level[i] - 1, level[user], -1):
                if (i, row) not in passing:
                    passing[i, row] = len(level)
                    level.append(row)
                    widths.append(0)
                chain.append(passing[i, row])
            chains.append([*chain, user])
            for upper, lower in pairwise(chains[-1]):
                below[upper].append(lower)

    rows, x = defaultdict(list), [0.0] * len(level)
    for i, row in enumerate(level):
        rows[row].append(i)
    for row in range(1, len(rows)):  # each over what it feeds, pushed apart where they collide
        wanted = {i: mean(x[j] for j in set(below[i])) for i in rows[row]}
        edge = -float("inf")
        for i in sorted(wanted, key=wanted.__getitem__):
            x[i] = max(wanted[i], edge + GAP + widths[i] / 2)
            edge = x[i] + widths[i] / 2
        drift = mean(x[i] - wanted[i] for i in wanted)
        for i in wanted:
            x[i] -= drift

    left = min(centre - width / 2 for centre, width in zip(x, widths)) - GAP
    places = [(centre - left, (len(rows) - row - 0.5) * ROW) for centre, row in zip(x, level)]
    routes = []
    for chain in chains:
        corners = [(places[i][0], places[i][1] + side * BOX / 2) for i in chain for side in (-1, 1)]
        routes.append(corners[1:-1])
    return places[: len(steps)], routes


def _source(place: Node | Tensor) -> Node | Tensor:
    """The node or leaf tensor to draw. The results of one operation are drawn as one."""
    is_result = isinstance(place, Node) and place.slot is not None
    return place.inputs[0] if is_result else place  # type: ignore[union-attr, return-value]


def graph(
    tensor: Tensor, /, names: Mapping[str, Tensor] | nn.Module | None = None, *, limit: int = 100
) -> Graph:
    """The operations that made `tensor`, back to the leaves that require grad.

    names: tensors by the names to show, or a module for its parameters' names.
    limit: how many operations to show, from the last back. Earlier ones become "...".
    """
    if not isinstance(tensor, Tensor) or not tensor.requires_grad:
        raise InputError("graph: expected a tensor that requires grad; no other has a history")
    named = names.named_parameters() if isinstance(names, nn.Module) else (names or {}).items()
    name_of = {id(_source(t.grad_fn or t)): name for name, t in named}
    shapes: dict[int, dict[int, str]] = defaultdict(dict)  # of each source's results in use
    leaves: list[Tensor] = []
    nodes: list[Node] = []
    waiting: list[tuple[int, Node]] = []  # a heap, with the latest operation on top

    def reach(place: Node | Tensor) -> None:
        source = _source(place)
        if id(source) not in shapes:
            if isinstance(source, Node):
                heapq.heappush(waiting, (source.order, source))
            else:
                leaves.append(source)
        shapes[id(source)][getattr(place, "slot", None) or 0] = str(tuple(place.shape))

    reach(tensor.grad_fn or tensor)
    while waiting and len(nodes) < limit:
        nodes.append(heapq.heappop(waiting)[1])
        for place in nodes[-1].inputs:
            if place is not None:
                reach(place)

    steps: list[Step] = []
    index: dict[int, int] = {}
    cut = {id(node): node for _, node in waiting}
    for source in [*leaves, *cut.values(), *reversed(nodes)]:
        operation, inputs = "..." if id(source) in cut else "", []
        if isinstance(source, Node) and not operation:
            operation = source.name()
            inputs = [index[id(_source(place))] for place in source.inputs if place is not None]
        index[id(source)] = len(steps)
        shape = ", ".join(shape for _, shape in sorted(shapes[id(source)].items()))
        steps.append(Step(name_of.get(id(source), ""), operation, shape, inputs))
    return Graph(steps)

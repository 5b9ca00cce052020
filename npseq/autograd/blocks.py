"""The scheduler: a large call runs as several smaller ones, on blocks of its rows, on all cores.

A block's temporaries stay in the cache, so a rule can be written as its equations. Each block keeps
its own backward rule. The blocks depend only on the shapes and the number of threads, and are
added up in their own order, so it does not matter which thread ran which.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from npseq import cores
from npseq.ops.kernels import add_at, part, sum_to
from npseq.ops.operation import (
    Array,
    Backward,
    Forward,
    Gradients,
    Operation,
    Outer,
    Rows,
    Scatter,
    Shape,
)
from npseq.ops.products import outer_sum

# Waking a thread takes as long as a million multiplications. And Python runs one thread at a time,
# so between NumPy's calls they wait for each other, unless each call has many elements.
LEAST_WORK = 2 * 10**6  # multiplications, in one block
BLOCK = 2**18  # elements


def may_pay(op: Operation, size: int) -> bool:
    """A first look, which spares most calls the search for their rows."""
    return callable(op.rows) or callable(op.cost) or size * op.cost >= 2 * LEAST_WORK


def in_blocks(
    op: Operation, forward: Forward, wanted: list[bool], /, *arrays: Any, **options: object
) -> tuple[Any, Backward]:
    """forward(*arrays), as if it had run on all rows at once."""
    rows = op.rows(*arrays, **options) if callable(op.rows) else _rows_of(op, op.rows, arrays)
    if rows is None:
        return forward(*arrays, **options)
    cores.leave_to_blas(is_short=False)
    length = next(x.shape[axis] for x, axis in zip(arrays, rows.arguments) if axis)
    # Blocks of one row and blocks of several could differ in memory layout, so they never mix.
    spans = cores.spans(length, rows.blocks if 2 * rows.blocks <= length else length)
    ys, several = _Joined(rows.results, length), set()

    def forward_block(span: slice) -> tuple[Backward, list[Shape | None]] | None:
        block = _cut(arrays, rows.arguments, span)
        y, rule = forward(*block, **options)
        several.add(type(y) is tuple)
        ys.put(span, y if type(y) is tuple else [y])
        shapes = [np.shape(x) if is_wanted else None for x, is_wanted in zip(block, wanted)]
        return (rule, shapes) if wanted else None  # under no_grad, its arrays are freed at once

    blocks = cores.each(forward_block, spans)
    results = ys.finished()
    result_axes = [axis if y.ndim else None for axis, y in zip(rows.results, results)]

    def backward(*dys: Array | None) -> Gradients:
        dxs = _Joined(rows.arguments, length)

        def backward_block(block: tuple[slice, Any]) -> None:
            span, (rule, shapes) = block
            dxs.put(span, map(_dense, rule(*_cut(dys, result_axes, span)), shapes))

        cores.each(backward_block, list(zip(spans, blocks)))
        return dxs.finished()

    return results if several.pop() else results[0], backward


def _rows_of(op: Operation, positions: list[int], arrays: Sequence[Any]) -> Rows | None:
    """The rows of arguments that broadcast against each other, if they are worth cutting."""
    xs = {i: arrays[i] for i in positions if type(arrays[i]) is np.ndarray}
    largest = max(xs.values(), key=np.size)
    work = largest.size * (op.cost(*arrays) if callable(op.cost) else op.cost)
    if work < 2 * LEAST_WORK:
        return None
    threads, ndim = cores.get_num_threads(), max(x.ndim for x in xs.values())
    blocks = threads * math.ceil(min(work / (2 * LEAST_WORK), largest.size / BLOCK) / threads)
    blocks = min(blocks, int(work // LEAST_WORK))
    if isinstance(op.whole, str):
        first = int(np.min(arrays[op.position(op.whole)], initial=ndim)) - ndim
    else:
        first = 1 - ndim if op.whole == -1 else -op.whole
    # The outermost axis in memory that is long enough, or else the longest.
    free = [axis for axis in range(-largest.ndim, first) if largest.shape[axis] > 1]
    if not free or blocks < 2:
        return None
    axis = max(free, key=lambda i: (min(largest.shape[i], blocks), abs(largest.strides[i])))
    axes = [
        axis if i in xs and xs[i].ndim >= -axis and xs[i].shape[axis] != 1 else None
        for i in range(len(arrays))
    ]
    if any(xs[i].shape[axis] != largest.shape[axis] for i in xs if axes[i]):
        return None  # they do not broadcast, which the rule will say
    if op.whole == 0:  # NumPy lays out a pointwise result by its axes that are longer than 1
        blocks = min(blocks, largest.shape[axis] // 2)
    return Rows(axes, [axis + ndim] * 2, blocks) if blocks > 1 else None


def _cut(arrays: Sequence[Any], axes: Sequence[int | None], span: slice) -> list[Any]:
    return [
        x if axis is None or x is None else part(x, axis % x.ndim - x.ndim, span)
        for x, axis in zip(arrays, axes)
    ]


def _dense(dx: Any, shape: Shape | None) -> Array | None:
    """A block's gradient as an array of its argument's shape, if it is wanted."""
    if shape is None or (dx := dx() if callable(dx) else dx) is None:
        return None
    if type(dx) is Outer:
        return outer_sum(*dx)
    if type(dx) is Scatter:
        add_at(total := np.zeros(shape, dx.values.dtype), *dx)
        return total
    return dx if dx.shape == shape else sum_to(dx, shape)


class _Joined:
    """Arrays that arrive in blocks. One with rows is put together by the thread that made each
    block, while that is in its cache. One without rows is a sum over the blocks."""

    def __init__(self, axes: Sequence[int | None], length: int) -> None:
        self.axes, self.length, self.count = axes, length, 0
        self.wholes: dict[int, Array] = {}
        self.terms: dict[int, dict[int, Array]] = {}

    def put(self, span: slice, pieces: Iterable[Array | None]) -> None:
        for i, (piece, axis) in enumerate(zip(pieces, self.axes)):
            self.count = max(self.count, i + 1)
            if piece is None:
                continue
            if axis is None or piece.ndim == 0:
                self.terms.setdefault(i, {})[span.start] = piece
                continue
            if i not in self.wholes:
                self.wholes.setdefault(i, _empty_whole(piece, axis, self.length))
            part(self.wholes[i], axis % piece.ndim - piece.ndim, span)[...] = piece

    def finished(self) -> tuple[Any, ...]:
        for i, terms in self.terms.items():
            first, *others = (terms[start] for start in sorted(terms))
            self.wholes[i] = sum(others, first)
        wholes, self.wholes, self.terms = self.wholes, {}, {}
        return tuple(map(wholes.get, range(self.count)))


def _empty_whole(piece: Array, axis: int, length: int) -> Array:
    """Room for all the rows, laid out as the piece is. `empty_like` would take a piece of one row
    for row-major, and whether `view` works on a result would then depend on the threads."""
    shape = list(piece.shape)
    order = sorted(range(piece.ndim), key=lambda i: (-abs(piece.strides[i]), shape[i] == 1))
    shape[axis] = length
    return np.empty([shape[i] for i in order], piece.dtype).transpose(np.argsort(order))

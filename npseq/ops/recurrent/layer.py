"""A recurrent layer over whole sequences, and one step of a cell, each as one operation.

Only the path through the state has to be a loop. Every step shares the weights, so the rest is a
few large products, with a row for each step of each sequence:

    z_xₜ = W_ih xₜ + b       dxₜ = W_ihᵀ dzₜ       dW_ih = Σₜ dzₜ xₜᵀ       db = Σₜ dzₜ
"""

from collections.abc import Callable, Sequence

import numpy as np

from npseq import cores
from npseq.ops.kernels import as_matrix, product, sum_rows
from npseq.ops.operation import Array, Backward, Gradients, Outer, Rows, operation
from npseq.ops.recurrent.cell import Arrays, Cell, Step
from npseq.ops.recurrent.packing import scan_rows
from npseq.ops.recurrent.timeline import Timeline, rectangle

Observer = Callable[[Cell], Step]  # gives the cell's step, wrapped so as to watch it
LEAST_STEP = 2048  # elements of one state; with fewer, threads would spend their time taking turns


def _input_share(cell: Cell, x: Array, weights: Sequence[Array], out: Array | None = None) -> Array:
    W_ih, _, b_ih, b_hh = weights[:4]
    b = None if b_ih is None else cell.input_bias(b_ih, b_hh)
    return product(x, W_ih.T, plus=b, out=out)


def _weight_gradients(cell: Cell, x: Array, a_prev: Array, dz: Array, *terms: Array) -> Gradients:
    dW_ih = Outer(dz, x)
    dW_hh, *dextra = cell.parameter_gradients(a_prev, dz, *terms)
    db = sum_rows(dz)
    return dW_ih, dW_hh, db, cell.hidden_bias_gradient(db, *terms), *dextra


def _by_sequence(
    x: Array,
    *rest: Array,
    kind: type[Cell],
    timeline: Timeline | None,
    batch_first: bool,
    **more: object,
) -> Rows | None:
    """The sequences of a rectangular batch are independent, so each core can scan some of them."""
    states = len(kind.states)
    if timeline or more["observer"] or x.ndim < 3:
        return None
    axis, hidden = -3 if batch_first else -2, rest[states + 1].shape[1]
    blocks = min(cores.get_num_threads(), x.shape[axis] * hidden // LEAST_STEP)
    axes = [axis, *[-2] * states]
    return Rows(axes + [None] * (len(rest) - states), axes, blocks) if blocks > 1 else None


@operation(reads="*", kind="pointwise", rows=_by_sequence)
def recurrent_layer(
    x: Array,
    *rest: Array,
    kind: type[Cell],
    directions: int,
    timeline: Timeline | None,
    batch_first: bool,
    needs_backward: bool,
    observer: Observer | None,
) -> tuple[Arrays, Backward]:
    """A cell, scanned over time: see `scan`. The results are y and the last states.

    x is (time, batch, features), or the packed rows of a `timeline`. `rest` is the first states
    (None for zeros), each (directions, batch, hidden), and then W_ih, W_hh, b_ih, b_hh and the
    cell's extra parameters, for each direction. The second direction is the same scan on mirrored
    sequences, and rides along as an axis of every array.
    """
    x = x.swapaxes(0, 1) if batch_first else x
    shape, count, D = x.shape, len(kind.states), directions
    timeline = timeline or rectangle(*shape[:2])
    size = (len(rest) - count) // D
    first, weights = rest[:count], [rest[i : i + size] for i in range(count, len(rest), size)]
    _, W_hh, _, *others = map(_stacked, zip(*weights))
    cell, G, H = kind(W_hh, *others), len(kind.gates), W_hh.shape[2]
    xs = timeline.readings(as_matrix(x), D)
    N, state_shape = len(xs[0]), (timeline.sizes[0], D, H)

    def inward(state: Array | None) -> Array:
        return np.zeros(state_shape, x.dtype) if state is None else state.swapaxes(0, 1)

    Z_x = np.empty((D, N, G * H), x.dtype)
    for d in range(D):
        _input_share(cell, xs[d], weights[d], Z_x[d])
    step = observer(cell) if observer else cell.step
    Z_x = Z_x.reshape(D, N, G, H).swapaxes(0, 2)
    A, last, scan_backward = scan_rows(
        step, Z_x, tuple(map(inward, first)), timeline, needs_backward
    )
    y = timeline.aligned(A).reshape(*shape[:-1], D * H)

    def backward(dy: Array | None, *dlast: Array | None) -> Gradients:
        dy = (
            np.zeros((N, D, H), x.dtype) if dy is None else dy.swapaxes(0, 1) if batch_first else dy
        )
        dA = timeline.aligned(dy.reshape(N, D, H))
        A_prev, steps, dfirst = scan_backward(dA, tuple(map(inward, dlast)))
        dZ, *terms = map(_as_rows, zip(*steps))
        dweights: Gradients = ()
        for d in range(D):
            dweights += _weight_gradients(cell, xs[d], A_prev[:, d], dZ[d], *[v[d] for v in terms])

        def dx() -> Array:
            dx = product(dZ[0], weights[0][0])
            if D > 1:
                dx += product(dZ[1], weights[1][0])[timeline.mirror]
            return dx.reshape(shape).swapaxes(0, 1) if batch_first else dx.reshape(shape)

        return dx, *[ds.swapaxes(0, 1) for ds in dfirst], *dweights

    return (
        y.swapaxes(0, 1) if batch_first else y,
        *[s.swapaxes(0, 1).copy() for s in last],
    ), backward


@operation(reads="*")
def recurrent_step(
    x: Array, *rest: Array, kind: type[Cell], observer: Observer | None
) -> tuple[Arrays, Backward]:
    """One step of a cell, from x (batch, features) and the states (batch, hidden) to the next
    states. `rest` is as for `recurrent_layer`."""
    first, weights = rest[: len(kind.states)], rest[len(kind.states) :]
    _, W_hh, _, *others = [w if w is None else w[None] for w in weights]
    cell, n, G, H = kind(W_hh, *others), len(x), len(kind.gates), W_hh.shape[2]

    def inward(state: Array | None) -> Array:
        return np.zeros((n, 1, H), x.dtype) if state is None else state[:, None]

    step = observer(cell) if observer else cell.step
    z_x = _input_share(cell, x, weights).reshape(n, G, 1, H).swapaxes(0, 1)
    state, step_backward = step(z_x, previous := tuple(map(inward, first)))

    def backward(*dstate: Array | None) -> Gradients:
        dprevious, terms = step_backward(*map(inward, dstate))
        dz, *others = [v.swapaxes(0, 1).reshape(n, len(v) * H) for v in terms]
        dweights = _weight_gradients(cell, x, previous[0][:, 0], dz, *others)
        return lambda: product(dz, weights[0]), *[ds[:, 0] for ds in dprevious], *dweights

    return tuple([s[:, 0].copy() for s in state]), backward


def _stacked(by_direction: Sequence[Array]) -> Array:
    """One array with a leading axis of directions; a single direction is not copied."""
    first = by_direction[0]
    return (
        first
        if first is None
        else first[None]
        if len(by_direction) == 1
        else np.array(by_direction)
    )


def _as_rows(by_step: Sequence[Array]) -> Array:
    """Each step's (gates, batch, directions, hidden), as (directions, all rows, gates · hidden)."""
    G, _, D, H = by_step[0].shape
    rows = np.empty((D, N := sum([v.shape[1] for v in by_step]), G, H), by_step[0].dtype)
    np.concatenate(by_step, 1, rows.swapaxes(0, 2))
    return rows.reshape(D, N, G * H)

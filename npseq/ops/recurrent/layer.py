"""A recurrent layer over whole sequences, and one step of a cell, each as one operation.

Only the path through the state has to be a loop. Every step shares the weights, so the rest is a
few large products, with a row for each step of each sequence:

    z_xₜ = W_ih xₜ + b       dxₜ = W_ihᵀ dzₜ       dW_ih = Σₜ dzₜ xₜᵀ       db = Σₜ dzₜ
"""

from collections.abc import Callable, Sequence

import numpy as np

from npseq import cores
from npseq.ops.kernels import THREADED, as_matrix, product, sum_rows
from npseq.ops.operation import Array, Backward, Gradients, Outer, Rows, Shape, operation
from npseq.ops.recurrent.cell import Arrays, Cell, Step
from npseq.ops.recurrent.packing import scan_rows
from npseq.ops.recurrent.timeline import Timeline, rectangle

Observer = Callable[[Cell], Step]  # gives the cell's step, wrapped so as to watch it
LEAST_STEP = 4096  # elements of one state; with fewer, threads would spend their time taking turns


def _input_share(cell: Cell, x: Array, weights: Arrays, out: Array | None = None) -> Array:
    W_ih, _, b_ih, b_hh = weights[:4]
    b = None if b_ih is None else cell.input_bias(b_ih, b_hh)
    return product(x, W_ih.T, plus=b, out=out)


def _input_gradient(dz: Array, weights: Arrays) -> Array:
    W_ih = weights[0]
    return product(dz, W_ih)


def _weight_gradients(cell: Cell, x: Array, a_prev: Array, dz: Array, *terms: Array) -> Gradients:
    dW_ih = Outer(dz, x)
    dW_hh, *dextra = cell.parameter_gradients(a_prev, dz, *terms)
    db = sum_rows(dz)
    return dW_ih, dW_hh, db, cell.hidden_bias_gradient(db, *terms), *dextra


def _by_sequence(
    x: Array, *rest: Array, kind: type[Cell], batch_first: bool, **more: object
) -> Rows | None:
    """The sequences of a rectangular batch are independent, so each core can scan some of them."""
    states, axis = len(kind.states), -3 if batch_first else -2
    hidden = rest[states + 1].shape[1]
    blocks = min(cores.get_num_threads(), x.shape[axis] * hidden // LEAST_STEP) if x.ndim > 2 else 1
    if blocks < 2 or more["observer"]:
        return None
    axes = [axis, *[-2] * states]
    return Rows(axes + [None] * (len(rest) - states), axes, blocks)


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
    """A cell, scanned over time by `scan`, through `scan_rows`. Gives y and the last states.

    x is (time, batch, features), or the packed rows of a `timeline`. `rest` is the first states
    (None for zeros), each (directions, batch, hidden), and then W_ih, W_hh, b_ih, b_hh and the
    cell's extra parameters, for each direction. The second direction is the same scan on mirrored
    sequences, and rides along as an axis of every array.
    """
    time_axis, count, D = int(batch_first), len(kind.states), directions
    x, first, rest = x.swapaxes(0, time_axis), rest[:count], rest[count:]
    shape, timeline = x.shape, timeline or rectangle(*x.shape[:2])
    weights = [rest] if D == 1 else [rest[: len(rest) // 2], rest[len(rest) // 2 :]]
    cell, xs = _cell(kind, weights, timeline.sizes[0]), timeline.readings(as_matrix(x), D)
    N, G, H = len(xs[0]), len(kind.gates), rest[1].shape[1]
    zeros = np.zeros((timeline.sizes[0], D, H), x.dtype)

    def inward(states: Sequence[Array | None]) -> Arrays:
        return tuple([zeros if s is None else s.swapaxes(0, 1) for s in states])

    # 1. The input's share of the gates, for all N rows: a row is one step of one sequence.
    Z_x = np.empty((D, N, G * H), x.dtype)
    for d in range(D):
        _input_share(cell, xs[d], weights[d], Z_x[d])
    # 2. The loop over time. Z_x becomes (gates, N, directions, hidden), and A has each row's a.
    step, Z_x = observer(cell) if observer else cell.step, Z_x.reshape(D, N, G, H).swapaxes(0, 2)
    A, last, scan_backward = scan_rows(step, Z_x, inward(first), timeline, needs_backward)
    y = timeline.aligned(A).reshape(*shape[:-1], D * H).swapaxes(0, time_axis)

    def backward(dy: Array | None, *dlast: Array | None) -> Gradients:
        # 3. The loop back, which gives every row's dz. A result that L did not use has None: 0.
        dA = np.zeros((N, D, H), x.dtype) if dy is None else dy.swapaxes(0, time_axis)
        A_prev, steps, dfirst = scan_backward(timeline.aligned(dA.reshape(N, D, H)), inward(dlast))
        dZ, *terms = map(_as_rows, zip(*steps))  # each is (directions, N, gates · hidden)
        # 4. The sums over time, and dx, to which both directions add.
        dweights: Gradients = ()
        for d in range(D):
            dweights += _weight_gradients(cell, xs[d], A_prev[:, d], dZ[d], *[v[d] for v in terms])

        def dx() -> Array:
            dx = _input_gradient(dZ[0], weights[0])
            if D > 1:
                dx += _input_gradient(dZ[1], weights[1])[timeline.mirror]
            return dx.reshape(shape).swapaxes(0, time_axis)

        return dx, *[ds.swapaxes(0, 1) for ds in dfirst], *dweights

    return (y, *[s.swapaxes(0, 1).copy() for s in last]), backward


@operation(reads="*")
def recurrent_step(
    x: Array, *rest: Array, kind: type[Cell], shape: Shape, observer: Observer | None
) -> tuple[Arrays, Backward]:
    """One step of a cell, from x and the states to the next states, which all have this shape.

    `rest` is as for `recurrent_layer`, in one direction.
    """
    first, weights, x_shape = rest[: len(kind.states)], rest[len(kind.states) :], x.shape
    x = as_matrix(x)
    cell, n, G, H = _cell(kind, [weights], len(x)), len(x), len(kind.gates), shape[-1]

    def inward(states: Sequence[Array | None]) -> Arrays:
        return tuple(
            [np.zeros((n, 1, H), x.dtype) if s is None else s.reshape(n, 1, H) for s in states]
        )

    step = observer(cell) if observer else cell.step
    z_x = _input_share(cell, x, weights).reshape(n, G, 1, H).swapaxes(0, 1)
    state, step_backward = step(z_x, previous := inward(first))

    def backward(*dstate: Array | None) -> Gradients:
        dprevious, terms = step_backward(*inward(dstate))
        dz, *others = [v.swapaxes(0, 1).reshape(n, len(v) * H) for v in terms]
        return (
            lambda: _input_gradient(dz, weights).reshape(x_shape),
            *[ds.reshape(shape) for ds in dprevious],
            *_weight_gradients(cell, x, previous[0][:, 0], dz, *others),
        )

    return tuple([s.reshape(shape).copy() for s in state]), backward


def _cell(kind: type[Cell], weights: list[Arrays], batch: int) -> Cell:
    """The cell, with a leading axis of directions on each parameter."""
    _, W_hh, _, *others = weights[0]
    if batch * W_hh.size > THREADED:  # a loop of short products is coming
        cores.leave_to_blas(is_short=True)
    if len(weights) == 1:
        return kind(W_hh[None], *[w if w is None else w[None] for w in others])
    pairs = zip(others, weights[1][3:])
    return kind(
        np.array([W_hh, weights[1][1]]), *[v if v is None else np.array([v, w]) for v, w in pairs]
    )


def _as_rows(by_step: Sequence[Array]) -> Array:
    """Each step's (gates, batch, directions, hidden), as (directions, all rows, gates · hidden)."""
    G, _, D, H = by_step[0].shape
    rows = np.empty((D, N := sum([v.shape[1] for v in by_step]), G, H), by_step[0].dtype)
    np.concatenate(by_step, 1, rows.swapaxes(0, 2))
    return rows.reshape(D, N, G * H)

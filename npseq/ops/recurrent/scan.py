"""A recurrent layer over whole sequences, as one operation: backpropagation through time."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from npseq.ops.kernels import as_matrix, flush_tiny_
from npseq.ops.operation import Array, Backward, Gradients, Shape, operation
from npseq.ops.recurrent.cell import Arrays, Cell
from npseq.ops.recurrent.timeline import Timeline

FLUSH_EVERY = 16  # steps back in time, between sweeps for vanished gradients


class Observer(Protocol):
    """Is shown the scan's own arrays, in the layout of `cell.py`, and must copy what it keeps.

    In the reverse direction, step t is t steps before each sequence's end.
    """

    def forward(self, t: int, gates: Array, state: Arrays) -> None: ...

    def backward(self, t: int, dstate: Arrays) -> None: ...


@operation(reads="*")
def scan(
    x: Array,
    *rest: Array,
    kind: type[Cell],
    timeline: Timeline,
    directions: int,
    state_shape: Shape,
    needs_backward: bool = True,
    observer: Observer | None = None,
) -> tuple[Arrays, Backward]:
    """stateₜ = step(W_ih xₜ + b, stateₜ₋₁),  and the output yₜ is the first state, aₜ.

    x is (..., features), with its rows in the timeline's order. `rest` is the initial states (None
    for zeros), and then W_ih, W_hh, b_ih, b_hh and the cell's extra parameters, for each direction.
    The results are y and the final states. `state_shape` is (directions, batch, hidden), less any
    axis of length 1 that the caller leaves out.

    aₜ reaches the loss as an output and through the next step, so going back in time

        daₜ = dyₜ + (da_prev of step t + 1),

    and the cell turns that into dzₜ and the next da_prev. Only this has to be a loop. Every step
    shares the weights, so their gradients are sums over time, each of them one large product:

        dW_ih = Σₜ dzₜ xₜᵀ      dW_hh = Σₜ dzₜ aₜ₋₁ᵀ      db = Σₜ dzₜ      dxₜ = W_ihᵀ dzₜ
    """
    shape, x = x.shape, as_matrix(x)
    initial, parameters = rest[: len(kind.states)], rest[len(kind.states) :]
    each = len(parameters) // directions
    W_ih, W_hh, b_ih, b_hh, *extra = [parameters[i::each] for i in range(each)]
    cell = kind(_together(W_hh), _together(b_hh), *map(_together, extra))
    sizes, starts = timeline.sizes, timeline.starts
    gates, hidden, batch = len(kind.gates), W_hh[0].shape[1], sizes[0]

    # The input's share of every gate at every step, before the loop.
    xs = [timeline.oriented(x, d) for d in range(directions)]
    Z = np.empty((directions, gates * hidden, len(x)), x.dtype)
    for d in range(directions):
        _project(
            W_ih[d], xs[d], None if b_ih[d] is None else kind.input_bias(b_ih[d], b_hh[d]), Z[d]
        )
    Z = Z.reshape(directions, gates, hidden, len(x)).swapaxes(0, 1)

    blank = (directions, hidden, batch)
    state = tuple([_columns(s, blank, x.dtype) for s in initial])
    final = [np.empty((directions, batch, hidden), x.dtype) for _ in state]
    Y = np.empty((directions, len(x), hidden), x.dtype)
    history, running = [], batch
    for t, n in enumerate(sizes):
        if n < running:  # some sequences have ended
            for s, last in zip(state, final):
                last[:, n:running] = s[..., n:].mT
            state, running = tuple([s[..., :n] for s in state]), n
        rows, a_prev = slice(starts[t], starts[t + 1]), state[0]
        z = Z[..., rows].copy()
        state, step_backward = cell.step(z, state)
        Y[:, rows] = state[0].mT
        if needs_backward:
            history.append((rows, a_prev, step_backward))
        if observer:
            observer.forward(t, z, state)
    for s, last in zip(state, final):
        last[:, :running] = s.mT

    def backward(dy: Array | None, *dfinal: Array | None) -> Gradients:
        dlast = [_columns(ds, blank, x.dtype) for ds in dfinal]
        dstate = [ds[..., : sizes[-1]] for ds in dlast]
        if dy is not None:
            dy = dy.reshape(len(x), directions, hidden)
            dY = _together([timeline.oriented(dy[:, d], d) for d in range(directions)]).mT
        collected: list[Array] = []  # dz and the cell's other terms, for all rows
        for t in reversed(range(len(sizes))):
            rows, _, step_backward = history[t]
            if (later := dstate[0].shape[2]) < sizes[t]:  # some sequences end here
                dstate = [
                    np.concatenate([ds, last[..., later : sizes[t]]], 2)
                    for ds, last in zip(dstate, dlast)
                ]
            if dy is not None:
                dstate[0] = dstate[0] + dY[..., rows]
            if observer:
                observer.backward(t, tuple(dstate))
            (*dstate,), terms = step_backward(*dstate)
            if not collected:
                shapes = [(directions, len(term), hidden, len(x)) for term in terms]
                collected = [np.empty(shape, x.dtype).swapaxes(0, 1) for shape in shapes]
            for whole, term in zip(collected, terms):
                whole[..., rows] = term
            if (len(sizes) - t) % FLUSH_EVERY == 0 and t > FLUSH_EVERY:
                for ds in dstate:
                    flush_tiny_(ds)

        A_prev = np.concatenate([a_prev for _, a_prev, _ in history], 2)
        dZ, dparameters = [], []
        for d in range(directions):
            dz, *others = [whole[:, d].reshape(len(whole) * hidden, len(x)) for whole in collected]
            dW_hh, *dextra = cell.parameter_gradients(A_prev[d], dz, *others)
            db = dz @ np.ones(len(x), x.dtype)
            dparameters += [dz @ xs[d], dW_hh, db, cell.hidden_bias_gradient(db, *others), *dextra]
            dZ.append(dz)

        def dx() -> Array:
            total = dZ[0].T @ W_ih[0]
            for d in range(1, directions):
                total += timeline.oriented(dZ[d].T @ W_ih[d], d)
            return total.reshape(shape)

        return dx, *[ds.mT.reshape(state_shape) for ds in dstate], *dparameters

    y = Y if directions == 1 else np.concatenate([Y[0], timeline.oriented(Y[1], 1)], 1)
    y = y.reshape(*shape[:-1], directions * hidden)
    return (y, *[last.reshape(state_shape) for last in final]), backward


def _together(by_direction: Sequence[Array]) -> Array:
    """One array with a leading axis of directions; a single direction is not copied."""
    first = by_direction[0]
    if first is None:
        return first
    return first[None] if len(by_direction) == 1 else np.array(by_direction)


def _columns(state: Array | None, shape: tuple[int, int, int], dtype: np.dtype) -> Array:
    """A state as a step holds it, with the batch last; zeros for None."""
    if state is None:
        return np.zeros(shape, dtype)
    return state.reshape(shape[0], shape[2], shape[1]).mT.copy()


def _project(W: Array, x: Array, b: Array | None, out: Array) -> None:
    """out = W xᵀ + b,  with a column for each row of x."""
    if b is not None and len(x) > 4 * x.shape[1]:
        # As the weight of an input that is always 1, the bias costs no pass of its own.
        W, x, b = np.column_stack([W, b]), np.column_stack([x, np.ones(len(x), x.dtype)]), None
    np.matmul(W, x.T, out=out)
    if b is not None:
        out += b[:, None]

"""A recurrent layer over whole sequences, as one operation: backpropagation through time."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from npseq.ops.kernels import SMALL, as_matrix, flush_tiny_, sum_rows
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


@operation(reads="*", kind="pointwise")
def scan(
    x: Array,
    *rest: Array,
    kind: type[Cell],
    timeline: Timeline,
    directions: int,
    state_shape: Shape,
    batch_first: bool = False,
    needs_backward: bool = True,
    observer: Observer | None = None,
) -> tuple[Arrays, Backward]:
    """stateₜ = step(W_ih xₜ + b, stateₜ₋₁),  and the output yₜ is the first state, aₜ.

    x is (..., features), with its rows in the timeline's order once `batch_first` is undone.
    `rest` is the initial states (None for zeros), and then W_ih, W_hh, b_ih, b_hh and the cell's
    extra parameters, for each direction. The results are y and the final states. `state_shape` is
    (directions, batch, hidden), less any axis of length 1 that the caller leaves out.

    aₜ reaches the loss as an output and through the next step, so going back in time

        daₜ = dyₜ + (da_prev of step t + 1),

    and the cell turns that into dzₜ and the next da_prev. Only this has to be a loop. Every step
    shares the weights, so their gradients are sums over time, each of them one large product:

        dW_ih = Σₜ dzₜ xₜᵀ      dW_hh = Σₜ dzₜ aₜ₋₁ᵀ      db = Σₜ dzₜ      dxₜ = W_ihᵀ dzₜ
    """
    x = x.swapaxes(0, 1) if batch_first else x
    shape, x = x.shape, as_matrix(x)
    initial, parameters = rest[: len(kind.states)], rest[len(kind.states) :]
    W_ih, W_hh, b_ih, b_hh, *extra = zip(*_by_direction(parameters, directions))
    cell = kind(*map(_together, (W_hh, b_hh, *extra)))
    N, D, G, H = len(x), directions, len(kind.gates), W_hh[0].shape[1]
    batch = timeline.sizes[0]

    def inward(state: Array | None) -> Array:
        if state is None:
            return np.zeros((batch, D, H), x.dtype)
        return state.reshape(batch, 1, H) if D == 1 else state.reshape(D, batch, H).swapaxes(0, 1)

    def outward(state: Array) -> Array:
        return (state if D == 1 else state.swapaxes(0, 1)).copy().reshape(state_shape)

    # The input's share of every gate at every step, before the loop.
    xs, Z = timeline.readings(x, D), np.empty((G, N, D, H), x.dtype)
    for d in range(D):
        b = None if b_ih[d] is None else kind.input_bias(b_ih[d], b_hh[d])
        _project(xs[d], W_ih[d], b, Z[:, :, d])

    state = tuple(map(inward, initial))
    outputs, history, ended = [], [], []
    for t, (rows, n) in enumerate(timeline.steps):
        if n < len(state[0]):  # some sequences have ended
            ended.append([s[n:] for s in state])
            state = tuple([s[:n] for s in state])
        z, a_prev = Z[:, rows], state[0]
        if z.size < SMALL:
            z = z.copy()  # NumPy starts on a contiguous array in half the time
        state, step_backward = cell.step(z, state)
        outputs.append(state[0])
        if needs_backward:
            history.append((a_prev, step_backward))
        if observer:
            observer.forward(t, z, state)
    final = map(np.concatenate, zip(state, *reversed(ended))) if ended else state
    y = timeline.align_(np.concatenate(outputs)).reshape(*shape[:-1], D * H)

    def backward(dy: Array | None, *dfinal: Array | None) -> Gradients:
        if dy is not None:
            dy = (dy.swapaxes(0, 1) if batch_first else dy).reshape(N, D, H)
            dy = timeline.align_(dy.copy()) if D > 1 else dy
        dlast = list(map(inward, dfinal))
        dstate = [ds[: timeline.sizes[-1]] for ds in dlast]
        collected: list[Array] = []  # dz and the cell's other terms, for all rows
        for t in reversed(range(len(history))):
            (rows, n), (_, step_backward) = timeline.steps[t], history[t]
            if n > (later := len(dstate[0])):  # some sequences end here
                dstate = [np.concatenate([ds, last[later:n]]) for ds, last in zip(dstate, dlast)]
            if dy is not None:
                dstate[0] = dstate[0] + dy[rows]
            if observer:
                observer.backward(t, tuple(dstate))
            (*dstate,), terms = step_backward(*dstate)
            if not collected:
                collected = [np.empty((D, N, len(v), H), x.dtype).swapaxes(0, 2) for v in terms]
            for i, whole in enumerate(collected):
                whole[:, rows] = terms[i]
            if t % FLUSH_EVERY == 0 and 0 < t < len(history) - FLUSH_EVERY:
                for ds in dstate:
                    flush_tiny_(ds)

        A_prev = np.concatenate([a_prev for a_prev, _ in history])
        dZ, dparameters = [], []
        for d in range(D):
            dz, *others = [
                whole[:, :, d].swapaxes(0, 1).reshape(N, len(whole) * H) for whole in collected
            ]
            db = sum_rows(dz)
            dW_hh, *dextra = cell.parameter_gradients(A_prev[:, d], dz, *others)
            db_hh = cell.hidden_bias_gradient(db, *others)
            dparameters += [dz.T @ xs[d], dW_hh, db, db_hh, *dextra]
            dZ.append(dz)

        def dx() -> Array:
            total = dZ[0] @ W_ih[0]
            if D > 1:
                total += (dZ[1] @ W_ih[1]).take(timeline.mirror, 0)
            return total.reshape(shape).swapaxes(0, 1) if batch_first else total.reshape(shape)

        dinitial = [None if s is None else outward(ds) for s, ds in zip(initial, dstate)]
        return dx, *dinitial, *dparameters

    return (y.swapaxes(0, 1) if batch_first else y, *map(outward, final)), backward


def _by_direction(parameters: Arrays, directions: int) -> list[Arrays]:
    half = len(parameters) // 2
    return [parameters] if directions == 1 else [parameters[:half], parameters[half:]]


def _together(by_direction: Sequence[Array]) -> Array:
    """One array with a leading axis of directions; a single direction is not copied."""
    first = by_direction[0]
    if first is None:
        return first
    return first[None] if len(by_direction) == 1 else np.array(by_direction)


def _project(x: Array, W: Array, b: Array | None, out: Array) -> None:
    """out[gate] = x Wᵀ + b,  for each gate's block of W and b."""
    gates, rows, hidden = out.shape
    if b is not None and rows > 2 * x.shape[1] and out.size > SMALL:
        # As the weight of an input that is always 1, the bias costs no pass of its own.
        x = np.concatenate([x, np.ones((rows, 1), x.dtype)], 1)
        W, b = np.concatenate([W, b[:, None]], 1), None
    np.matmul(x, W.reshape(gates, hidden, W.shape[1]).mT, out)
    if b is not None:
        out += b.reshape(gates, 1, hidden)

"""The scan over a batch of sequences, in stretches of time that hand their state on.

A stretch ends where a sequence does, so padding costs nothing. It also ends after `STRETCH` steps,
where a gradient that has vanished is set to 0.
"""

from collections.abc import Callable

import numpy as np

from npseq.ops.kernels import without_tiny
from npseq.ops.operation import Array
from npseq.ops.recurrent.cell import Arrays, Step
from npseq.ops.recurrent.scan import scan
from npseq.ops.recurrent.timeline import STRETCH, Timeline

PackedBackward = Callable[[Array, Arrays], tuple[Array, list[Arrays], Arrays]]


def scan_rows(
    step: Step, Z_x: Array, state: Arrays, timeline: Timeline, needs_backward: bool
) -> tuple[Array, Arrays, PackedBackward]:
    """From z_x for all rows, to a for all rows and each sequence's last state.

    Backward gives a_prev for all rows, each step's (dz, ...), and the first state's gradient.
    """
    outputs, ended, a_prevs, backwards = [], [], [], []
    for _, rows, steps, n in timeline.stretches:
        if n < len(state[0]):  # some sequences have ended
            ended.append([s[n:] for s in state])
            state = tuple([s[:n] for s in state])
        z_xs = Z_x[:, rows].reshape(len(Z_x), steps, n, *Z_x.shape[2:]).swapaxes(0, 1)
        states, scan_backward = scan(step, z_xs, state)
        a = [s[0] for s in states]
        outputs += a
        if needs_backward:
            a_prevs += [state[0], *a[:-1]]  # each step began with the a of the one before
            backwards.append(scan_backward)
        state = states[-1]

    def backward(dA: Array, dlast: Arrays) -> tuple[Array, list[Arrays], Arrays]:
        dzs: list[list[Arrays]] = []
        dstate = tuple([ds[: timeline.sizes[-1]] for ds in dlast])
        for (t, rows, steps, n), scan_backward in zip(timeline.stretches[::-1], backwards[::-1]):
            if n > (later := len(dstate[0])):  # some sequences end here, and their dlast joins in
                dstate = tuple([np.concatenate([a, b[later:n]]) for a, b in zip(dstate, dlast)])
            dz, dstate = scan_backward(dA[rows].reshape(steps, n, *dA.shape[1:]), dstate)
            dzs.append(dz)
            if t and t % STRETCH == 0:  # a vanished gradient is dropped before it gets slow
                dstate = tuple(map(without_tiny, dstate))
        return np.concatenate(a_prevs), [dz for stretch in dzs[::-1] for dz in stretch], dstate

    last = tuple(map(np.concatenate, zip(state, *ended[::-1]))) if ended else state
    return np.concatenate(outputs), last, backward

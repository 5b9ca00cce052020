"""Backpropagation through time: a loop forward, and a loop back."""

from collections.abc import Callable

from npseq.ops.operation import Array
from npseq.ops.recurrent.cell import Arrays, Step

# From each step's dy and the last state's gradient, to each step's (dz, ...) and the first state's.
ScanBackward = Callable[[Array, Arrays], tuple[list[Arrays], Arrays]]


def scan(step: Step, z_xs: Array, state: Arrays) -> tuple[list[Arrays], ScanBackward]:
    """stateₜ = step(z_xₜ, stateₜ₋₁),  and the output yₜ is the first state, aₜ.

    aₜ reaches the loss as an output and through the next step, so going back in time

        daₜ = dyₜ + da_prev,    where da_prev is what step t + 1 sent back,

    and the cell's backward turns that into dzₜ and the next da_prev. Any other state, such as the
    LSTM's c, reaches the loss through the next step alone. The last step has no next one: its
    `dstate` is the gradient of the last state, which is 0 unless the loss used that too.
    """
    states, step_backwards = [], []
    for z_x in z_xs:
        state, step_backward = step(z_x, state)
        states.append(state)
        step_backwards.append(step_backward)

    def backward(dys: Array, dstate: Arrays) -> tuple[list[Arrays], Arrays]:
        dzs = []
        for t in reversed(range(len(dys))):
            da_prev, *others = dstate
            da = dys[t] + da_prev
            dstate, dz_and_terms = step_backwards[t](da, *others)
            dzs.append(dz_and_terms)
        return dzs[::-1], dstate

    return states, backward

"""The plain recurrent cell."""

import numpy as np

from npseq.ops.kernels import keep
from npseq.ops.operation import Array
from npseq.ops.recurrent.cell import Arrays, Cell, Stepped


class TanhRNN(Cell):
    """a = tanh(z),  where  z = W_ih x + W_hh a_prev + b.

    Backward:   dz = da · (1 − a²),   da_prev = W_hhᵀ dz.

    Each step back multiplies by W_hhᵀ and by a slope of at most 1, so over many steps the
    gradient shrinks or grows geometrically: it vanishes or explodes.
    """

    gates = ("a",)

    def step(self, z_x: Array, state: Arrays) -> Stepped:
        (a_prev,) = state
        z = z_x + self.W.times(a_prev)
        a = np.tanh(z)

        def backward(da: Array) -> tuple[Arrays, Arrays]:
            dz = da * (1 - a**2)
            da_prev = self.W.transposed_times(dz)
            return (da_prev,), (dz,)

        return (a[0],), backward  # z and a have an axis of one gate


class ReluRNN(Cell):
    """a = max(z, 0),  where  z = W_ih x + W_hh a_prev + b.

    Backward:   dz = da where a > 0, and 0 elsewhere;   da_prev = W_hhᵀ dz.
    """

    gates = ("a",)

    def step(self, z_x: Array, state: Arrays) -> Stepped:
        (a_prev,) = state
        z = z_x + self.W.times(a_prev)
        a = np.maximum(z, 0)

        def backward(da: Array) -> tuple[Arrays, Arrays]:
            dz = keep(a > 0, da)
            da_prev = self.W.transposed_times(dz)
            return (da_prev,), (dz,)

        return (a[0],), backward  # z and a have an axis of one gate

"""The plain recurrent cell."""

import numpy as np

from npseq.ops.kernels import ONE, keep
from npseq.ops.operation import Array
from npseq.ops.recurrent.cell import Arrays, Cell, StepBackward


class TanhRNN(Cell):
    """a = tanh(z),  where  z = W_ih x + W_hh a_prev + b.

    Backward:   dz = da · (1 − a²),   da_prev = W_hhᵀ dz.

    Each step back multiplies by W_hhᵀ and by a slope of at most 1, so over many steps the
    gradient shrinks or grows geometrically: it vanishes or explodes.
    """

    gates = ("a",)

    def step(self, z: Array, state: Arrays) -> tuple[Arrays, StepBackward]:
        z += self.W.times(state[0])
        a = np.tanh(z, z)

        def backward(da: Array) -> tuple[Arrays, Arrays]:
            dz = da * (ONE - a * a)
            return (self.W.transposed_times(dz),), (dz,)

        return (a[0],), backward


class ReluRNN(Cell):
    """a = max(z, 0),  where  z = W_ih x + W_hh a_prev + b.

    Backward:   dz = da where a > 0, and 0 elsewhere;   da_prev = W_hhᵀ dz.
    """

    gates = ("a",)

    def step(self, z: Array, state: Arrays) -> tuple[Arrays, StepBackward]:
        z += self.W.times(state[0])
        a = np.maximum(z, 0, out=z)

        def backward(da: Array) -> tuple[Arrays, Arrays]:
            dz = keep(a > 0, da[None])
            return (self.W.transposed_times(dz),), (dz,)

        return (a[0],), backward

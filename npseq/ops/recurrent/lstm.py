"""The long short-term memory cell."""

import numpy as np

from npseq.ops.kernels import ONE, sigmoid_
from npseq.ops.operation import Array
from npseq.ops.recurrent.cell import Arrays, Cell, StepBackward


class LSTM(Cell):
    """With  z = W_ih x + W_hh a_prev + b  in four blocks:

        u = σ(z_u)     update gate Γu           c = u · g + f · c_prev
        f = σ(z_f)     forget gate Γf           a = o · tanh c
        g = tanh(z_c)  candidate c̃
        o = σ(z_o)     output gate Γo

    Backward. c reaches the loss through the next step's c, and through this step's a:

        dc  += da · o · (1 − tanh² c)

        dz_u = dc · g · u(1 − u)                dz_c = dc · u · (1 − g²)
        dz_f = dc · c_prev · f(1 − f)           dz_o = da · tanh c · o(1 − o)

        da_prev = W_hhᵀ dz                      dc_prev = dc · f

    The last line is why an LSTM remembers: while f is near 1, dc goes back in time unchanged.
    """

    gates = ("u", "f", "c", "o")
    states = ("a", "c")

    def step(self, z: Array, state: Arrays) -> tuple[Arrays, StepBackward]:
        a_prev, c_prev = state
        z += self.W.times(a_prev)
        u, f, g, o = z[0], z[1], z[2], z[3]
        sigmoid_(z[:2])
        np.tanh(g, g)
        sigmoid_(o)
        c = u * g
        c += f * c_prev
        tanh_c = np.tanh(c)
        a = o * tanh_c

        def backward(da: Array, dc: Array) -> tuple[Arrays, Arrays]:
            dc = dc + da * (o - a * tanh_c)  # a · tanh c = o · tanh² c
            dz = ONE - z
            dz *= z  # σ′ = σ(1 − σ), for all gates at once
            dz_u, dz_f, dz_c, dz_o = dz[0], dz[1], dz[2], dz[3]
            dz_u *= dc * g
            dz_f *= dc * c_prev
            np.multiply(dc * u, ONE - g * g, dz_c)
            dz_o *= da * tanh_c
            return (self.W.transposed_times(dz), dc * f), (dz,)

        return (a, c), backward

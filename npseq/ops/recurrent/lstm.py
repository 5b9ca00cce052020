"""The long short-term memory cell."""

import numpy as np

from npseq.ops.kernels import sigmoid
from npseq.ops.operation import Array
from npseq.ops.recurrent.cell import Arrays, Cell, Stepped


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

    def step(self, z_x: Array, state: Arrays) -> Stepped:
        a_prev, c_prev = state
        z_u, z_f, z_c, z_o = z_x + self.W.times(a_prev)  # the first axis is the gates
        u = sigmoid(z_u)
        f = sigmoid(z_f)
        g = np.tanh(z_c)
        o = sigmoid(z_o)
        c = u * g + f * c_prev
        tanh_c = np.tanh(c)
        a = o * tanh_c
        self.traced = u, f, g, o

        def backward(da: Array, dc: Array) -> tuple[Arrays, Arrays]:
            dc = dc + da * o * (1 - tanh_c**2)
            dz_u = dc * g * u * (1 - u)
            dz_f = dc * c_prev * f * (1 - f)
            dz_c = dc * u * (1 - g**2)
            dz_o = da * tanh_c * o * (1 - o)
            dz = np.array([dz_u, dz_f, dz_c, dz_o])
            da_prev = self.W.transposed_times(dz)
            dc_prev = dc * f
            return (da_prev, dc_prev), (dz,)

        return (a, c), backward

"""The LSTM with peephole connections."""

import numpy as np

from npseq.ops.kernels import sum_rows
from npseq.ops.operation import Array, Outer, Shape
from npseq.ops.recurrent.cell import Arrays, Stepped
from npseq.ops.recurrent.lstm import LSTM


class PeepholeLSTM(LSTM):
    """An LSTM whose three gates also see the previous cell state, one weight p for each unit:

        z_u += p_u · c_prev        z_f += p_f · c_prev        z_o += p_o · c_prev

    The rest is the LSTM's step, so its dz holds. c_prev has gained three paths to the loss:

        dc_prev += p_u · dz_u + p_f · dz_f + p_o · dz_o        dp = Σₜ dz · c_prev

    `weight_ch` holds p_u, p_f and p_o, end to end.
    """

    @staticmethod
    def extra_parameters(hidden: int) -> dict[str, Shape]:
        return {"weight_ch": (3 * hidden,)}

    def __init__(self, W_hh: Array, b_hh: Array | None, weight_ch: Array) -> None:
        super().__init__(W_hh, b_hh)
        self.p = weight_ch.reshape(len(weight_ch), 3, -1).swapaxes(0, 1)

    def step(self, z_x: Array, state: Arrays) -> Stepped:
        (_, c_prev), (z_u, z_f, z_c, z_o), (p_u, p_f, p_o) = state, z_x, self.p
        z_u = z_u + p_u * c_prev
        z_f = z_f + p_f * c_prev
        z_o = z_o + p_o * c_prev
        state, lstm_backward = super().step(np.array([z_u, z_f, z_c, z_o]), state)

        def backward(da: Array, dc: Array) -> tuple[Arrays, Arrays]:
            (da_prev, dc_prev), (dz,) = lstm_backward(da, dc)
            dz_u, dz_f, _, dz_o = dz
            dc_prev = dc_prev + p_u * dz_u + p_f * dz_f + p_o * dz_o
            dp = np.array([dz_u, dz_f, dz_o]) * c_prev
            return (da_prev, dc_prev), (dz, dp)

        return state, backward

    def parameter_gradients(self, a_prev: Array, dz: Array, *terms: Array) -> tuple[Outer, Array]:
        (dp,) = terms
        return Outer(dz, a_prev), sum_rows(dp)

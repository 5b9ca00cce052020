"""Cells as a learner writes them, outside the package. The first three work in place, in z."""

import numpy as np

from npseq.nn.cells import RNNCellBase
from npseq.nn.recurrent import RNNBase
from npseq.ops.kernels import ONE, sigmoid, sigmoid_, sum_rows
from npseq.ops.recurrent.cell import Cell
from npseq.ops.recurrent.lstm import LSTM

PEEPING = [0, 1, 3]


def layer_of(cell, *args, **options):
    return type("Layer", (RNNBase,), {"cell": cell})(*args, **options)


def step_of(cell, *args, **options):
    return type("Step", (RNNCellBase,), {"cell": cell})(*args, **options)


class GRU(Cell):
    gates = ("r", "z", "c")

    def __init__(self, W_hh, b_hh):
        super().__init__(W_hh, b_hh)
        self.b_c = None if b_hh is None else b_hh[:, 2 * self.W.hidden :]

    @staticmethod
    def input_bias(b_ih, b_hh):
        b, gates = b_ih.copy(), slice(2 * len(b_ih) // 3)
        b[gates] += b_hh[gates]
        return b

    def step(self, z, state):
        (a_prev,) = state
        h = self.W.times(a_prev)
        gates, r, k, g = z[:2], z[0], z[1], z[2]
        gates += h[:2]
        sigmoid_(gates)
        r_h_c = r * (h[2] if self.b_c is None else h[2] + self.b_c)
        g += r_h_c
        np.tanh(g, g)
        kept = k * (a_prev - g)

        def backward(da):
            dz = ONE - z
            dz_r, dz_k, dz_c = dz[0], dz[1], dz[2]
            dz_k *= da
            np.multiply(dz_k, ONE - g * g, dz_c)
            dz_k *= kept
            dz_r *= dz_c * r_h_c
            dh = dz.copy()
            dh[2] *= r
            da_prev = self.W.transposed_times(dh)
            da_prev += da * k
            return ((da_prev,), (dz, dh[2:]))

        return ((g + kept,), backward)

    def parameter_gradients(self, a_prev, dz, *terms):
        (dh_c,), H = terms, self.W.hidden
        return (np.concatenate([dz[:, :-H].T @ a_prev, dh_c.T @ a_prev]),)

    def hidden_bias_gradient(self, db, *terms):
        (dh_c,) = terms
        return np.concatenate([db[: -self.W.hidden], sum_rows(dh_c)])


class FullGRU(Cell):
    gates = ("r", "u", "c")

    def __init__(self, W_hh, b_hh):
        super().__init__(W_hh, b_hh)
        self.W_gates, self.W_c = self.W[:2], self.W[2:]

    def step(self, z, state):
        (a_prev,) = state
        gates, r, u, g = z[:2], z[0], z[1], z[2]
        gates += self.W_gates.times(a_prev)
        sigmoid_(gates)
        m = r * a_prev
        g += self.W_c.times(m)[0]
        np.tanh(g, g)
        change = u * (g - a_prev)

        def backward(da):
            da_kept = da * (ONE - u)
            dz_c = da * u * (ONE - g * g)
            dm = self.W_c.transposed_times(dz_c[None])
            dz = np.array([dm * m * (ONE - r), da_kept * change, dz_c])
            da_prev = da_kept + dm * r + self.W_gates.transposed_times(dz[:2])
            return ((da_prev,), (dz, m[None]))

        return ((a_prev + change,), backward)

    def parameter_gradients(self, a_prev, dz, *terms):
        (m,), H = terms, self.W.hidden
        return (np.concatenate([dz[:, :-H].T @ a_prev, dz[:, -H:].T @ m]),)


class PeepholeLSTM(LSTM):
    @staticmethod
    def extra_parameters(hidden):
        return {"weight_ch": (3 * hidden,)}

    def __init__(self, W_hh, b_hh, weight_ch):
        super().__init__(W_hh, b_hh)
        self.p = weight_ch.reshape(len(weight_ch), 3, -1).swapaxes(0, 1)[:, None]

    def step(self, z, state):
        _, c_prev = state
        z[PEEPING] += self.p * c_prev
        state, lstm_backward = super().step(z, state)

        def backward(da, dc):
            (da_prev, dc_prev), (dz,) = lstm_backward(da, dc)
            dz_gates = dz[PEEPING]
            dc_prev += np.add.reduce(self.p * dz_gates)
            return ((da_prev, dc_prev), (dz, dz_gates * c_prev))

        return (state, backward)

    def parameter_gradients(self, a_prev, dz, *terms):
        (dp_by_step,) = terms
        return (dz.T @ a_prev, sum_rows(dp_by_step))


class MinGRU(Cell):
    """Its gates see the input alone, so it never uses W_hh."""

    gates = ("u", "c")

    def step(self, z, state):
        (a_prev,) = state
        u, g = sigmoid(z[0]), z[1]

        def backward(da):
            return (da * (1 - u),), (np.array([da * (g - a_prev) * u * (1 - u), da * u]),)

        return (u * g + (1 - u) * a_prev,), backward


class HalfRecurrent(Cell):
    """Only the gate sees the state. The candidate's block of W_hh is idle."""

    gates = ("u", "c")

    def step(self, z, state):
        (a_prev,) = state
        u, g = sigmoid(z[0] + self.W[:1].times(a_prev)[0]), np.tanh(z[1])

        def backward(da):
            dz = np.array([da * (g - a_prev) * u * (1 - u), da * u * (1 - g**2)])
            return (da * (1 - u) + self.W[:1].transposed_times(dz[:1]),), (dz,)

        return (u * g + (1 - u) * a_prev,), backward

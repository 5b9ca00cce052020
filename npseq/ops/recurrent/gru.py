"""The gated recurrent unit, as PyTorch has it."""

import numpy as np

from npseq.ops.kernels import ONE, sigmoid_, sum_rows
from npseq.ops.operation import Array
from npseq.ops.recurrent.cell import Arrays, Cell, StepBackward


class GRU(Cell):
    """With  z = W_ih x + b_ih  and  h = W_hh a_prev + b_hh,  each in three blocks:

        r = σ(z_r + h_r)            reset gate Γr, which acts after the matrix
        k = σ(z_k + h_k)            how much to keep: PyTorch's z, which is 1 − Γu
        g = tanh(z_c + r · h_c)     candidate c̃
        a = (1 − k) · g + k · a_prev

    Backward:

        dz_c = da · (1 − k) · (1 − g²)                  dh_c = dz_c · r
        dz_k = da · (a_prev − g) · k(1 − k)             dh_k = dz_k
        dz_r = dz_c · h_c · r(1 − r)                    dh_r = dz_r

        da_prev = da · k + W_hhᵀ dh         dW_hh = Σₜ dh a_prevᵀ         db_hh = Σₜ dh
    """

    gates = ("r", "z", "c")

    def __init__(self, W_hh: Array, b_hh: Array | None) -> None:
        super().__init__(W_hh, b_hh)
        self.b_c = None if b_hh is None else b_hh[:, 2 * self.W.hidden :]

    @staticmethod
    def input_bias(b_ih: Array, b_hh: Array) -> Array:
        # The candidate's part of b_hh is inside the reset, so the step adds it.
        b, gates = b_ih.copy(), slice(2 * len(b_ih) // 3)
        b[gates] += b_hh[gates]
        return b

    def step(self, z: Array, state: Arrays) -> tuple[Arrays, StepBackward]:
        (a_prev,) = state
        h = self.W.times(a_prev)
        gates, r, k, g = z[:2], z[0], z[1], z[2]
        gates += h[:2]
        sigmoid_(gates)
        r_h_c = r * (h[2] if self.b_c is None else h[2] + self.b_c)
        g += r_h_c
        np.tanh(g, g)
        kept = k * (a_prev - g)

        def backward(da: Array) -> tuple[Arrays, Arrays]:
            dz = ONE - z
            dz_r, dz_k, dz_c = dz[0], dz[1], dz[2]
            dz_k *= da  # so far da · (1 − k), which the candidate needs too
            np.multiply(dz_k, ONE - g * g, dz_c)
            dz_k *= kept
            dz_r *= dz_c * r_h_c
            dh = dz.copy()
            dh[2] *= r
            da_prev = self.W.transposed_times(dh)
            da_prev += da * k
            return (da_prev,), (dz, dh[2:])

        return (g + kept,), backward

    def parameter_gradients(self, a_prev: Array, dz: Array, *terms: Array) -> Arrays:
        (dh_c,), H = terms, self.W.hidden
        return (np.concatenate([dz[:, :-H].T @ a_prev, dh_c.T @ a_prev]),)

    def hidden_bias_gradient(self, db: Array, *terms: Array) -> Array:
        (dh_c,) = terms
        return np.concatenate([db[: -self.W.hidden], sum_rows(dh_c)])

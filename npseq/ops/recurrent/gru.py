"""The gated recurrent unit, as PyTorch has it."""

import numpy as np

from npseq.ops.kernels import sigmoid, sum_rows
from npseq.ops.operation import Array, Outer
from npseq.ops.recurrent.cell import Arrays, Cell, Stepped


class GRU(Cell):
    """With  z = W_ih x + b  and  h = W_hh a_prev,  each in three blocks:

        r = σ(z_r + h_r)            reset gate Γr, which acts after the matrix
        k = σ(z_k + h_k)            how much to keep: PyTorch's z, which is 1 − Γu
        m = h_c + b_c               the candidate's part of b_hh is inside the reset
        g = tanh(z_c + r · m)       candidate c̃
        a = (1 − k) · g + k · a_prev

    Backward:

        dz_c = da · (1 − k) · (1 − g²)                  dh_c = dz_c · r
        dz_k = da · (a_prev − g) · k(1 − k)             dh_k = dz_k
        dz_r = dz_c · m · r(1 − r)                      dh_r = dz_r

        da_prev = da · k + W_hhᵀ dh         dW_hh = Σₜ dh a_prevᵀ         db_hh = Σₜ dh
    """

    gates = ("r", "z", "c")  # k has PyTorch's letter here

    def __init__(self, W_hh: Array, b_hh: Array | None) -> None:
        super().__init__(W_hh, b_hh)
        self.b_c = 0 if b_hh is None else b_hh[:, -W_hh.shape[2] :]

    def step(self, z_x: Array, state: Arrays) -> Stepped:
        (a_prev,) = state
        z_r, z_k, z_c = z_x
        h_r, h_k, h_c = self.W.times(a_prev)
        r = sigmoid(z_r + h_r)
        k = sigmoid(z_k + h_k)
        m = h_c + self.b_c
        g = np.tanh(z_c + r * m)
        a = (1 - k) * g + k * a_prev
        self.traced = r, k, g

        def backward(da: Array) -> tuple[Arrays, Arrays]:
            dz_c = da * (1 - k) * (1 - g**2)
            dz_k = da * (a_prev - g) * k * (1 - k)
            dz_r = dz_c * m * r * (1 - r)
            dh_r, dh_k, dh_c = dz_r, dz_k, dz_c * r
            dz = np.array([dz_r, dz_k, dz_c])
            dh = np.array([dh_r, dh_k, dh_c])
            da_prev = da * k + self.W.transposed_times(dh)
            return (da_prev,), (dz, dh)

        return (a,), backward

    def parameter_gradients(self, a_prev: Array, dz: Array, *terms: Array) -> tuple[Outer]:
        (dh,) = terms
        return (Outer(dh, a_prev),)

    def hidden_bias_gradient(self, db: Array, *terms: Array) -> Array:
        (dh,) = terms
        return sum_rows(dh)

    @staticmethod
    def input_bias(b_ih: Array, b_hh: Array) -> Array:
        b, candidate = b_ih + b_hh, slice(2 * len(b_ih) // 3, None)
        b[candidate] = b_ih[candidate]
        return b

"""The gated recurrent unit as it was first published, and its simplified form."""

import numpy as np

from npseq.ops.kernels import product, sigmoid
from npseq.ops.operation import Array
from npseq.ops.recurrent.cell import Arrays, Cell, Stepped


class SimpleGRU(Cell):
    """With  z = W_ih x + W_hh a_prev + b  in two blocks:

        u = σ(z_u)        update gate Γu
        g = tanh(z_c)     candidate c̃
        a = u · g + (1 − u) · a_prev

    Backward:

        dz_u = da · (g − a_prev) · u(1 − u)         dz_c = da · u · (1 − g²)

        da_prev = da · (1 − u) + W_hhᵀ dz

    While u is near 0, a is carried forward and da is carried back, both unchanged.
    """

    gates = ("u", "c")

    def step(self, z_x: Array, state: Arrays) -> Stepped:
        (a_prev,) = state
        z_u, z_c = z_x + self.W.times(a_prev)
        u = sigmoid(z_u)
        g = np.tanh(z_c)
        a = u * g + (1 - u) * a_prev
        self.traced = u, g

        def backward(da: Array) -> tuple[Arrays, Arrays]:
            dz_u = da * (g - a_prev) * u * (1 - u)
            dz_c = da * u * (1 - g**2)
            dz = np.array([dz_u, dz_c])
            da_prev = da * (1 - u) + self.W.transposed_times(dz)
            return (da_prev,), (dz,)

        return (a,), backward


class FullGRU(Cell):
    """With  z = W_ih x + b  in three blocks, and W_hh in the blocks W_r, W_u and W_c:

        r = σ(z_r + h_r)        h_r = W_r a_prev        reset gate Γr, which acts before the matrix
        u = σ(z_u + h_u)        h_u = W_u a_prev        update gate Γu
        m = r · a_prev          h_c = W_c m
        g = tanh(z_c + h_c)                             candidate c̃
        a = u · g + (1 − u) · a_prev

    Backward, through the two products in the opposite order:

        dz_c = da · u · (1 − g²)                    dm = W_cᵀ dz_c
        dz_u = da · (g − a_prev) · u(1 − u)         dz_r = dm · a_prev · r(1 − r)

        da_prev = da · (1 − u) + dm · r + W_rᵀ dz_r + W_uᵀ dz_u

    W_c multiplied m and not a_prev, so  dW_c = Σₜ dz_c mᵀ.
    """

    gates = ("r", "u", "c")

    def step(self, z_x: Array, state: Arrays) -> Stepped:
        (a_prev,) = state
        W_ru, W_c = self.W[:2], self.W[2:]
        z_r, z_u, z_c = z_x
        h_r, h_u = W_ru.times(a_prev)
        r = sigmoid(z_r + h_r)
        u = sigmoid(z_u + h_u)
        m = r * a_prev
        (h_c,) = W_c.times(m)
        g = np.tanh(z_c + h_c)
        a = u * g + (1 - u) * a_prev
        self.traced = r, u, g

        def backward(da: Array) -> tuple[Arrays, Arrays]:
            dz_c = da * u * (1 - g**2)
            dm = W_c.transposed_times(dz_c[None])
            dz_u = da * (g - a_prev) * u * (1 - u)
            dz_r = dm * a_prev * r * (1 - r)
            dz = np.array([dz_r, dz_u, dz_c])
            da_prev = da * (1 - u) + dm * r + W_ru.transposed_times(dz[:2])
            return (da_prev,), (dz, m[None])

        return (a,), backward

    def parameter_gradients(self, a_prev: Array, dz: Array, *terms: Array) -> Arrays:
        (m,), (dz_r, dz_u, dz_c) = terms, np.split(dz, 3, axis=1)
        dW_r, dW_u, dW_c = product(dz_r.T, a_prev), product(dz_u.T, a_prev), product(dz_c.T, m)
        return (np.concatenate([dW_r, dW_u, dW_c]),)

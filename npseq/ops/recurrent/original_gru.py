"""The gated recurrent unit as it was first published, and its simplified form."""

import numpy as np

from npseq.ops.kernels import ONE, sigmoid_
from npseq.ops.operation import Array
from npseq.ops.recurrent.cell import Arrays, Cell, StepBackward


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

    def step(self, z: Array, state: Arrays) -> tuple[Arrays, StepBackward]:
        (a_prev,) = state
        z += self.W.times(a_prev)
        u, g = sigmoid_(z[0]), np.tanh(z[1], z[1])
        change = u * (g - a_prev)

        def backward(da: Array) -> tuple[Arrays, Arrays]:
            da_kept = da * (ONE - u)
            dz = np.array([da_kept * change, da * u * (ONE - g * g)])
            return (da_kept + self.W.transposed_times(dz),), (dz,)

        return (a_prev + change,), backward


class FullGRU(Cell):
    """With  z = W_ih x + b  in three blocks, and W_hh in the blocks W_r, W_u and W_c:

        r = σ(z_r + W_r a_prev)             reset gate Γr, which acts before the matrix
        u = σ(z_u + W_u a_prev)             update gate Γu
        g = tanh(z_c + W_c m)               candidate c̃, where m = r · a_prev
        a = u · g + (1 − u) · a_prev

    Backward, through the two products in the opposite order:

        dz_c = da · u · (1 − g²)                    dm = W_cᵀ dz_c
        dz_u = da · (g − a_prev) · u(1 − u)         dz_r = dm · a_prev · r(1 − r)

        da_prev = da · (1 − u) + dm · r + W_rᵀ dz_r + W_uᵀ dz_u

    W_c multiplied m and not a_prev, so  dW_c = Σₜ dz_c mᵀ.
    """

    gates = ("r", "u", "c")

    def __init__(self, W_hh: Array, b_hh: Array | None) -> None:
        super().__init__(W_hh, b_hh)
        self.W_gates, self.W_c = self.W[:2], self.W[2:]

    def step(self, z: Array, state: Arrays) -> tuple[Arrays, StepBackward]:
        (a_prev,) = state
        gates, r, u, g = z[:2], z[0], z[1], z[2]
        gates += self.W_gates.times(a_prev)
        sigmoid_(gates)
        m = r * a_prev
        g += self.W_c.times(m)[0]
        np.tanh(g, g)
        change = u * (g - a_prev)

        def backward(da: Array) -> tuple[Arrays, Arrays]:
            da_kept = da * (ONE - u)
            dz_c = da * u * (ONE - g * g)
            dm = self.W_c.transposed_times(dz_c[None])
            dz = np.array([dm * m * (ONE - r), da_kept * change, dz_c])
            da_prev = da_kept + dm * r + self.W_gates.transposed_times(dz[:2])
            return (da_prev,), (dz, m[None])

        return (a_prev + change,), backward

    def parameter_gradients(self, a_prev: Array, dz: Array, *terms: Array) -> Arrays:
        (m,), H = terms, self.W.hidden
        return (np.concatenate([dz[:, :-H].T @ a_prev, dz[:, -H:].T @ m]),)

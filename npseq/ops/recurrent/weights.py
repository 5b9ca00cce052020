"""The recurrent weights, as the two products that a step needs."""

import numpy as np

from npseq.ops.operation import Array

FEW_UNITS = 32  # up to this, two directions take one product
SMALL_MATRIX = 16384  # elements; up to this, a product's cost is the call and not the arithmetic
LONG_USE = 12  # backward steps after which a contiguous copy of Wᵀ has paid for itself


class Weights:
    """W_hh of every direction, (directions, gates · hidden, hidden)."""

    def __init__(self, W: Array) -> None:
        self.by_direction, self.uses = W, 0
        D, rows, H = W.shape
        self.hidden = H
        self.gates = G = rows // H
        if D == 1:
            W = W[0]
        elif H <= FEW_UNITS:  # one block-diagonal matrix serves both directions
            blocks, W = W.reshape(D, G, H, H), np.zeros((G, D, H, D, H), W.dtype)
            for d in range(D):
                W[:, d, :, d] = blocks[d]
            W = W.reshape(G * D * H, D * H)
        self.W, self.transposed = W, W.mT
        self.is_small = W.size <= SMALL_MATRIX if D == 1 else W.ndim == 2

    def __getitem__(self, gates: slice) -> "Weights":
        """The weights of a run of gates."""
        start, stop, _ = gates.indices(self.gates)
        return Weights(self.by_direction[:, start * self.hidden : stop * self.hidden])

    def times(self, a: Array) -> Array:
        """W a,  from a state to the gates."""
        n, D, H = a.shape
        if self.W.ndim == 3:
            return _each_row(self.W, a.swapaxes(0, 1)).reshape(D, n, self.gates, H).swapaxes(0, 2)
        rows = a.reshape(n, D * H)
        z = rows.dot(self.transposed) if self.is_small or n == 1 else _each_row(self.W, rows)
        return z.reshape(n, self.gates, D, H).swapaxes(0, 1)

    def transposed_times(self, dz: Array) -> Array:
        """Wᵀ dz,  from the gates back to a state."""
        G, n, D, H = dz.shape
        if self.is_small:
            return dz.swapaxes(0, 1).reshape(n, G * D * H).dot(self.W).reshape(n, D, H)
        self.uses += 1
        if self.uses == LONG_USE:
            self.transposed = np.ascontiguousarray(self.transposed)
        da = _each_row(self.transposed, dz.swapaxes(0, 2).reshape(D, n, G * H))
        return np.ascontiguousarray(da.swapaxes(0, 1))


def _each_row(W: Array, rows: Array) -> Array:
    """rows @ Wᵀ,  in whichever form BLAS is quickest at for a large W."""
    if rows.shape[-2] <= 3:  # a matrix product would first repack all of W, for these few rows
        return (W[..., None, :, :] @ rows[..., None])[..., 0]
    return (W @ rows.mT).mT

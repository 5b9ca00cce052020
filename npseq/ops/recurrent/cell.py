"""What a recurrent cell gives the scan: one time step, forward and backward.

Symbols, unless a cell's file says otherwise:

    x, a        the input, and the activation (hidden state) that a step hands on
    a_prev      the activation of the step before
    z           the gates before their nonlinearities:  z = W_ih x + b + W_hh a_prev
    z_u, z_c    its blocks, one for each gate; z_c is that of the candidate c̃, which is called g
    da, dz      the loss's gradient with respect to a and z
    ·           the product element by element

`step` is handed z_x = W_ih x + b, which does not depend on the state and so is computed for all
steps at once. A state is (batch, directions, hidden), and z is (gates, batch, directions, hidden).
A cell treats them elementwise, and so serves both directions with the same calls.
"""

from collections.abc import Callable
from typing import ClassVar, TypeAlias

import numpy as np

from npseq.ops.kernels import product
from npseq.ops.operation import Array, Outer, Shape

Arrays: TypeAlias = tuple[Array, ...]
StepBackward: TypeAlias = Callable[..., tuple[Arrays, Arrays]]
Stepped: TypeAlias = tuple[Arrays, StepBackward]
Step: TypeAlias = Callable[[Array, Arrays], Stepped]


class Cell:
    """Subclass this, name the gates and write `step`. The scan does the rest.

    gates: a name for each block of `hidden` rows in the weights, in their order.
    states: a name for each state. The first is the layer's output.
    traced: the value of each gate, which `step` sets for traces to show.
    """

    gates: ClassVar[tuple[str, ...]]
    states: ClassVar[tuple[str, ...]] = ("a",)
    traced: Arrays = ()

    def __init__(self, W_hh: Array, b_hh: Array | None, *extra: Array) -> None:
        """Each parameter comes with a leading axis of directions."""
        self.W = Weights(W_hh)

    def step(self, z_x: Array, state: Arrays) -> Stepped:
        """The next state, and its backward.

        `backward(*dstate)` returns the previous state's gradients, and `(dz, *terms)`, where the
        terms are whatever else `parameter_gradients` needs from each step, shaped like z.
        """
        raise NotImplementedError(f"{type(self).__name__} must define step")

    def parameter_gradients(
        self, a_prev: Array, dz: Array, *terms: Array
    ) -> tuple[Array | Outer, ...]:
        """dW_hh = Σₜ dzₜ a_prevₜᵀ,  and then the gradients of the extra parameters.

        Each argument is a matrix with a row for every step of every sequence, in one direction.
        """
        return (Outer(dz, a_prev),)

    @staticmethod
    def extra_parameters(hidden: int) -> dict[str, Shape]:
        """The cell's parameters beyond weight_ih, weight_hh, bias_ih and bias_hh."""
        return {}

    @staticmethod
    def input_bias(b_ih: Array, b_hh: Array) -> Array:
        """The b of z_x."""
        return b_ih + b_hh

    def hidden_bias_gradient(self, db: Array, *terms: Array) -> Array:
        """db_hh, given db = Σₜ dzₜ."""
        return db


class Weights:
    """W_hh of every direction, (directions, gates · hidden, hidden). `W[:2]` is two gates."""

    def __init__(self, W: Array) -> None:
        self.W, self.hidden = W, W.shape[2]

    def __getitem__(self, gates: slice) -> "Weights":
        start, stop, _ = gates.indices(self.W.shape[1] // self.hidden)
        return Weights(self.W[:, start * self.hidden : stop * self.hidden])

    def times(self, a: Array) -> Array:
        """W a,  from a state to the gates."""
        n, D, H = a.shape
        z = product(a[:, 0], self.W[0].T) if D == 1 else product(a.swapaxes(0, 1), self.W.mT)
        return np.ascontiguousarray(z.reshape(D, n, z.shape[-1] // H, H).swapaxes(0, 2))

    def transposed_times(self, dz: Array) -> Array:
        """Wᵀ dz,  from the gates back to a state."""
        G, n, D, H = dz.shape
        rows = dz.swapaxes(0, 2).reshape(D, n, G * H)
        if D == 1:
            return product(rows[0], self.W[0])[:, None]
        return np.ascontiguousarray(product(rows, self.W).swapaxes(0, 1))

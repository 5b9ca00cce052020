"""What a recurrent cell gives the scan: one time step, forward and backward.

Symbols, in every cell's file:

    x, a        the input, and the activation (hidden state) that a step hands on
    a_prev      the activation of the step before
    z           the gates before their nonlinearities:  z = W_ih x + b + W_hh a_prev
    da, dz      the loss's gradient with respect to a and z

Within a step, a state is (batch, directions, hidden) and z is (gates, batch, directions, hidden),
so each gate is contiguous. A cell treats the arrays elementwise, and so serves both directions with
the same calls.
"""

from collections.abc import Callable
from typing import ClassVar, TypeAlias

from npseq.ops.operation import Array, Shape
from npseq.ops.recurrent.weights import Weights

Arrays: TypeAlias = tuple[Array, ...]
StepBackward: TypeAlias = Callable[..., tuple[Arrays, Arrays]]


class Cell:
    """Subclass this, name the gates and write `step`. The scan does the rest.

    gates: a name for each block of `hidden` rows in the weights, in their order.
    states: a name for each state. The first is the layer's output.
    """

    gates: ClassVar[tuple[str, ...]]
    states: ClassVar[tuple[str, ...]] = ("a",)

    @staticmethod
    def extra_parameters(hidden: int) -> dict[str, Shape]:
        """The cell's parameters beyond weight_ih, weight_hh, bias_ih and bias_hh."""
        return {}

    def __init__(self, W_hh: Array, b_hh: Array | None, *extra: Array) -> None:
        """Each parameter comes with a leading axis of directions."""
        self.W = Weights(W_hh)

    @staticmethod
    def input_bias(b_ih: Array, b_hh: Array) -> Array:
        """The bias that is added once, to W_ih x, outside the time loop."""
        return b_ih + b_hh

    def step(self, z: Array, state: Arrays) -> tuple[Arrays, StepBackward]:
        """From z = W_ih x + b and the previous state, give the next state and its backward.

        The state must not be changed, but z is the step's own: leave each gate's final value in
        it, for traces to read.

        `backward(*dstate)` returns the previous state's gradients, and `(dz, *terms)`, where
        the terms are whatever else `parameter_gradients` needs from each step, shaped like z.
        It must change neither its arguments nor what forward saved.
        """
        raise NotImplementedError(f"{type(self).__name__} must define step")

    def parameter_gradients(self, a_prev: Array, dz: Array, *terms: Array) -> Arrays:
        """dW_hh and the gradients of the extra parameters, for one direction.

        Each argument is a matrix with one row for every step of every sequence, so
        the sum over time  dW_hh = Σₜ dzₜ a_prevₜᵀ  is a single product.
        """
        return (dz.T @ a_prev,)

    def hidden_bias_gradient(self, db: Array, *terms: Array) -> Array:
        """db_hh, given db = Σ dz, the gradient of `input_bias`."""
        return db.copy()

"""What the class losses share: leaving samples out, weighing the others, and adding them up."""

import functools
from collections.abc import Callable

import numpy as np

from npseq.ops.kernels import at_rows
from npseq.ops.operation import Array, Backward, Forward, Gradients, Operation, operation


def class_loss(cost: float) -> Callable[[Forward], Operation]:
    """Make an operation of a rule(x, t), where x[t] is each row's target, as a column."""

    def declare(rule: Forward) -> Operation:
        @operation(rows="x classes w counted", whole=1, cost=cost)
        @functools.wraps(rule)
        def loss(
            x: Array, classes: Array, w: Array, counted: Array | None, total: bool, *more: object
        ) -> tuple[Array, Backward]:
            # L = Σ w · ℓ  over the rows that are counted,  so  dℓ = dL · w.  A mean has w = 1 / N.
            count = len(x)
            rows = slice(None) if counted is None else counted[:, 0]
            x, classes, w = x[rows], classes[rows], w[rows] if len(w) == count else w
            losses, rule_backward = rule(x, (np.arange(len(x))[:, None], classes), *more)

            def backward(dL: Array) -> Gradients:
                (dx,) = rule_backward((dL if total else dL[rows]) * w)
                return (at_rows(dx, rows, count),)

            terms = w * losses
            return np.add.reduce(terms, None) if total else at_rows(terms, rows, count), backward

        return loss

    return declare

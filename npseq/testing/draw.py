"""Drawing valid inputs. Every choice is an integer, from Hypothesis or from a plain generator.

The lowest integer always means the simplest choice, so that a failure shrinks to a small case.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeVar

import numpy as np

from npseq import Tensor, from_numpy, nn
from npseq.ops.operation import Array, Shape

T = TypeVar("T")
M = TypeVar("M", bound=nn.Module)

CELLS = 2**16
SEEDS = 2**32 - 1


@cache
def _shuffled_cells() -> Array:
    return np.random.default_rng(0).permutation(CELLS)


class Values:
    """Random numbers that keep clear of 0 and of each other, where most kinks are.

    A range is cut into `CELLS` cells, and each number comes from the middle of a cell that no other
    has used. So in (−2, 2) any two are 3e-5 apart, which is 15 times a central difference's reach.
    """

    def __init__(self, seed: int) -> None:
        self.seed, self.rng = seed, np.random.default_rng(seed)
        self.next = int(self.rng.integers(CELLS))

    def array(self, shape: Shape, low: float, high: float) -> Array:
        start, n = self.next, math.prod(shape)
        self.next += n
        cells = _shuffled_cells().take(np.arange(start, start + n), mode="wrap")
        u = (cells + self.rng.uniform(0.25, 0.75, n)) / CELLS
        gap = min(-low, high) / 50 if low < 0 < high else 0
        x = low + u * (high - low - 2 * gap)
        return (x + 2 * gap * (x > -gap)).reshape(shape)


class Draw:
    """One case's choices. `integer(low, high)` includes both ends."""

    def __init__(self, integer: Callable[[int, int], int], values: Values | None = None) -> None:
        self.integer = integer
        self.values = values or Values(integer(0, SEEDS))
        self.rng = self.values.rng
        self._drawn: dict[object, Tensor] = {}
        self._may_be_empty = self.rarely()
        self.differentiable: list[Tensor] = []

    @classmethod
    def from_seed(cls, seed: int | Sequence[int]) -> "Draw":
        rng = np.random.default_rng(seed)
        return cls(lambda low, high: int(rng.integers(low, high + 1)))

    def choice(self, *options: T) -> T:
        return options[self.integer(0, len(options) - 1)]

    def flag(self) -> bool:
        return self.choice(False, True)

    def rarely(self) -> bool:
        return self.integer(0, 4) == 4

    def size(self, empty: bool = True) -> int:
        """Most cases have no empty axis, as one such axis leaves little else to check."""
        return self.choice(1, 2, 3, 0 if empty and self._may_be_empty else 4)

    def shape(self, min_dims: int = 0, max_dims: int = 3, empty: bool = True) -> Shape:
        return tuple(self.size(empty) for _ in range(self.integer(min_dims, max_dims)))

    def broadcasting_to(self, shape: Shape) -> Shape:
        if not self.flag():
            return shape
        return tuple(self.choice(n, 1) for n in shape[self.integer(0, len(shape)) :])

    def axis(self, ndim: int) -> int:
        """Counted from either end."""
        return self.integer(0, ndim - 1) - self.choice(0, ndim)

    def permutation(self, n: int) -> list[int]:
        rest = list(range(n))
        return [rest.pop(self.integer(0, len(rest) - 1)) for _ in range(n)]

    def number(self, low: float = -2.0, high: float = 2.0) -> float:
        return float(self.values.array((), low, high))

    def constant(self, shape: Shape, low: float = -2.0, high: float = 2.0) -> Tensor:
        """A float64 tensor that needs no gradient: row-major, transposed or with gaps."""
        x = self.values.array(shape, low, high)
        layout = self.choice("row-major", "transposed", "gaps") if shape else "row-major"
        if layout == "transposed":
            order = self.permutation(len(shape))[::-1]
            x = x.transpose(order).copy().transpose(np.argsort(order))
        elif layout == "gaps":
            x = x.repeat(2, -1)[..., ::2]
        return from_numpy(x)

    def tensor(
        self, shape: Sequence[int], low: float = -2.0, high: float = 2.0, may_expand: bool = True
    ) -> Tensor:
        """Like `constant`, but it usually requires grad, and it may be expanded or a repeat."""
        key = (shape := tuple(shape)), low, high, may_expand
        if key in self._drawn and self.rarely():
            return self._drawn[key]
        small = self.broadcasting_to(shape) if may_expand and self.rarely() else shape
        x = self.constant(small, low, high)
        x = x if small == shape else from_numpy(np.broadcast_to(x._array, shape))
        self.differentiable.append(x.requires_grad_(not self.rarely()))
        self._drawn[key] = x
        return x

    def maybe(self, shape: Sequence[int]) -> Tensor | None:
        return self.tensor(shape) if self.flag() else None

    def ids(self, shape: Sequence[int], high: int, low: int = 0) -> Tensor:
        """Integers from `low` to below `high`, with repeats."""
        return from_numpy(np.asarray(self.rng.integers(low, high, shape)))

    def mask(self, shape: Sequence[int]) -> Tensor:
        return from_numpy(np.asarray(self.rng.random(shape) < self.choice(0.5, 0.2, 0.8)))

    def lengths(self, batch: int, steps: int) -> Tensor:
        return from_numpy(np.array([steps - self.integer(0, steps - 1) for _ in range(batch)]))

    def dropout(self) -> float:
        return self.choice(0.0, 0.3)

    def module(self, module: M) -> M:
        """In float64 and either mode, with no parameter left at 0 or 1, and perhaps some frozen."""
        freezing = self.rarely()
        for parameter in module.double().train(not self.rarely()).parameters():
            parameter._array += self.rng.uniform(-0.3, 0.3, parameter.shape)
            self.differentiable.append(parameter.requires_grad_(not (freezing and self.flag())))
        return module

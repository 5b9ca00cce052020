"""One rule away from its graph: what its backward claims, and what differences say."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from npseq.autograd.contract import broadcasts
from npseq.autograd.slips.kinds import Truth
from npseq.ops import random
from npseq.ops.kernels import sum_to
from npseq.ops.operation import Array, Backward, Forward, Outer, Scatter, Shape

EPS, ATOL, RTOL = 1e-6, 1e-8, 1e-6
MEASURED = 256  # elements of one gradient, at most
SLOPES = 2**22  # numbers kept for them


class Measure(NamedTuple):
    """A true gradient, the flat places where it was measured, and the results' slopes for each."""

    truth: Truth
    places: list[int]
    slopes: list[list[Array]]


@dataclass
class Rule:
    """forward(*arguments, **options), to be checked for the upstream gradients `dys`.

    names: of the arguments.
    terms: the name of each gradient that is checked, by its argument's place.
    dys: one for each result, or None for a result that has no gradient.
    sums: whether the engine undoes broadcasting for this rule.
    """

    name: str
    forward: Forward
    arguments: list
    names: Sequence[str]
    terms: dict[int, str]
    dys: Sequence[Array | None]
    options: dict[str, object] = field(default_factory=dict)
    sums: bool = True
    upstream: Sequence[str] = ()  # names for the dys

    def run(self, arguments: Sequence[object]) -> tuple[Sequence[Array], Backward]:
        """On copies, and with the same random draws each time."""
        state = random.get_state()
        try:
            y, backward = self.forward(*map(copied, arguments), **self.options)
        finally:
            random.set_state(state)
        return y if type(y) is tuple else (y,), backward

    def at(self, arguments: list) -> Self:
        """The same rule on other arguments, with new upstream gradients."""
        rng, ys = np.random.default_rng(1), self.run(arguments)[0]
        dys = [
            dy if dy is None else rng.uniform(0.5, 2, np.shape(y)).round(1)
            for dy, y in zip(self.dys, ys)
        ]
        return replace(self, arguments=arguments, dys=dys)

    def prepared(self) -> Callable[[], dict[int, Array]]:
        """Go forward. The function that is returned goes backward, and gives each term."""
        rule, dys = self.run(self.arguments)[1], list(map(copied, self.dys))

        def gradients() -> dict[int, Array]:
            dxs = rule(*dys)
            dxs = dxs if type(dxs) in (tuple, list) else (dxs,)
            return {i: dense(dxs[i], self.arguments[i].shape) for i in self.terms}

        return gradients

    @cached_property
    def claims(self) -> dict[int, Array]:
        return self.prepared()()

    def received(self, i: int, dx: Array) -> Array:
        """dx as argument i gets it from the engine."""
        shape = self.arguments[i].shape
        return np.asarray(sum_to(dx, shape)) if self.sums and broadcasts(shape, dx.shape) else dx

    def wrong(self) -> dict[int, Measure]:
        """The true gradient of each term that backward gets wrong."""
        dxs = {i: self.received(i, dx) for i, dx in self.claims.items()}
        doubts = {i: self.measure(i) for i, dx in dxs.items() if not self._passes(i, dx)}
        return {i: found for i, found in doubts.items() if not found.truth.fits(dxs[i])}

    def _passes(self, i: int, dx: Array, kinks: bool = False) -> bool:
        """One step in a random direction tests every element at once."""
        if dx.shape != self.arguments[i].shape:
            return False
        v = np.random.default_rng(2).uniform(0.5, 1, dx.shape)
        slope, rounding, bend, _ = self._difference(i, v)
        return bool(abs((dx * v).sum() - slope) <= ATOL + rounding + kinks * bend)

    def measure(self, i: int) -> Measure:
        """Of a large gradient only a sample is measured, which goes on until it holds a fault."""
        x, dx = self.arguments[i], self.received(i, self.claims[i])
        found = Measure(Truth(np.zeros(x.shape), np.full(x.shape, np.inf)), [], [])
        sample = np.clip(SLOPES // (1 + sum(y.size for y in self.results)), 16, MEASURED)
        may_stop = dx.shape != x.shape or self._passes(i, dx, kinks=True)
        dx = dx if dx.shape == x.shape else np.zeros(x.shape)
        for place in _varied(dx):
            if may_stop and len(found.places) >= sample:
                break
            v = np.zeros(x.shape)
            v.flat[place] = 1
            slope, rounding, bend, slopes = self._difference(i, v)
            slack = ATOL + RTOL * abs(slope) + rounding + bend
            is_wrong = not abs(dx.flat[place] - slope) <= slack
            if np.isfinite(slack) and (is_wrong or len(found.places) < sample):
                found.truth.value.flat[place], found.truth.slack.flat[place] = slope, slack
                found.places.append(place)
                found.slopes.append(slopes)
                may_stop |= is_wrong
        return found

    def _difference(self, i: int, v: Array) -> tuple[float, float, float, list[Array]]:
        """The slope of L = Σ dy · y as argument i moves along v, two bounds on its error, and the
        slope of each result. The second bound is the change of slope: a kink is no one's slip."""
        x, before, after = self.arguments[i], self.arguments[:i], self.arguments[i + 1 :]
        sides = [self.run([*before, np.asarray(x + h * v), *after])[0] for h in (EPS, -EPS)]
        slope, rounding, bend, slopes = 0.0, 0.0, 0.0, []
        for dy, y, high, low in zip(self.dys, self.results, *sides):
            if dy is None:
                continue
            moved = (high != low) | (high != y)  # −∞ that stays −∞ has not moved
            slopes.append(np.where(moved, high - low, 0) / (2 * EPS))
            slope += (dy * slopes[-1]).sum()
            rounding += np.abs(dy * y)[np.isfinite(y)].sum() * 8 * np.finfo(y.dtype).eps / EPS
            bend += np.abs(dy * np.where(moved, high - 2 * y + low, 0)).sum() / EPS
        return slope, rounding, bend, slopes

    @cached_property
    def results(self) -> list[Array]:
        return [np.asarray(y) for y in self.run(self.arguments)[0]]


def _varied(dx: Array) -> Iterator[int]:
    """Every flat place, in a random order in which zeros and other numbers take turns."""
    places = np.random.default_rng(3).permutation(dx.size)
    is_zero = dx.ravel()[places] == 0
    turns = np.where(is_zero, is_zero.cumsum(), (~is_zero).cumsum())
    return iter(places[turns.argsort()].tolist())


def copied(x: object) -> object:
    return np.array(x) if isinstance(x, np.ndarray) else x


def dense(dx: object, shape: Shape) -> Array:
    """A gradient in any of its forms, as an array of its own."""
    dx = dx() if callable(dx) else dx
    if isinstance(dx, Scatter):
        np.add.at(total := np.zeros(shape), *dx)
        return total
    if isinstance(dx, Outer):
        return dx.a.T @ dx.b
    return np.zeros(shape) if dx is None else np.array(dx, float)

"""The kinds of slip. Each is named only if undoing it gives the true gradient in every element."""

from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from npseq.ops.operation import Array, Shape

# Each of these ends a sentence that begins with the gradient's name.
RIGHT, WRONG = "is right", "is wrong"
ZERO = "is all zero"
SIGN = "has the wrong sign"
TRANSPOSED = "is transposed"
SWAPPED = "is swapped with"
UNSUMMED = "is missing a sum over a broadcast"
OVERWRITTEN = "is overwritten where an index repeats, and should be added up"


class Truth(NamedTuple):
    """A true gradient. `slack` is how far off each element may be: infinite if it is not known."""

    value: Array
    slack: Array

    def misses(self, dx: Array) -> Array:
        return ~(np.abs(dx - self.value) <= self.slack) & np.isfinite(self.slack)

    def fits(self, dx: Array) -> bool:
        return dx.shape == self.value.shape and not self.misses(dx).any()

    def factor(self, dx: Array) -> float | None:
        """The k for which dx = k · truth, if there is one and it is not 0."""
        if dx.shape != self.value.shape or not self.value.any():
            return None
        k = (dx * self.value)[self.value != 0].sum() / (self.value**2).sum()
        return k if k and self.fits(dx / k) else None

    def example(self, dx: Array) -> str:
        """The plainest evidence that dx is wrong."""
        if dx.shape != self.value.shape:
            return f"shape {dx.shape}, should be {self.value.shape}"
        errors = np.where(self.misses(dx), np.abs(dx - self.value), 0)
        at = tuple(map(int, np.unravel_index(errors.argmax(), dx.shape)))
        return f"{f'at {list(at)}: ' if at else ''}{dx[at]:.6g}, should be {self.value[at]:.6g}"


def kind_of(dxs: Iterable[Array], truths: Iterable[Truth]) -> str | None:
    """The slip that turns each true gradient into its dx, if their values alone show it."""
    dx, truth = np.array(list(dxs)), Truth(*map(np.array, zip(*truths)))
    clear = np.abs(truth.value) > 10 * truth.slack
    if not clear.any():
        return None
    if not dx.any():
        return ZERO
    if factor := _factor(dx, truth, clear):
        return factor
    axes = range(1, dx.ndim)  # the first one counts the dxs
    if any(truth.fits(dx.swapaxes(*pair)) for pair in combinations(axes, 2)):
        return TRANSPOSED
    for summed in subsets(axes):
        total = dx.sum(summed)
        is_alike = total.size < dx.size and total.squeeze().shape == truth.value.squeeze().shape
        if is_alike and truth.fits(total.reshape(truth.value.shape)):
            return UNSUMMED
    return None


def _factor(dx: Array, truth: Truth, clear: Array) -> str | None:
    if truth.fits(-dx):
        return SIGN
    if not (k := truth.factor(dx)):
        return None
    times = max(abs(k), 1 / abs(k))
    # Any one number is some multiple of another, so it takes two, or else a whole multiple.
    are_several = np.ptp(np.abs(truth.value[clear])) > 10 * truth.slack[clear].max()
    if not (are_several or (times < 1000 and abs(times - round(times)) < 1e-5)):
        return None
    size = f"is {times:.{4 if times > 1.01 else 6}g} times too {'large' if abs(k) > 1 else 'small'}"
    return size if k > 0 else f"{SIGN} and {size}"


def subsets(axes: range) -> Iterator[Shape]:
    for count in range(len(axes) + 1):
        yield from combinations(axes, count)


def lost_terms(dx: Array, slack: Array, slopes: Array, dy: Array, repeats: bool) -> str | None:
    """Whether each element, dxᵢ = Σⱼ slopesᵢⱼ dyⱼ, holds the share of only one of its uses.

    `slopes` is (elements, results, *a result's axes). The uses lie along some of those last axes,
    so each choice is tried. `repeats` says that the call has an index in which a number repeats.
    """
    found, each = set(), np.arange(len(dx))
    for others in subsets(range(2, slopes.ndim)):
        shares = (slopes * dy).sum((1, *others)).reshape(len(dx), -1)
        used = slopes.any((1, *others)).reshape(len(dx), -1)
        for share in (shares[:, 0], shares[:, -1]):
            if Truth(share, slack).fits(dx) and dx[used.sum(1) > 1].any():
                found.add(UNSUMMED)
        last = shares[each, -1 - used[:, ::-1].argmax(1)]
        # A result that adds up what it looked up has one share for several uses.
        uses = np.where(dx == 0, 1, np.round(last / dx).clip(1))
        if repeats and Truth(last, slack).fits(uses * dx):
            found.add(OVERWRITTEN)
    if len(found) == 2:  # a broadcast uses every element, and an index only those that it names
        return UNSUMMED if slopes.reshape(len(dx), -1).any(1).all() else OVERWRITTEN
    return found.pop() if found else None

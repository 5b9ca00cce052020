"""Sliding windows: cutting them out of an array, and adding them back."""

import itertools
import math
from functools import lru_cache
from operator import mul
from typing import NamedTuple

import numpy as np

from npseq.ops.operation import Array, Index, Shape


class Windows(NamedTuple):
    """How a kernel slides over channels-last arrays, (batch, *size, channels)."""

    kernel: Shape
    stride: Shape
    dilation: Shape
    padding: tuple[tuple[int, int], ...]  # before and after, for each axis

    def counts(self, size: Shape) -> list[int]:
        """How many windows fit along each axis."""
        return [(n + sum(pad) - d * (k - 1) - 1) // s + 1 for n, k, s, d, pad in zip(size, *self)]

    def view(self, x: Array, fill: float) -> Array:
        """The windows of x padded, (batch, *counts, *kernel, channels), with no copy for each."""
        plan = _plan(self, x.shape, x.itemsize)
        if plan.padded == x.shape:
            canvas = np.ascontiguousarray(x)
        else:
            canvas = np.full(plan.padded, fill, x.dtype)
            canvas[plan.inside] = x
        return np.ndarray(plan.shape, x.dtype, canvas, 0, plan.strides)

    def cut(self, x: Array, fill: float) -> Array:
        """A matrix with a row (*kernel, channels) for each window (batch, *counts) of x padded."""
        windows = np.ascontiguousarray(self.view(x, fill))
        return windows.reshape(-1, math.prod(windows.shape[-x.ndim + 1 :]))

    def paste(self, rows: Array, shape: Shape) -> Array:
        """The transpose of `cut`: add each window back where it came from."""
        plan = _plan(self, shape, rows.itemsize)
        canvas, pieces = np.zeros(plan.padded, rows.dtype), rows.reshape(plan.shape)
        windows = np.ndarray(plan.shape, pieces.dtype, canvas, 0, plan.strides)
        for part in plan.disjoint:
            target = windows[part]
            target += pieces[part]
        return canvas[plan.inside]


class _Plan(NamedTuple):
    padded: Shape  # the padded array's shape
    inside: Index  # where x lies in it
    shape: Shape  # of the view of its windows
    strides: Shape
    disjoint: list[Index]  # parts of that view, none of which overlaps itself


@lru_cache(256)
def _plan(windows: Windows, shape: Shape, itemsize: int) -> _Plan:
    (batch, *size, channels), (kernel, stride, dilation, padding) = shape, windows
    padded = (batch, *[n + a + b for n, (a, b) in zip(size, padding)], channels)
    inside = (slice(None), *[slice(a, a + n) for n, (a, _) in zip(size, padding)])
    first, *steps, last = [itemsize * math.prod(padded[i + 1 :]) for i in range(len(padded))]
    strides = (first, *map(mul, steps, stride), *map(mul, steps, dilation), last)
    # Windows overlap, so one `+=` would lose terms. With either the window or the place in the
    # kernel held fixed they do not: step through whichever has fewer values.
    counts, everything = windows.counts(shape[1:-1]), [slice(None)]
    between: list[range | list[slice]] = []
    within: list[range | list[slice]] = []
    for n, k, s, d in zip(counts, kernel, stride, dilation):
        overlap = d * (k - 1) >= s
        between.append(range(n) if overlap and n < k else everything)
        within.append(range(k) if overlap and n >= k else everything)
    disjoint = list(itertools.product(everything, *between, *within))
    return _Plan(padded, inside, (batch, *counts, *kernel, channels), strides, disjoint)

"""Convolution and max pooling over any number of axes, both as operations on sliding windows."""

import itertools
import math
from functools import lru_cache
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from npseq.ops.kernels import product, sparse_if_mostly_zero, sum_rows
from npseq.ops.operation import Array, Backward, Gradients, Index, Shape, operation


class Windows(NamedTuple):
    """How a kernel slides over channels-last arrays, (batch, *size, channels)."""

    kernel: Shape
    stride: Shape
    dilation: Shape
    padding: tuple[tuple[int, int], ...]  # before and after, for each axis

    def counts(self, size: Shape) -> list[int]:
        """How many windows fit along each axis."""
        return [(n + sum(pad) - d * (k - 1) - 1) // s + 1 for n, k, s, d, pad in zip(size, *self)]

    def cut(self, x: Array, fill: float) -> Array:
        """Every window of x, as a view (batch, *counts, *kernel, channels) of x padded."""
        plan = _plan(self, x.shape, x.itemsize)
        if plan.padded == x.shape:
            canvas = np.ascontiguousarray(x)
        else:
            canvas = np.full(plan.padded, fill, x.dtype)
            canvas[plan.inside] = x
        return np.ndarray(plan.shape, x.dtype, canvas, 0, plan.strides)

    def paste(self, pieces: Array, shape: Shape) -> Array:
        """The transpose of `cut`: add each window back where it came from."""
        plan = _plan(self, shape, pieces.itemsize)
        canvas = np.zeros(plan.padded, pieces.dtype)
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
    between: list[Any] = []
    within: list[Any] = []
    for n, k, s, d in zip(counts, kernel, stride, dilation):
        overlap = d * (k - 1) >= s
        between.append(range(n) if overlap and n < k else everything)
        within.append(range(k) if overlap and n >= k else everything)
    disjoint = list(itertools.product(everything, *between, *within))
    return _Plan(padded, inside, (batch, *counts, *kernel, channels), strides, disjoint)


def _channels_last(x: Array) -> Array:
    return x.transpose(0, *range(2, x.ndim), 1)


def _channels_first(x: Array) -> Array:
    return x.transpose(0, -1, *range(1, x.ndim - 1))


@operation(reads={"x": "W", "W": "x"})
def convolution(x: Array, W: Array, b: Array | None, windows: Windows) -> tuple[Array, Backward]:
    """y[n, o, t] = Σ_c Σ_k W[o, c, k] · x[n, c, t · stride + k · dilation] + b[o]

    With each window of x as one row of X, and each filter as one row of F, this is a linear
    layer,  Y = X @ Fᵀ + b.  So  dF = dYᵀ @ X,  db = Σ dY,  and  dX = dY @ F,  whose rows are
    added back to the places that they were cut from.
    """
    x, W = _channels_last(x), _channels_last(W)
    shape, cut = x.shape, windows.cut(x, 0)
    layout, places = cut.shape, cut.shape[: x.ndim - 1]
    F = W.reshape(len(W), -1)
    X = np.ascontiguousarray(cut).reshape(-1, F.shape[1])
    Y = product(X, F.T)
    if b is not None:
        Y += b

    def backward(dy: Array) -> Gradients:
        dense = _channels_last(dy).reshape(-1, len(F))
        dY = sparse_if_mostly_zero(dense)  # as it is after a maximum over time
        return (
            lambda: _channels_first(windows.paste((dY @ F).reshape(layout), shape)),
            lambda: _channels_first((dY.T @ X).reshape(W.shape)),
            lambda: sum_rows(dense),
        )

    return _channels_first(Y.reshape(*places, len(F))), backward


@operation()
def max_pool(x: Array, windows: Windows) -> tuple[Array, Backward]:
    """y is the largest element of each window,  so that element gets dy, and the rest get 0."""
    shape, size = x.shape, math.prod(windows.kernel)
    planes = (shape[0] * shape[1], *shape[2:], 1)  # every channel is pooled alone
    cut = windows.cut(x.reshape(planes), -np.inf)
    layout, X = cut.shape, cut.reshape(-1, size)
    winners = np.arange(len(X)), X.argmax(1)

    def backward(dy: Array) -> Gradients:
        dX = np.zeros((dy.size, size), dy.dtype)
        dX[winners] = dy.reshape(-1)
        return (windows.paste(dX.reshape(layout), planes).reshape(shape),)

    return X[winners].reshape(*shape[:2], *layout[1 : x.ndim - 1]), backward

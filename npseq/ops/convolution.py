"""Convolution and max pooling over any number of axes, both as operations on sliding windows."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from npseq.ops.kernels import product, sum_rows
from npseq.ops.operation import Array, Backward, Gradients, Shape, operation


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
        """Every window of x, as a view (batch, *counts, *kernel, channels) of a padded copy."""
        inside, windows = self._canvas(x.shape, x.dtype, fill)
        inside[...] = x
        return windows

    def paste(self, pieces: Array, shape: Shape) -> Array:
        """The transpose of `cut`: add each window back where it came from."""
        inside, windows = self._canvas(shape, pieces.dtype, 0)
        # Windows overlap, so one `+=` would lose terms. With either the window or the place in
        # the kernel held fixed they do not: loop over whichever has fewer values.
        axes = len(self.kernel)
        looped = [
            1 + i if windows.shape[1 + i] < k else 1 + axes + i
            for i, (k, s, d, _) in enumerate(zip(*self))
            if d * (k - 1) >= s
        ]
        index: list[Any] = [slice(None)] * windows.ndim
        for place in itertools.product(*[range(windows.shape[axis]) for axis in looped]):
            for axis, i in zip(looped, place):
                index[axis] = i
            target = windows[tuple(index)]
            target += pieces[tuple(index)]
        return inside

    def _canvas(self, shape: Shape, dtype: np.dtype, fill: float) -> tuple[Array, Array]:
        """Two views of one padded array: its unpadded inside, and its windows."""
        batch, *size, channels = shape
        padded = np.empty(
            (batch, *[n + a + b for n, (a, b) in zip(size, self.padding)], channels), dtype
        )
        padded.fill(fill)
        inside = padded[:, *[slice(a, a + n) for n, (a, _) in zip(size, self.padding)]]
        first, *steps, last = padded.strides
        between = [step * s for step, s in zip(steps, self.stride)]
        within = [step * d for step, d in zip(steps, self.dilation)]
        layout = (batch, *self.counts(shape[1:-1]), *self.kernel, channels)
        return inside, np.ndarray(layout, dtype, padded, 0, (first, *between, *within, last))


def _channels_last(x: Array) -> Array:
    return x.transpose(0, *range(2, x.ndim), 1)


def _channels_first(x: Array) -> Array:
    return x.transpose(0, -1, *range(1, x.ndim - 1))


@operation(reads={"x": "W"})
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
        dY = _channels_last(dy).reshape(-1, len(F))
        return (
            lambda: _channels_first(windows.paste(product(dY, F).reshape(layout), shape)),
            lambda: _channels_first(product(dY.T, X).reshape(W.shape)),
            lambda: sum_rows(dY),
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

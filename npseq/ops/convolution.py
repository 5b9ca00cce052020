"""Convolution and max pooling over any number of axes, both as operations on sliding windows."""

import math

import numpy as np

from npseq.ops.kernels import product, sparse_product, sum_rows
from npseq.ops.operation import Array, Backward, Gradients, operation
from npseq.ops.windows import Windows


def _channels_last(x: Array) -> Array:
    return x.transpose(0, *range(2, x.ndim), 1)


def _channels_first(x: Array) -> Array:
    return x.transpose(0, -1, *range(1, x.ndim - 1))


def _cost(x: Array, W: Array, *_: object) -> float:
    """Each element of x is copied into this many windows, and meets every filter there."""
    return math.prod(W.shape[2:]) * (2 + len(W) / 8)


@operation(reads={"x": "W", "W": "x"}, rows="x", whole=-1, cost=_cost)
def convolution(x: Array, W: Array, b: Array | None, windows: Windows) -> tuple[Array, Backward]:
    """y[n, o, t] = Σ_c Σ_k W[o, c, k] · x[n, c, t · stride + k · dilation] + b[o]

    With each window of x as one row of X, and each filter as one row of F, this is a linear layer:

        Y = X Fᵀ + b,     so     dX = dY F,     dF = dYᵀ X,     db = Σ dY.

    The rows of dX are added back to the places in x that they were cut from.
    """
    x, W = _channels_last(x), _channels_last(W)
    shape, places = x.shape, (len(x), *windows.counts(x.shape[1:-1]))
    X, F = windows.cut(x, 0), W.reshape(len(W), -1)
    Y = product(X, F.T, plus=b)

    def backward(dy: Array) -> Gradients:
        dY = _channels_last(dy).reshape(-1, len(F))
        dX = lambda: sparse_product(dY, F)
        dF = sparse_product(dY.T, X)
        db = sum_rows(dY)
        dx = lambda: _channels_first(windows.paste(dX(), shape))
        return dx, _channels_first(dF.reshape(W.shape)), db

    return _channels_first(Y.reshape(*places, len(F))), backward


@operation(rows="x", whole=-1, cost=30)
def max_pool(x: Array, windows: Windows) -> tuple[Array, Backward]:
    """y is the largest element of each window,  so that element gets dy, and the rest get 0."""
    shape, planes = x.shape, (len(x) * x.shape[1], *x.shape[2:], 1)  # each channel is pooled alone
    X = windows.cut(x.reshape(planes), -np.inf)
    size, winners = X.shape, (np.arange(len(X)), X.argmax(1))

    def backward(dy: Array) -> Gradients:
        dX = np.zeros(size, dy.dtype)
        dX[winners] = dy.reshape(-1)
        return (windows.paste(dX, planes).reshape(shape),)

    return X[winners].reshape(*shape[:2], *windows.counts(shape[2:])), backward


@operation(reads={"x": "W", "W": "x"}, rows="x", whole=-1, cost=lambda x, W, *_: 8 + 3 * W[0].size)
def depthwise_convolution(
    x: Array, W: Array, b: Array | None, windows: Windows
) -> tuple[Array, Backward]:
    """y[n, c, t] = Σ_k W[c, k] · x[n, c, t · stride + k · dilation] + b[c]

    Each channel has a filter of its own, and no channels mix. With X the windows of x:

        Y[n, t, c] = Σ_k X[n, t, k, c] · F[k, c] + b[c]
        dX[n, t, k, c] = dY[n, t, c] · F[k, c]
        dF[k, c] = Σ_{n, t} dY[n, t, c] · X[n, t, k, c]          db = Σ_{n, t} dY

    dX is added back to the places in x that the windows show.
    """
    t, k = "tu"[: x.ndim - 2], "kl"[: x.ndim - 2]  # a letter for each axis
    x, F = _channels_last(x), np.moveaxis(W[:, 0], 0, -1).copy()
    X = windows.view(x, 0)
    Y = np.einsum(f"n{t}{k}c,{k}c->n{t}c", X, F)

    def backward(dy: Array) -> Gradients:
        dY = np.ascontiguousarray(_channels_last(dy))

        def dx() -> Array:
            dX = np.einsum(f"n{t}c,{k}c->{k}n{t}c", dY, F, order="C")
            dX = np.einsum(f"{k}n{t}c->n{t}{k}c", dX)  # each k stays in one piece of memory
            return _channels_first(windows.paste(dX, x.shape))

        def dW() -> Array:
            dF = np.einsum(f"n{t}c,n{t}{k}c->{k}c", dY, X)
            return np.moveaxis(dF, -1, 0)[:, None]

        return dx, dW, lambda: sum_rows(dY.reshape(-1, len(W)))

    return np.ascontiguousarray(_channels_first(Y if b is None else Y + b)), backward

"""Operations that only move elements. Each backward moves the gradient back the same way."""

from itertools import accumulate

import numpy as np

from npseq.ops.operation import Array, Backward, Gradients, Shape, operation


@operation(kind="view", saves=False)
def reshape(x: Array, shape: Shape) -> tuple[Array, Backward]:
    """y is x in another shape,  so dx is dy in x's shape."""
    before = x.shape

    def backward(dy: Array) -> Gradients:
        return (dy.reshape(before),)

    return x.reshape(shape), backward


@operation(kind="view", saves=False)
def permute(x: Array, axes: Shape) -> tuple[Array, Backward]:
    """Axis i of y is axis axes[i] of x,  so dx is dy under the inverse permutation."""

    def backward(dy: Array) -> Gradients:
        return (dy.transpose([axes.index(i) for i in range(len(axes))]),)

    return x.transpose(axes), backward


@operation(kind="view", saves=False)
def expand(x: Array, shape: Shape) -> tuple[Array, Backward]:
    """y is x broadcast,  so dx is the sum of dy over the copies, which the engine takes."""

    def backward(dy: Array) -> Gradients:
        return (dy,)

    y = np.broadcast_to(x, shape)  # read-only, which is right only if elements repeat
    return x.reshape(shape) if y.size == x.size else y, backward


@operation(saves=False, moves=True)
def cat(*xs: Array, axis: int) -> tuple[Array, Backward]:
    """y is the xs end to end,  so each dx is its own stretch of dy."""
    ends = list(accumulate([x.shape[axis] for x in xs], initial=0))

    def backward(dy: Array) -> Gradients:
        before = (slice(None),) * axis
        return tuple([dy[(*before, slice(a, b))] for a, b in zip(ends, ends[1:])])

    return np.concatenate(xs, axis), backward


@operation(saves=False, moves=True)
def stack(*xs: Array, axis: int) -> tuple[Array, Backward]:
    """y is the xs along a new axis,  so each dx is its own slice of dy."""

    def backward(dy: Array) -> Gradients:
        return tuple(np.moveaxis(dy, axis, 0))

    return np.stack(xs, axis), backward


@operation(saves=False, moves=True)
def flip(x: Array, axes: Shape) -> tuple[Array, Backward]:
    """y is x reversed,  so dx is dy reversed."""

    def backward(dy: Array) -> Gradients:
        return (np.flip(dy, axes),)

    return np.flip(x, axes).copy(), backward


@operation(saves=False, moves=True)
def roll(x: Array, shifts: Shape, axes: Shape) -> tuple[Array, Backward]:
    """y is x rotated by `shifts`,  so dx is dy rotated back."""

    def backward(dy: Array) -> Gradients:
        return (np.roll(dy, [-shift for shift in shifts], axes),)

    return np.roll(x, shifts, axes), backward


@operation(kind="view", saves=False)
def diagonal(x: Array, offset: int, axes: Shape) -> tuple[Array, Backward]:
    """y[i] = x[i, i + offset]  over two axes,  so dx is dy on that diagonal, and 0 elsewhere."""
    shape = x.shape

    def of(matrix: Array) -> Array:
        view = matrix.diagonal(offset, *axes)
        view.flags.writeable = matrix.flags.writeable
        return view

    def backward(dy: Array) -> Gradients:
        dx = np.zeros(shape, dy.dtype)
        of(dx)[...] = dy
        return (dx,)

    return of(x), backward


@operation(kind="view", saves=False)
def unfold(x: Array, axis: int, size: int, step: int) -> tuple[Array, Backward]:
    """y[i, k] = x[i · step + k],  so  dx[i · step + k] += dy[i, k]:  windows may overlap."""
    shape, starts = x.shape, (slice(None),) * axis + (slice(None, None, step),)

    def windows(a: Array, writeable: bool) -> Array:
        return np.lib.stride_tricks.sliding_window_view(a, size, axis, writeable=writeable)[starts]

    def backward(dy: Array) -> Gradients:
        dx = np.zeros(shape, dy.dtype)
        places = windows(dx, True)
        for k in range(0, size, step):  # no element is twice in `step` places of the windows
            places[..., k : k + step] += dy[..., k : k + step]
        return (dx,)

    return windows(x, x.flags.writeable and step >= size), backward

"""Reading and writing parts of an array.

A read hands back (index, values) and not a dense gradient, and a write mends the gradient in
place, so each `x[:, t]` or `out[t] = h` in a loop costs its slice and not the whole array.
"""

import numpy as np

from npseq.ops.kernels import add_at, bits, keep
from npseq.ops.operation import Array, Backward, Gradients, Index, Scatter, Shape, operation


@operation(kind="view", saves=False)
def select(x: Array, index: Index) -> tuple[Array, Backward]:
    """y = x[index] for integers and slices,  so  dx[index] = dy,  and 0 elsewhere."""

    def backward(dy: Array) -> Gradients:
        return (Scatter(index, dy),)

    return x[index], backward


@operation(moves=True)
def take(x: Array, index: Index) -> tuple[Array, Backward]:
    """y = x[index] for index arrays,  so  dx[index] += dy:  an element read twice gets both."""

    def backward(dy: Array) -> Gradients:
        return (Scatter(index, dy),)

    return x[index], backward


@operation(reads="ids", moves=True)
def embedding(table: Array, ids: Array, padding: int | None) -> tuple[Array, Backward]:
    """y = table[ids],  which is one_hot(ids) table,  without the zeros.

    So  dtable = one_hot(ids)ᵀ dy:  each row sums the dy of its uses. Padding is not trained.
    """

    def backward(dy: Array) -> Gradients:
        if padding is None:
            return (Scatter((ids,), dy),)
        real = ids != padding
        return (Scatter((ids[real],), dy[real]),)

    return table.take(ids, 0), backward


@operation(moves=True)
def place(x: Array, index: Index, shape: Shape, fill: float) -> tuple[Array, Backward]:
    """y[index] = x  in an array of `fill`, for an index with no repeats,  so  dx = dy[index]."""
    y = np.full(shape, fill, x.dtype)
    y[index] = x

    def backward(dy: Array) -> Gradients:
        return (dy[index],)

    return y, backward


@operation(kind="write")
def assign(x: Array, value: Array, index: Index) -> tuple[Array, Backward]:
    """x[index] = value,  so  dvalue = dy[index],  and dx is dy with zeros at the index.

    Where the index repeats, only the value that was written last reached the result.
    """
    x[index] = value

    def backward(dy: Array) -> Gradients:
        dvalue = np.array(dy[index])
        if any(type(part) is np.ndarray and part.dtype != bool for part in index):
            # Write again with numbered tickets, and see which ones are still there.
            tickets = np.arange(dvalue.size).reshape(dvalue.shape)
            bits(dy)[index] = tickets
            dvalue = keep(bits(dy)[index] == tickets, dvalue)
        dy[index] = 0
        return dy, dvalue

    return x, backward


@operation()
def scatter_add(x: Array, values: Array, index: Index) -> tuple[Array, Backward]:
    """y = x,  and then  y[index] += values,  where a repeated place gets each of its values.

    This is the transpose of `take`:  dx = dy  and  dvalues = dy[index].
    """
    y = x.copy()
    add_at(y, index, values)

    def backward(dy: Array) -> Gradients:
        return dy, lambda: dy[index]

    return y, backward

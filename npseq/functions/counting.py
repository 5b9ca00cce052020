"""Counting elements. The results are not differentiable."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from npseq.autograd.graph import TensorBase, wrap
from npseq.autograd.writes import is_tracked
from npseq.cores import quiet
from npseq.errors import InputError
from npseq.functions.arguments import (
    Dims,
    array_of,
    axis_of,
    float_array_of,
    public,
)
from npseq.functions.comparisons import ne
from npseq.functions.reductions import sum
from npseq.ops.operation import Array

if TYPE_CHECKING:
    from npseq.tensors import Tensor


@public
def count_nonzero(input: Tensor, dim: Dims = None) -> Tensor:
    """How many elements are not 0, over `dim` or over everything."""
    return sum(ne(input, 0), dim)


def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct elements, or slices along `dim`, in order. If asked for, a tuple with each
    element's place among them, and with how often each occurs."""
    x = array_of("unique", input)
    axis = None if dim is None else axis_of("unique", dim, x.ndim)
    values, inverse, counts = np.unique(x, False, True, True, axis, equal_nan=False)
    inverse = inverse.reshape(x.shape if axis is None else -1)
    wanted = [values, *[inverse] * return_inverse, *[counts] * return_counts]
    results = tuple(wrap(np.asarray(y, order="C")) for y in wanted)
    return results if len(results) > 1 else results[0]


def _weights(name: str, x: Array, weights: Tensor | None) -> Array | None:
    if weights is not None and array_of(name, weights).shape != x.shape:
        raise InputError(
            f"{name}: the input has shape {x.shape}, the weights {weights._array.shape}"
        )
    if is_tracked(weights):
        raise InputError(f"{name}: no gradient reaches the weights. Use .detach(), or scatter_add")
    return None if weights is None else weights._array


def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each of 0, 1, 2, ... occurs, or the sum of its weights."""
    x = array_of("bincount", input)
    if x.ndim != 1 or x.dtype.kind not in "iu" or min(x.min(initial=0), minlength) < 0:
        raise InputError(
            f"bincount: expected a vector of integers and a minlength, none negative; "
            f"got {x.dtype} {x.shape}"
        )
    counts = np.bincount(x, w := _weights("bincount", x, weights), minlength)
    return wrap(counts.astype(np.float32) if w is not None and w.dtype == np.float32 else counts)


class Histogram(NamedTuple):
    hist: Tensor
    bin_edges: Tensor


@public
def histogram(
    input: Tensor,
    bins: int | Tensor = 100,
    *,
    range: tuple[float, float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> Histogram:
    """(counts, edges), for a number of equal bins over `range`, or for given edges."""
    x = float_array_of("histogram", input)
    edges = bins._array if isinstance(bins, TensorBase) else bins
    found = quiet.copy().run(
        np.histogram, x, edges, range, density, _weights("histogram", x, weight)
    )
    return Histogram(*(wrap(y.astype(x.dtype)) for y in found))

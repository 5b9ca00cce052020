"""Scaled dot-product attention."""

import math
from typing import Any

import numpy as np

from npseq.ops.dropout import draw_mask
from npseq.ops.operation import Array, Backward, Gradients, Shape, operation
from npseq.ops.softmax import softmax


def _empty_scores(shape: Shape, dtype: np.dtype) -> Array:
    """Room for (..., queries, keys). Few keys go outermost in memory, since NumPy reduces and
    broadcasts along many short rows slowly."""
    *rows, keys = shape
    if keys < min(128, math.prod(rows)) and rows[-1] > 1:
        return np.empty((keys, *rows), dtype).transpose(*range(1, len(shape)), 0)
    return np.empty(shape, dtype)


def _product_like(a: Array, b: Array, like: Array) -> Array:
    """a @ b, laid out as `like` is, so that joining the heads again needs no copy."""
    if (*a.shape[:-1], b.shape[-1]) != like.shape or 0 in like.strides:
        return a @ b
    return np.matmul(a, b, out=np.empty_like(like))


@operation(reads="q k v y", kind="pointwise")
def attention(
    q: Array, k: Array, v: Array, mask: Array | None, batch: Shape, scale: float, p: float
) -> tuple[tuple[Array, Array], Backward]:
    """y = α @ v,  where  α = dropout(softmax(s))  and  s = scale · q @ kᵀ + mask.

    A boolean mask sets s to −∞ where it is false. Both y and α are results. Backwards,
    by the rules of the product, of dropout and of softmax in turn:

        dv = αᵀ @ dy        dα = dy @ vᵀ        ds = softmax′(dropout′(dα))
        dq = scale · ds @ k        dk = scale · dsᵀ @ q        dmask = ds
    """
    s = _empty_scores((*batch, q.shape[-2], k.shape[-2]), q.dtype)
    np.matmul(k, q.mT, out=s.mT)
    s *= scale
    if mask is not None and mask.dtype == bool:
        np.copyto(s, -np.inf, where=~mask)
    elif mask is not None:
        s += mask
    alpha, softmax_backward = softmax(s, -1)
    if p:
        kept = draw_mask(alpha, p) * alpha.dtype.type(1 / (1 - p) if p < 1 else 0)
        alpha = alpha * kept

    def backward(dy: Array | None, dalpha_outside: Array | None) -> Gradients:
        dalpha = np.zeros_like(alpha)
        if dy is not None:
            np.matmul(v, dy.mT, out=dalpha.mT)
        if dalpha_outside is not None:
            dalpha += dalpha_outside
        if p:
            dalpha *= kept
        ds: Any = softmax_backward(dalpha)[0]
        scaled = ds * scale
        return (
            lambda: _product_like(scaled, k, q),
            lambda: _product_like(scaled.mT, q, k),
            lambda: np.zeros(v.shape, v.dtype) if dy is None else _product_like(alpha.mT, dy, v),
            ds,
        )

    return (_product_like(alpha, v, q), alpha), backward

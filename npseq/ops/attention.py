"""Scaled dot-product attention."""

import numpy as np

from npseq.ops.kernels import product, product_like
from npseq.ops.operation import Array, Backward, Gradients, operation
from npseq.ops.softmax import softmax


def _cost(q: Array, k: Array, *_: object) -> float:
    """Each element of q or k has this many scores, and each score a softmax and two products."""
    return min(q.shape[-2], k.shape[-2]) * (30 / (q.shape[-1] or 1) + 0.3)


@operation(reads="q k v", kind="pointwise", rows="q k v mask drop", whole=2, cost=_cost)
def attention(
    q: Array,
    k: Array,
    v: Array,
    mask: Array | None,
    drop: Array | None,
    scale: float,
    weights: bool,
) -> tuple[Array | tuple[Array, Array], Backward]:
    """Each query takes a mean of the values, weighted by how well their keys match it.

        s = scale · q kᵀ + mask         the scores; the mask is −∞ at a hidden key
        p = softmax(s)                  over the keys
        α = p · drop                    dropout: 0, or 1 over the share that is kept
        y = α v                         with `weights`, α is a second result

    Backward, through the same lines from the last to the first:

        dv = αᵀ dy
        dα = dy vᵀ + dα_outside         the last term is there if the loss used α itself
        dp = dα · drop
        ds = p · (dp − Σ p · dp)        which is softmax's own backward
        dq = scale · ds k           dk = scale · dsᵀ q          dmask = ds
    """
    s = product(scale * q, k.mT, plus=mask)
    p, softmax_backward = softmax(s, -1)
    alpha = p if drop is None else p * drop
    y = product_like(alpha, v, like=q)  # laid out as q is, so the heads join again without a copy

    def backward(dy: Array | None, dalpha_outside: Array | None = None) -> Gradients:
        dy = np.zeros((*alpha.shape[:-1], v.shape[-1]), v.dtype) if dy is None else dy
        dv = product(alpha.mT, dy)
        dalpha = product(dy, v.mT, plus=dalpha_outside)
        dp = dalpha if drop is None else dalpha * drop
        (ds,) = softmax_backward(dp)
        dq = scale * product_like(ds, k, like=q)
        dk = scale * product_like(ds.mT, q, like=k)
        return dq, dk, dv, ds

    return (y, alpha.copy()) if weights else y, backward

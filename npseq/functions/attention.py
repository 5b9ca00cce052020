"""Scaled dot-product attention."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from npseq.autograd.contract import broadcasts
from npseq.autograd.graph import wrap
from npseq.autograd.record import apply
from npseq.errors import InputError, check_probability, refuse_unsupported
from npseq.functions.arguments import array_of, float_array_of, same_dtype
from npseq.functions.watching import watcher
from npseq.ops import attention as attention_ops
from npseq.ops.dropout import draw_mask
from npseq.ops.operation import Shape

if TYPE_CHECKING:
    from npseq.tensors import Tensor


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None = None,
    dropout_p: float = 0.0,
    scale: float | None = None,
) -> tuple[Tensor, Tensor]:
    """(α v, α),  where  α = dropout(softmax(scale · q kᵀ + mask))  and scale defaults to 1/√d.

    q is (..., L, d), k is (..., S, d) and v is (..., S, dv). The mask broadcasts to (..., L, S); it
    is added to the scores or, if boolean, keeps the keys where it is True. A query with no key left
    gets zeros. The results need not be contiguous.
    """
    y, weights = attend(q, k, v, mask, dropout_p, scale, True)
    return y, weights


def attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None,
    dropout_p: float,
    scale: float | None,
    weights: bool,
) -> Sequence[Tensor]:
    """`attention`, whose second result is left out unless `weights` asks for it."""
    same_dtype("attention", float_array_of("attention", q), k, v)
    check_probability("attention", dropout_p)
    Q, K, V = q._array.shape, k._array.shape, v._array.shape
    batch: Shape | None = Q[:-2]
    if not batch == K[:-2] == V[:-2]:
        try:
            batch = np.broadcast_shapes(Q[:-2], K[:-2], V[:-2])
        except ValueError:
            batch = None
    if batch is None or min(len(Q), len(K), len(V)) < 2 or Q[-1] != K[-1] or K[-2] != V[-2]:
        raise InputError(
            "attention: expected query (..., L, d), key (..., S, d) and value (..., S, dv), "
            f"got shapes {Q}, {K} and {V}"
        )
    scores, dtype, drop = (*batch, Q[-2], K[-2]), q._array.dtype.type, None
    if mask is not None:
        m = array_of("attention", mask)
        if m.dtype.kind not in "bf":
            raise InputError(f"attention: the mask must be boolean or floating, got {m.dtype}")
        if not broadcasts(m.shape, scores):
            raise InputError(
                f"attention: a mask of shape {m.shape} does not broadcast to the scores, {scores}, "
                "which are (..., queries, keys)"
            )
        if m.dtype == bool:
            mask = wrap(np.where(m, dtype(0), dtype(-np.inf)))
    if dropout_p:
        kept = draw_mask(np.empty(scores, bool), float(dropout_p))
        wide = np.promote_types(dtype, np.float32).type  # float16 would round the factor
        drop = kept * wide(1 / (1 - dropout_p) if dropout_p < 1 else 0)
    if Q[:-2] != batch:
        q = q.expand(*batch, *Q[-2:])
    scale = 1 / math.sqrt(Q[-1] or 1) if scale is None else float(scale)
    if watch := watcher.get():
        return watch.attend(q, k, v, mask, drop, scale)[: 1 + weights]
    results = apply(attention_ops.attention, q, k, v, mask, drop, scale, weights)
    return results if weights else [results]


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """The output of `attention`. With `is_causal`, query i sees only the keys up to i."""
    refuse_unsupported("scaled_dot_product_attention", enable_gqa=enable_gqa)
    if is_causal:
        past = wrap(np.tri(query.size(-2), key.size(-2), dtype=bool))
        if attn_mask is None:
            attn_mask = past
        else:
            attn_mask = attn_mask.where(past, -math.inf if attn_mask.is_floating_point() else False)
    (y,) = attend(query, key, value, attn_mask, dropout_p, scale, False)
    # PyTorch's fused kernel keeps the query's layout too; its other path is contiguous.
    return y if y.ndim == 4 and not dropout_p else y.contiguous()

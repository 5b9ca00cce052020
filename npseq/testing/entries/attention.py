"""Attention, and the Transformer's parts."""

import math
from typing import Any

from npseq import Tensor, nn
from npseq.nn import functional as F
from npseq.ops.operation import Shape
from npseq.testing.draw import Draw
from npseq.testing.registry import Case, register, some_results


def _mask(draw: Draw, shape: Shape) -> Tensor | None:
    """None, boolean, or additive with or without −∞. It may hide a whole row."""
    kind = draw.choice(None, "boolean", "learned", "infinite")
    if kind == "infinite":
        return draw.constant(shape).masked_fill(draw.mask(shape), -math.inf)
    return draw.mask(shape) if kind == "boolean" else draw.tensor(shape) if kind else None


@register("attention", "scaled_dot_product_attention")
def _attention(draw: Draw, name: str) -> Case:
    batch, (L, S, dv), d = draw.shape(0, 2), draw.shape(3, 3), draw.size(False)
    q = draw.tensor((*batch, L, d))
    k, v = (draw.tensor((*draw.broadcasting_to(batch), S, width)) for width in (d, dv))
    options: dict[str, object] = {"dropout_p": draw.dropout(), "scale": draw.choice(None, 0.7)}
    if name != "attention" and draw.rarely():
        return Case(getattr(F, name), q, k, v, is_causal=True, **options)
    mask = _mask(draw, (*draw.broadcasting_to(batch), draw.choice(L, 1), S))
    return some_results(draw, Case(getattr(F, name), q, k, v, mask, **options))


class _Batch:
    """Draws sequences and masks that fit each other."""

    def __init__(self, draw: Draw, is_normed: bool = False) -> None:
        # A layer norm magnifies the rounding of equal features by 1/√ε, and a stack of them
        # past what float32 can bear. So there the features are three or more, and not expanded.
        self.may_expand, min_width = not is_normed, 3 if is_normed else 1
        self.draw, self.first = draw, draw.flag()
        self.size = () if draw.rarely() else (draw.integer(1, 3),)
        self.heads = draw.choice(1, 2)
        self.width = self.heads * (draw.integer(0, 1) + math.ceil(min_width / self.heads))

    def sequence(self, steps: int, width: int | None = None) -> Tensor:
        shape = (*self.size, steps) if self.first else (steps, *self.size)
        return self.draw.tensor((*shape, width or self.width), may_expand=self.may_expand)

    def mask(self, queries: int, keys: int) -> Tensor | None:
        each_head = self.draw.choice((), (math.prod(self.size) * self.heads,))
        return _mask(self.draw, (*each_head, queries, keys))

    def padding(self, keys: int) -> Tensor | None:
        return _mask(self.draw, (*self.size, keys))


@register("MultiheadAttention")
def _multihead(draw: Draw, name: str) -> Case:
    batch, (L, S) = _Batch(draw), draw.shape(2, 2, empty=False)
    q = k = v = batch.sequence(L)
    kind = draw.choice("self", "memory", "separate")
    kdim, vdim = (
        (draw.choice(None, 3), draw.choice(None, 2)) if kind == "separate" else (None, None)
    )
    if kind == "self":
        S = L
    else:
        k = batch.sequence(S, kdim)
        v = k if kind == "memory" else batch.sequence(S, vdim)
    layer = nn.MultiheadAttention(
        batch.width, batch.heads, draw.dropout(), draw.flag(),
        kdim=kdim, vdim=vdim, batch_first=batch.first,
    )  # fmt: skip
    options = batch.padding(S), draw.flag(), batch.mask(L, S), draw.flag()
    return some_results(draw, Case(draw.module(layer), q, k, v, *options))


@register(
    "TransformerEncoderLayer", "TransformerEncoder",
    "TransformerDecoderLayer", "TransformerDecoder", "Transformer",
)  # fmt: skip
def _transformer(draw: Draw, name: str) -> Case:
    batch = _Batch(draw, is_normed=True)
    (T, S), sizes = draw.shape(2, 2, empty=False), (batch.width, batch.heads)
    options: dict[str, Any] = {
        "dim_feedforward": draw.size(False),
        "dropout": draw.dropout(),
        "activation": draw.choice("relu", "gelu"),
        "layer_norm_eps": 0.01,  # since features can be nearly equal by chance
        "batch_first": batch.first,
        "norm_first": draw.flag(),
        "bias": draw.flag(),
    }
    if name == "Transformer":
        model = draw.module(nn.Transformer(*sizes, 1, 1, **options))
        masks = batch.mask(S, S), batch.mask(T, T), batch.mask(T, S), *map(batch.padding, (S, T, S))
        return Case(model, batch.sequence(S), batch.sequence(T), *masks)
    layer = getattr(nn, name.removesuffix("Layer") + "Layer")(*sizes, **options)
    if not name.endswith("Layer"):
        norm = draw.choice(None, nn.LayerNorm(batch.width, 0.01))
        layer = getattr(nn, name)(layer, draw.choice(1, 2), norm)
    layer, x, causal = draw.module(layer), batch.sequence(T), draw.rarely()
    mask = None if causal else batch.mask(T, T)
    if "Encoder" in name:
        return Case(layer, x, mask, batch.padding(T), is_causal=causal)
    rest = batch.mask(T, S), batch.padding(T), batch.padding(S)
    return Case(layer, x, batch.sequence(S), mask, *rest, tgt_is_causal=causal)


@register("PositionalEncoding")
def _positions(draw: Draw, name: str) -> Case:
    batch = _Batch(draw)
    layer = nn.PositionalEncoding(batch.width, draw.dropout(), batch.first)
    return Case(draw.module(layer), batch.sequence(draw.size(False)), start=draw.integer(0, 3))


@register("SoftAttention", "LocalAttention", "HardAttention")
def _over_an_encoder(draw: Draw, name: str) -> Case:
    batch, steps, source, Q, M = draw.shape(5, 5, empty=False)
    score, options = draw.choice("additive", "general", "dot"), dict[str, object]()
    M = Q if score == "dot" else M
    if name == "LocalAttention":
        options = {"window": draw.integer(1, 3), "position": draw.choice("monotonic", "predicted")}
    layer = draw.module(getattr(nn, name)(Q, M, score, **options))
    query, memory = draw.tensor((batch, steps, Q), -1, 1), draw.tensor((batch, source, M), -1, 1)
    lengths = draw.lengths(batch, source) if draw.flag() else None
    return some_results(draw, Case(layer, query, memory, lengths, start=draw.integer(0, 2)))

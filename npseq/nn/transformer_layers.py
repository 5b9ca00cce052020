"""One layer of the Transformer's encoder, and one of its decoder."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from npseq.devices import Device
from npseq.dtypes import DType
from npseq.errors import InputError
from npseq.nn import functional as F
from npseq.nn.attention import MultiheadAttention
from npseq.nn.cache import KeyValueCache
from npseq.nn.dropout import Dropout
from npseq.nn.linear import Linear
from npseq.nn.module import Module
from npseq.nn.normalization import LayerNorm
from npseq.tensors import Tensor

Activation = str | Callable[[Tensor], Tensor]
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"relu": F.relu, "gelu": F.gelu}


class _Layer(Module):
    """The attention sublayers that the class names, and then a feed-forward network."""

    attentions: tuple[str, ...]
    self_attn: MultiheadAttention
    norm1: LayerNorm
    norm2: LayerNorm
    dropout1: Dropout
    dropout2: Dropout

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Activation = F.relu,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        if not callable(activation) and activation not in _ACTIVATIONS:
            raise InputError(
                f"{type(self).__name__}: activation must be 'relu', 'gelu' or a function, "
                f"got {activation!r}"
            )
        shared: dict[str, Any] = {"bias": bias, "device": device, "dtype": dtype}
        for name in self.attentions:
            layer = MultiheadAttention(d_model, nhead, dropout, batch_first=batch_first, **shared)
            self.add_module(name, layer)
        self.linear1 = Linear(d_model, dim_feedforward, **shared)
        self.dropout = Dropout(dropout)
        self.linear2 = Linear(dim_feedforward, d_model, **shared)
        self.norm_first = norm_first
        sublayers = range(1, len(self.attentions) + 2)
        for n in sublayers:
            self.add_module(f"norm{n}", LayerNorm(d_model, layer_norm_eps, **shared))
        for n in sublayers:
            self.add_module(f"dropout{n}", Dropout(dropout))
        self.activation = activation if callable(activation) else _ACTIVATIONS[activation]

    def _add_and_norm(
        self, x: Tensor, sublayer: Callable[[Tensor], Tensor], norm: Module, dropout: Module
    ) -> Tensor:
        if self.norm_first:
            return x + dropout(sublayer(norm(x)))
        return norm(x + dropout(sublayer(x)))

    def _self_attention(self, x: Tensor, **options: Any) -> Tensor:
        def attend(x: Tensor) -> Tensor:
            return self.self_attn(x, x, x, need_weights=False, **options)[0]

        return self._add_and_norm(x, attend, self.norm1, self.dropout1)

    def _feed_forward(self, x: Tensor) -> Tensor:
        return self.linear2(self.dropout(self.activation(self.linear1(x))))


def cache_option(cache: KeyValueCache | None, **more: bool) -> dict[str, Any]:
    """Keywords that pass a cache on. None without one: a user's own layer need not know of it."""
    return {} if cache is None else {"cache": cache, **more}


class TransformerEncoderLayer(_Layer):
    """Self-attention, then the network  W₂ activation(W₁ x + b₁) + b₂  at each position.

    Each sublayer f is wrapped in Add & Norm,  x ← norm(x + dropout(f(x))),  or with `norm_first`
    x ← x + dropout(f(norm(x))). See `MultiheadAttention` for the shapes, the masks and the cache.
    """

    attentions = ("self_attn",)

    def forward(
        self,
        src: Tensor,
        src_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        is_causal: bool = False,
        *,
        cache: KeyValueCache | None = None,
    ) -> Tensor:
        masks = {"attn_mask": src_mask, "key_padding_mask": src_key_padding_mask}
        x = self._self_attention(src, **masks, is_causal=is_causal, **cache_option(cache))
        return self._add_and_norm(x, self._feed_forward, self.norm2, self.dropout2)


class TransformerDecoderLayer(_Layer):
    """As `TransformerEncoderLayer`, with a third sublayer in the middle: attention whose queries
    come from the target, and whose keys and values come from the encoder's output, `memory`."""

    attentions = ("self_attn", "multihead_attn")
    multihead_attn: MultiheadAttention
    norm3: LayerNorm
    dropout3: Dropout

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        tgt_is_causal: bool = False,
        memory_is_causal: bool = False,
        *,
        cache: KeyValueCache | None = None,
    ) -> Tensor:
        def consult_memory(x: Tensor) -> Tensor:
            return self.multihead_attn(
                x,
                memory,
                memory,
                attn_mask=memory_mask,
                key_padding_mask=memory_key_padding_mask,
                is_causal=memory_is_causal,
                need_weights=False,
                **cache_option(cache, static_kv=True),
            )[0]

        masks = {"attn_mask": tgt_mask, "key_padding_mask": tgt_key_padding_mask}
        with nullcontext() if cache is None else cache.one_step():
            x = self._self_attention(tgt, **masks, is_causal=tgt_is_causal, **cache_option(cache))
            x = self._add_and_norm(x, consult_memory, self.norm2, self.dropout2)
        return self._add_and_norm(x, self._feed_forward, self.norm3, self.dropout3)

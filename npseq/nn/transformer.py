"""Stacks of Transformer layers, and the encoder and decoder together."""

import math
from contextlib import nullcontext
from copy import deepcopy
from typing import Any

from npseq.devices import Device
from npseq.dtypes import DType
from npseq.errors import InputError
from npseq.functions.creation import full
from npseq.functions.indexing import triu
from npseq.nn import functional as F
from npseq.nn import init
from npseq.nn.cache import KeyValueCache
from npseq.nn.containers import ModuleList
from npseq.nn.module import Module
from npseq.nn.normalization import LayerNorm
from npseq.nn.transformer_layers import (
    Activation,
    TransformerDecoderLayer,
    TransformerEncoderLayer,
    cache_option,
)
from npseq.tensors import Tensor


class _Stack(Module):
    def __init__(self, layer: Module, num_layers: int, norm: Module | None) -> None:
        super().__init__()
        if num_layers < 0:
            raise InputError(f"{type(self).__name__}: num_layers is negative, {num_layers}")
        self.layers: ModuleList[Any] = ModuleList(deepcopy(layer) for _ in range(num_layers))
        self.num_layers, self.norm = num_layers, norm

    def _run(
        self, x: Tensor, *memory: Tensor, cache: KeyValueCache | None, **masks: object
    ) -> Tensor:
        with nullcontext() if cache is None else cache.one_step():
            for layer in self.layers:
                x = layer(x, *memory, **masks, **cache_option(cache))
        return x if self.norm is None else self.norm(x)


class TransformerEncoder(_Stack):
    """`num_layers` copies of a layer, each with weights of its own, and then `norm` if given.

    `enable_nested_tensor` and `mask_check` tune PyTorch's kernels, and do nothing here.
    """

    layers: ModuleList[TransformerEncoderLayer]

    def __init__(
        self,
        encoder_layer: Module,
        num_layers: int,
        norm: Module | None = None,
        enable_nested_tensor: bool = True,
        mask_check: bool = True,
    ) -> None:
        super().__init__(encoder_layer, num_layers, norm)

    def forward(
        self,
        src: Tensor,
        mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        is_causal: bool | None = None,
        *,
        cache: KeyValueCache | None = None,
    ) -> Tensor:
        masks = {"src_mask": mask, "src_key_padding_mask": src_key_padding_mask}
        return self._run(src, **masks, is_causal=bool(is_causal), cache=cache)


class TransformerDecoder(_Stack):
    """`num_layers` copies of a layer that all read the same `memory`, and then `norm` if given."""

    layers: ModuleList[TransformerDecoderLayer]

    def __init__(self, decoder_layer: Module, num_layers: int, norm: Module | None = None) -> None:
        super().__init__(decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
        *,
        cache: KeyValueCache | None = None,
    ) -> Tensor:
        return self._run(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_is_causal=bool(tgt_is_causal),
            memory_is_causal=memory_is_causal,
            cache=cache,
        )


class Transformer(Module):
    """decoder(tgt, encoder(src)),  from vectors to vectors, with a norm after each stack.

    src is (S, batch, d_model) and tgt, like the result, (T, batch, d_model); `batch_first` swaps
    the first two axes. Nothing is masked unless a mask says so. For the model with embeddings,
    positions and masks in place, see `npseq.models.TransformerEncoderDecoder`.
    """

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Activation = F.relu,
        custom_encoder: Any = None,
        custom_decoder: Any = None,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        sizes = d_model, nhead, dim_feedforward
        options = *sizes, dropout, activation, layer_norm_eps, batch_first, norm_first, bias
        norm = d_model, layer_norm_eps, True, bias, device, dtype
        if custom_encoder is None:
            encoding = TransformerEncoderLayer(*options, device, dtype)
            custom_encoder = TransformerEncoder(encoding, num_encoder_layers, LayerNorm(*norm))
        if custom_decoder is None:
            decoding = TransformerDecoderLayer(*options, device, dtype)
            custom_decoder = TransformerDecoder(decoding, num_decoder_layers, LayerNorm(*norm))
        self.encoder: TransformerEncoder = custom_encoder
        self.decoder: TransformerDecoder = custom_decoder
        self.d_model, self.nhead, self.batch_first = d_model, nhead, batch_first
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for parameter in self.parameters():
            if parameter.ndim > 1:
                init.xavier_uniform_(parameter)

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        src_is_causal: bool | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Tensor:
        memory = self.encoder(
            src, mask=src_mask, src_key_padding_mask=src_key_padding_mask, is_causal=src_is_causal
        )
        return self.decoder(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_is_causal=tgt_is_causal,
            memory_is_causal=memory_is_causal,
        )

    @staticmethod
    def generate_square_subsequent_mask(
        sz: int, device: Device = None, dtype: DType = None
    ) -> Tensor:
        """The causal mask (sz, sz): −∞ above the diagonal, and 0 elsewhere."""
        return triu(full((sz, sz), -math.inf, device=device, dtype=dtype), 1)

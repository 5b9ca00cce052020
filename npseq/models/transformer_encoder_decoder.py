"""The encoder-decoder Transformer, from ids to logits."""

from copy import copy

import npseq
from npseq import Tensor, nn
from npseq.decoding import Step
from npseq.models.padding import lengths_of
from npseq.models.token_model import TokenModel, shifted
from npseq.text import PAD, SOS

Cache = nn.KeyValueCache | None


class TransformerEncoderDecoder(TokenModel):
    """Embeddings plus positions, `nn.Transformer`, and a linear layer that predicts the word.

    The defaults are the original's size: 6 + 6 layers, 8 heads, width 512. Decoders start from the
    source, and reuse earlier keys and values unless `use_cache` is False. The attention that they
    can return is the last layer's over the source, averaged over the heads.
    """

    def __init__(
        self,
        source_size: int,
        target_size: int,
        width: int = 512,
        heads: int = 8,
        layers: int = 6,
        feedforward_size: int | None = None,
        dropout: float = 0.1,
        tie_weights: bool = False,
        norm_first: bool = False,
        use_cache: bool = True,
    ) -> None:
        super().__init__()
        self.scale, self.use_cache = width**0.5, use_cache
        self.source_embedding = nn.Embedding(source_size, width)
        self.embedding = nn.Embedding(target_size, width)
        for table in (self.source_embedding, self.embedding):  # scaled, as large as the positions
            nn.init.normal_(table.weight, std=1 / self.scale)
        self.positions = nn.PositionalEncoding(width, dropout, batch_first=True)
        inner = feedforward_size or 4 * width
        self.transformer = nn.Transformer(
            width, heads, layers, layers, inner, dropout, batch_first=True, norm_first=norm_first
        )
        self._add_output(width, tie_weights)

    def _encode(self, source: Tensor) -> tuple[Tensor, Tensor]:
        lengths_of(source)  # refuses what is not a padded batch
        x, padding = self.positions(self.source_embedding(source) * self.scale), source == PAD
        return self.transformer.encoder(x, src_key_padding_mask=padding), padding

    def _decode(self, ids: Tensor, memory: Tensor, padding: Tensor, cache: Cache = None) -> Tensor:
        # The target's padding comes last, so the causal mask already hides it.
        x = self.positions(self.embedding(ids) * self.scale, 0 if cache is None else cache.length)
        return self.transformer.decoder(
            x, memory, memory_key_padding_mask=padding, tgt_is_causal=True, cache=cache
        )

    def features(self, source: Tensor, target: Tensor) -> Tensor:
        return self._decode(shifted(target, source), *self._encode(source))

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        """Logits (batch, target time, target_size)."""
        return self.output(self.features(source, target))

    def start(self, source: Tensor) -> Step:
        cache = nn.KeyValueCache() if self.use_cache else None
        memory, padding = self._encode(source)
        state = source[:, :0].long(), memory, padding, cache
        return self.step(npseq.full((len(source),), SOS), state)

    def step(self, tokens: Tensor, state: tuple[Tensor, Tensor, Tensor, Cache]) -> Step:
        history, memory, padding, cache = state
        ids, cache = tokens.unsqueeze(1), copy(cache)  # the given state stays as it is
        if cache is None:
            ids = npseq.cat([history, ids], 1)
        cross, queries = self.transformer.decoder.layers[-1].multihead_attn, []
        with cross.register_forward_hook(lambda _, args, __: queries.append(args[0][:, -1:])):
            y = self._decode(ids, memory, padding, cache)

        def attention() -> Tensor:
            return cross(queries[0], memory, memory, key_padding_mask=padding)[1].squeeze(1)

        return Step(self.output(y[:, -1]), (ids, memory, padding, cache), attention)

"""A decoder-only Transformer language model."""

from copy import copy

import npseq
from npseq import Tensor, nn
from npseq.decoding import Step
from npseq.errors import InputError
from npseq.models.padding import lengths_of
from npseq.models.token_model import TokenModel, prompted, shifted
from npseq.text import PAD


class TransformerLanguageModel(TokenModel):
    """P(yₜ | y₁ … yₜ₋₁)  from self-attention under a causal mask.

    Decoders start from prompts (batch, time), or from a number of empty ones. A step then reuses
    the keys and values of the steps before, unless `use_cache` is False. Set `context` to the
    length that it was trained on: past that, decoding reads only the last `context` tokens.
    """

    def __init__(
        self,
        vocabulary_size: int,
        width: int = 128,
        heads: int = 4,
        layers: int = 4,
        feedforward_size: int | None = None,
        dropout: float = 0.0,
        tie_weights: bool = True,
        norm_first: bool = True,
        context: int | None = None,
        use_cache: bool = True,
    ) -> None:
        super().__init__()
        if context is not None and context < 1:
            raise InputError(f"TransformerLanguageModel: context must be 1 or more, got {context}")
        self.context, self.use_cache = context, use_cache
        self.embedding = nn.Embedding(vocabulary_size, width)
        self.scale = width**0.5 if tie_weights else 1.0  # as large as the positions, either way
        self.positions = nn.PositionalEncoding(width, batch_first=True)
        self.dropout = nn.Dropout(dropout)
        inner = feedforward_size or 4 * width
        layer = nn.TransformerEncoderLayer(
            width, heads, inner, dropout, batch_first=True, norm_first=norm_first
        )
        self.stack = nn.TransformerEncoder(
            layer, layers, nn.LayerNorm(width) if norm_first else None
        )
        for weight in self.stack.parameters():  # the stack's layers start as copies of one
            if weight.ndim > 1:
                nn.init.xavier_uniform_(weight)
        self._add_output(width, tie_weights)

    def _read(self, ids: Tensor, cache: nn.KeyValueCache | None = None) -> Tensor:
        # Padding comes last, so the causal mask already hides it from every real token.
        x = self.dropout(self.positions(self.embedding(ids) * self.scale))
        return self.stack(x, is_causal=True, cache=cache)

    def forward(self, ids: Tensor, state: None = None) -> tuple[Tensor, None]:
        """The logits of the token after each of ids (batch, time). It carries no state."""
        lengths_of(ids)  # refuses what is not a padded batch
        return self.output(self._read(ids)), None

    def features(self, target: Tensor) -> Tensor:
        return self._read(shifted(target))

    def start(self, prompt: Tensor | int) -> Step:
        return self._from_scratch(*prompted(prompt))

    def step(self, tokens: Tensor, state: tuple[Tensor, nn.KeyValueCache | None]) -> Step:
        (history, cache), tokens = state, tokens.unsqueeze(1)
        history = npseq.cat([history, tokens], 1)
        gaps = history == PAD  # between a short prompt and the tokens that came after it
        lengths = npseq.from_numpy((~gaps.numpy()).sum(1))
        if cache is None or (self.context and lengths.max() > self.context):
            return self._from_scratch(history.gather(1, gaps.sort(1).indices), lengths)
        x, cache = self.embedding(tokens) * self.scale, copy(cache)  # `state` stays as it is
        if gaps.numpy().any():  # each row is at a position of its own
            x, padding = self.positions(x, start=lengths - 1), gaps
        else:
            x, padding = self.positions(x, start=history.shape[1] - 1), None
        y = self.stack(x, src_key_padding_mask=padding, cache=cache)
        return Step(self.output(y.squeeze(1)), (history, cache))

    def _from_scratch(self, ids: Tensor, lengths: Tensor) -> Step:
        """Read each row's last `context` tokens, with a new cache if there is room to use it."""
        is_full = self.context is not None and ids.shape[1] >= self.context
        if self.context and is_full:
            first = (lengths - self.context).clamp(min=0).unsqueeze(1)
            ids = ids.gather(1, first + npseq.arange(self.context))
        cache = nn.KeyValueCache() if self.use_cache and not is_full else None
        last = self._read(ids, cache)[npseq.arange(len(ids)), lengths_of(ids) - 1]
        return Step(self.output(last), (ids, cache))

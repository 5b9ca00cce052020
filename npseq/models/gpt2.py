"""GPT-2: the Transformer's decoder without cross-attention, with learned positions."""

from copy import copy

import npseq
from npseq import Tensor, nn
from npseq.decoding import Step
from npseq.models import checkpoint_names
from npseq.models.attention_mask import Prompts, left_padded, padding_and_positions, prompt_lists
from npseq.models.pretrained import Pretrained, encoder_layer

State = tuple[Tensor, Tensor, nn.KeyValueCache]  # the ids so far, their mask, and the cache


class GPT2(Pretrained):
    """P(yₜ | y₁ … yₜ₋₁),  from self-attention under a causal mask.

        x = embedding(id) + position_embedding(t)
        x ← x + attention(norm(x)),   x ← x + feed_forward(norm(x))       in each layer
        logits = E norm(x),           where E is the word embedding again

    `attention_mask` is 1 at the tokens and 0 at the padding, which may be on either side.
    A text stops at the token `end`, and one without a prompt starts from `begin`.
    """

    names = checkpoint_names.GPT2

    def __init__(
        self,
        vocabulary_size: int = 50257,
        width: int = 768,
        heads: int = 12,
        layers: int = 12,
        positions: int = 1024,
        dropout: float = 0.1,
        *,
        attention_dropout: float | None = None,
        embedding_dropout: float | None = None,
        feedforward_size: int | None = None,
        activation: str = "gelu_tanh",
        eps: float = 1e-5,
        begin: int | None = None,
        end: int | None = None,
    ) -> None:
        super().__init__(locals())
        self.positions, self.begin, self.end = positions, end if begin is None else begin, end
        self.embedding = nn.Embedding(vocabulary_size, width)
        self.position_embedding = nn.Embedding(positions, width)
        self.dropout = nn.Dropout(dropout if embedding_dropout is None else embedding_dropout)
        layer = encoder_layer(self.config, norm_first=True)
        self.stack = nn.TransformerEncoder(layer, layers, nn.LayerNorm(width, eps))
        self.output = nn.Linear(width, vocabulary_size, bias=False)
        self.output.weight = self.embedding.weight
        self.reset_parameters()

    def features(
        self,
        ids: Tensor,
        attention_mask: Tensor | None = None,
        *,
        cache: nn.KeyValueCache | None = None,
    ) -> Tensor:
        """The last hidden states, (batch, time, width). With a `cache`, the ids are the new ones,
        and the mask covers the earlier ones too."""
        earlier = 0 if cache is None else cache.length
        padding, t = padding_and_positions("GPT2", ids, attention_mask, self.positions, earlier)
        x = self.dropout(self.embedding(ids) + self.position_embedding(t))
        return self.stack(x, src_key_padding_mask=padding, is_causal=True, cache=cache)

    def forward(self, ids: Tensor, attention_mask: Tensor | None = None) -> Tensor:
        """The logits of the token after each of ids (batch, time): (batch, time, vocabulary)."""
        return self.output(self.features(ids, attention_mask))

    def start(self, prompts: Prompts) -> Step:
        """From ids (batch, time), a pair (ids, attention_mask), lists of ids, or a number of empty
        prompts. They are padded on the left, so that all go on at the same column."""
        ids, real = left_padded(prompt_lists(prompts, self.begin))
        return self._read(ids, real, nn.KeyValueCache())

    def step(self, tokens: Tensor, state: State) -> Step:
        ids, real, cache = state
        ids = npseq.cat([ids, tokens.unsqueeze(1)], 1)
        real = npseq.cat([real, real.new_ones(len(real), 1)], 1)
        if ids.shape[1] <= self.positions:
            return self._read(ids, real, copy(cache))  # `state` stays as it is
        # A row that is out of positions drops its older half. That moves the tokens which stay, so
        # they are read again; dropping one token at a time would need that at every step.
        rows, half = prompt_lists((ids, real)), (self.positions + 1) // 2
        return self.start([row[-half:] if len(row) > self.positions else row for row in rows])

    def _read(self, ids: Tensor, real: Tensor, cache: nn.KeyValueCache) -> Step:
        last = self.features(ids[:, cache.length :], real, cache=cache)[:, -1]
        return Step(self.output(last), (ids, real, cache))

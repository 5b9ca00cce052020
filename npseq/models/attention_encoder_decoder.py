"""The recurrent encoder-decoder with attention."""

from typing import NamedTuple

import npseq
from npseq import Tensor, nn
from npseq.decoding import Step
from npseq.errors import InputError
from npseq.models.cells import (
    CellChoice,
    State,
    batch_first,
    initial_state,
    recurrent,
    top_activations,
)
from npseq.models.encoder_decoder import Encoder
from npseq.models.padding import lengths_of, run_packed
from npseq.models.token_model import TokenModel, shifted
from npseq.nn.rnn_attention import Attended
from npseq.text import PAD, SOS


class _Source(NamedTuple):
    memory: Tensor
    lengths: Tensor
    keys: Tensor


class AttentionEncoderDecoder(TokenModel):
    """At each step the decoder looks back at all the encoder's states, and takes a context cₜ.

    attend="before":  cₜ = attention(sₜ₋₁),   sₜ = cell([yₜ₋₁, cₜ], sₜ₋₁)      (Bahdanau et al.)
    attend="after":   sₜ = cell(yₜ₋₁, sₜ₋₁),   cₜ = attention(sₜ)              (Luong et al.)

    Either way, yₜ is predicted from tanh(W [cₜ, sₜ] + b). "after" feeds nothing back, so in
    training its decoder is one scan and its attention one product, which is faster.
    `attention` is "soft", "local" (with `window` and `position`) or "hard".
    """

    def __init__(
        self,
        source_size: int,
        target_size: int,
        embedding_size: int = 64,
        hidden_size: int = 128,
        cell: CellChoice = "gru",
        layers: int = 1,
        bidirectional: bool = True,
        dropout: float = 0.0,
        attention: str = "soft",
        score: str = "additive",
        attend: str = "before",
        window: int = 5,
        position: str = "predicted",
        tie_weights: bool = False,
    ) -> None:
        super().__init__()
        if attention not in ("soft", "local", "hard") or attend not in ("before", "after"):
            raise InputError(
                "AttentionEncoderDecoder: attention is 'soft', 'local' or 'hard', and attend is "
                f"'before' or 'after'; got {attention!r} and {attend!r}"
            )
        E, H = embedding_size, hidden_size
        self.attend = attend
        self.encoder = Encoder(source_size, E, H, cell, layers, bidirectional, dropout, "last")
        self.embedding = nn.Embedding(target_size, E)
        self.dropout = nn.Dropout(dropout)
        self.attention: nn.SoftAttention
        if attention == "local":
            self.attention = nn.LocalAttention(H, H, score, window=window, position=position)
        else:
            kind = nn.HardAttention if attention == "hard" else nn.SoftAttention
            self.attention = kind(H, H, score)
        inputs = E + H if attend == "before" else E
        self.decoder = recurrent(cell, inputs, H, layers, dropout)
        self.combine = nn.Linear(2 * H, E if tie_weights else H)
        self._add_output(self.combine.out_features, tie_weights)

    def _encode(self, source: Tensor) -> tuple[_Source, State]:
        memory, lengths, c = self.encoder(source)
        return _Source(memory, lengths, self.attention.keys(memory)), initial_state(self.decoder, c)

    def _look(self, s: Tensor, source: _Source, t: int) -> Attended:
        return self.attention(s, source.memory, source.lengths, keys=source.keys, start=t)

    def _advance(
        self, y: Tensor, state: State, source: _Source, t: int
    ) -> tuple[Tensor, Attended, State]:
        """One step, from the embedded token y (batch, 1, embedding_size)."""
        if self.attend == "after":
            s, state = self.decoder(y, state)
            return s, self._look(s, source, t), state
        seen = self._look(top_activations(self.decoder, state).unsqueeze(1), source, t)
        s, state = self.decoder(npseq.cat([y, seen.context], 2), state)
        return s, seen, state

    def _combined(self, s: Tensor, seen: Attended) -> Tensor:
        return self.dropout(self.combine(npseq.cat([seen.context, s], 2)).tanh())

    def decode(self, source: Tensor, target: Tensor) -> tuple[Tensor, Attended]:
        """The features for each token of a known target, and what each one attended to."""
        encoded, state = self._encode(source)
        ys = self.dropout(self.embedding(shifted(target, source)))
        if self.attend == "after":
            s, _ = run_packed(self.decoder, ys, lengths_of(target), state)
            seen = self._look(s, encoded, 0)
            return self._combined(s, seen), seen
        steps = []
        for t, y in enumerate(ys.split(1, 1)):
            s, seen, state = self._advance(y, state, encoded, t)
            steps.append((s, *seen))
        s, *parts = (None if part[0] is None else npseq.cat(part, 1) for part in zip(*steps))  # type: ignore[assignment]
        seen = Attended._make(parts)
        return self._combined(s, seen), seen

    def features(self, source: Tensor, target: Tensor) -> Tensor:
        return self.decode(source, target)[0]

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        """Logits (batch, target time, target_size)."""
        return self.output(self.features(source, target))

    def loss(self, source: Tensor, target: Tensor, *, label_smoothing: float = 0.0) -> Tensor:  # type: ignore[override]
        """The mean loss per token. Under hard attention, its gradient includes the estimator's."""
        features, seen = self.decode(source, target)
        cost = self.token_losses(features, target, label_smoothing)
        total = cost.sum()
        if isinstance(self.attention, nn.HardAttention) and seen.log_probability is not None:
            tokens = (target != PAD).to(cost.dtype)
            if self.attend == "before":  # a draw is fed back, so it affects all later tokens too
                cost, tokens = (x.flip(1).cumsum(1).flip(1) for x in (cost, tokens))
            total = total + self.attention.estimator(seen.log_probability, cost, tokens)
        return total / int((target != PAD).sum())

    def start(self, source: Tensor) -> Step:
        encoded, state = self._encode(source)
        return self.step(npseq.full((len(source),), SOS), (batch_first(state), encoded, 0))

    def step(self, tokens: Tensor, state: tuple[State, _Source, int]) -> Step:
        hidden, source, t = state
        y = self.embedding(tokens.unsqueeze(1))
        s, seen, hidden = self._advance(y, batch_first(hidden), source, t)
        logits = self.output(self._combined(s, seen)).squeeze(1)
        return Step(logits, (batch_first(hidden), source, t + 1), lambda: seen.weights.squeeze(1))

"""One to many: polyphonic music from a style."""

import npseq
from npseq import Tensor, nn
from npseq.decoding import Step, evaluating
from npseq.errors import InputError
from npseq.models.cells import CellChoice, State, batch_first, initial_state, recurrent
from npseq.models.padding import checked_lengths, is_real, run_packed
from npseq.nn import functional as F


class MusicGenerator(nn.Module):
    """The style id sets the first state. After that, each chord is the input for the next.

    A piece is a piano roll (time, keys) of zeros and ones. Several keys can sound at once, so each
    has a sigmoid of its own:  P(key k sounds at t) = σ(W_y aₜ + b_y)ₖ.
    """

    def __init__(
        self,
        styles: int = 1,
        keys: int = 88,
        hidden_size: int = 128,
        cell: CellChoice = "lstm",
        layers: int = 1,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.keys = keys
        self.embedding = nn.Embedding(styles, hidden_size)
        self.input_dropout, self.dropout = nn.Dropout(input_dropout), nn.Dropout(dropout)
        self.rnn = recurrent(cell, keys, hidden_size, layers, dropout)
        self.output = nn.Linear(hidden_size, keys)
        nn.init.constant_(self.output.bias, -3)  # most keys are silent

    def _first_state(self, style: Tensor) -> State:
        if style.ndim != 1:
            raise InputError(f"MusicGenerator: expected style ids (batch,), got {style.shape}")
        return initial_state(self.rnn, self.embedding(style).tanh())

    def forward(self, style: Tensor, roll: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Logits (batch, time, keys) for each chord of the rolls, from the chords before it."""
        if roll.ndim != 3 or (len(roll), roll.shape[2]) != (style.numel(), self.keys):
            raise InputError(
                f"MusicGenerator: expected rolls ({style.numel()}, time, {self.keys}), one for "
                f"each style id, got {tuple(roll.shape)}"
            )
        before = self.input_dropout(F.pad(roll.type_as(self.output.weight), (0, 0, 1, -1)))
        lengths = checked_lengths(roll, lengths)
        a, _ = run_packed(self.rnn, before, lengths, self._first_state(style))
        return self.output(self.dropout(a))

    def loss(self, style: Tensor, roll: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Nats per chord: binary cross-entropy, summed over the keys."""
        logits = self(style, roll, lengths)
        real = is_real(checked_lengths(roll, lengths), roll.shape[1])
        logits, chords = logits[real], roll[real].type_as(logits)
        if not 0 <= chords.min() <= chords.max() <= 1:
            raise InputError(
                "MusicGenerator: a roll holds 1 where a key sounds and 0 elsewhere, not note "
                f"numbers or loudness; got values from {chords.min():g} to {chords.max():g}"
            )
        return F.binary_cross_entropy_with_logits(logits, chords, reduction="sum") / len(logits)

    def start(self, style: Tensor) -> Step:
        silence = self.output.weight.new_zeros(len(style), self.keys)
        return self.step(silence, batch_first(self._first_state(style)))

    def step(self, chords: Tensor, state: State) -> Step:
        a, state = self.rnn(chords.unsqueeze(1), batch_first(state))
        return Step(self.output(a.squeeze(1)), batch_first(state))

    def sample(self, style: Tensor, length: int, temperature: float = 1.0) -> Tensor:
        """A new piece for each style id: (batch, length, keys)."""
        if length < 1 or not temperature > 0:
            raise InputError(
                f"sample: length and temperature must be positive, got {length} and {temperature}"
            )
        with evaluating(self):
            step, chords = self.start(style), []
            for _ in range(length):
                p = (step.logits / temperature).sigmoid()
                chords.append((npseq.rand_like(p) < p).type_as(p))
                step = self.step(chords[-1], step.state)
        return npseq.stack(chords, 1)

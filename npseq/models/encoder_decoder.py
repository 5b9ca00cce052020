"""The recurrent encoder-decoder, which passes the source on as one vector."""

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
from npseq.models.padding import lengths_of, run_packed
from npseq.models.token_model import TokenModel, shifted
from npseq.text import SOS


class Encoder(nn.Module):
    """Reads the source into states h₁ … h_T and a context vector c, all of `hidden_size`.

    context="last":       c = h_T
    context="transform":  c = tanh(W h_T + b)
    context="all":        c = tanh(W mean(h₁ … h_T) + b)

    If it is bidirectional, each direction has half of the units, and h_T is where each one ended.
    """

    def __init__(
        self,
        vocabulary_size: int,
        embedding_size: int,
        hidden_size: int,
        cell: CellChoice,
        layers: int,
        bidirectional: bool,
        dropout: float,
        context: str,
    ) -> None:
        super().__init__()
        if context not in ("last", "transform", "all"):
            raise InputError(f"Encoder: context is 'last', 'transform' or 'all', got {context!r}")
        if bidirectional and hidden_size % 2:
            raise InputError(f"Encoder: two directions need an even hidden_size, got {hidden_size}")
        self.context, units = context, hidden_size // 2 if bidirectional else hidden_size
        self.embedding = nn.Embedding(vocabulary_size, embedding_size)
        self.dropout = nn.Dropout(dropout)
        self.rnn = recurrent(cell, embedding_size, units, layers, dropout, bidirectional)
        self.transform = None if context == "last" else nn.Linear(hidden_size, hidden_size)

    def forward(self, source: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The states (batch, time, hidden), their lengths, and c (batch, hidden)."""
        lengths = lengths_of(source)
        h, final = run_packed(self.rnn, self.dropout(self.embedding(source)), lengths)
        if self.context == "all":
            c = h.sum(1) / lengths.unsqueeze(1)  # padded steps are zeros
        else:
            c = top_activations(self.rnn, final)
        return h, lengths, c if self.transform is None else self.transform(c).tanh()


class EncoderDecoder(TokenModel):
    """The decoder is a language model whose first state is the `Encoder`'s context vector.

    `model(source, target)` gives logits (batch, target time, target_size). Decoders start from
    the source. All that they know of it must fit in c, so long sentences suffer.
    """

    def __init__(
        self,
        source_size: int,
        target_size: int,
        embedding_size: int = 64,
        hidden_size: int = 128,
        cell: CellChoice = "gru",
        layers: int = 1,
        bidirectional: bool = False,
        dropout: float = 0.0,
        context: str = "last",
        tie_weights: bool = False,
    ) -> None:
        super().__init__()
        sizes = embedding_size, hidden_size
        self.encoder = Encoder(source_size, *sizes, cell, layers, bidirectional, dropout, context)
        self.embedding = nn.Embedding(target_size, embedding_size)
        self.dropout = nn.Dropout(dropout)
        self.decoder = recurrent(cell, *sizes, layers, dropout)
        self._add_output(hidden_size, tie_weights)

    def _first_state(self, source: Tensor) -> State:
        return initial_state(self.decoder, self.encoder(source)[2])

    def features(self, source: Tensor, target: Tensor) -> Tensor:
        x = self.dropout(self.embedding(shifted(target, source)))
        s, _ = run_packed(self.decoder, x, lengths_of(target), self._first_state(source))
        return self.resize(self.dropout(s))

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        return self.output(self.features(source, target))

    def start(self, source: Tensor) -> Step:
        return self.step(npseq.full((len(source),), SOS), batch_first(self._first_state(source)))

    def step(self, tokens: Tensor, state: State) -> Step:
        s, state = self.decoder(self.embedding(tokens.unsqueeze(1)), batch_first(state))
        return Step(self.output(self.resize(s.squeeze(1))), batch_first(state))

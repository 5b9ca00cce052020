"""A recurrent language model."""

from typing import Any

import npseq
from npseq import Tensor, nn
from npseq.decoding import Step
from npseq.models.cells import CellChoice, State, batch_first, recurrent
from npseq.models.padding import lengths_of, run_packed
from npseq.models.token_model import TokenModel, prompted, shifted
from npseq.text import SOS


class RecurrentLanguageModel(TokenModel):
    """P(yₜ | y₁ … yₜ₋₁) = softmax(W_y aₜ + b_y),  over words or characters.

    The input at step t is yₜ₋₁. At the first step it is SOS, which stands for the zero vector.
    Decoders start from prompts (batch, time), or from a number of empty ones.
    """

    def __init__(
        self,
        vocabulary_size: int,
        embedding_size: int = 64,
        hidden_size: int = 256,
        cell: CellChoice = "lstm",
        layers: int = 1,
        dropout: float = 0.0,
        tie_weights: bool = False,
    ) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, embedding_size)
        self.rnn = recurrent(cell, embedding_size, hidden_size, layers, dropout)
        self.dropout = nn.Dropout(dropout)
        self._add_output(hidden_size, tie_weights)

    def _embed(self, ids: Tensor) -> Tensor:
        x, first = self.embedding(ids), ids == SOS
        return self.dropout(x.masked_fill(first.unsqueeze(2), 0) if first.any() else x)

    def _top(self, a: Tensor) -> Tensor:
        return self.resize(self.dropout(a))

    def forward(self, ids: Tensor, state: State | None = None) -> tuple[Tensor, Any]:
        """The logits of the token after each of ids (batch, time), and the state to go on from.

        That is the state after each row's last real token. Detach it between the chunks of a long
        text, for truncated backpropagation through time.
        """
        lengths = lengths_of(ids)
        a, state = run_packed(self.rnn, self._embed(ids), lengths, state)
        return self.output(self._top(a)), state

    def features(self, target: Tensor) -> Tensor:
        return self._top(run_packed(self.rnn, self._embed(shifted(target)), lengths_of(target))[0])

    def start(self, prompt: Tensor | int) -> Step:
        ids, lengths = prompted(prompt)
        a, state = run_packed(self.rnn, self._embed(ids), lengths)
        last = a[npseq.arange(len(ids)), lengths - 1]
        return Step(self.output(self._top(last)), batch_first(state))

    def step(self, tokens: Tensor, state: State) -> Step:
        a, state = self.rnn(self._embed(tokens.unsqueeze(1)), batch_first(state))
        return Step(self.output(self._top(a.squeeze(1))), batch_first(state))

"""Many to one: a recurrent network reads a sequence and gives it a label."""

import math

from npseq import Tensor, nn
from npseq.errors import InputError
from npseq.models.cells import CellChoice, recurrent, top_activations
from npseq.models.classifier import Classifier
from npseq.models.padding import is_real, lengths_of, run_packed
from npseq.nn import functional as F


class RNNClassifier(Classifier):
    """logits = W pool(rnn(embedding(ids))) + b

    embedding_size: None feeds one-hot vectors, and has no `embedding`.
    pooling:        "last" takes each direction's final state: the forward one after the last real
                    token, the reverse one after the first. "max" and "mean" go over all outputs.
    """

    def __init__(
        self,
        vocabulary_size: int,
        num_classes: int,
        *,
        embedding_size: int | None = 64,
        hidden_size: int = 128,
        cell: CellChoice = "lstm",
        layers: int = 1,
        bidirectional: bool = False,
        pooling: str = "last",
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        if pooling not in ("last", "max", "mean"):
            raise InputError(f"RNNClassifier: pooling must be last, max or mean, got {pooling!r}")
        self.vocabulary_size, self.pooling = vocabulary_size, pooling
        self.embedding = nn.Embedding(vocabulary_size, embedding_size) if embedding_size else None
        width = embedding_size or vocabulary_size
        self.rnn = recurrent(cell, width, hidden_size, layers, dropout, bidirectional)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear((1 + bidirectional) * hidden_size, num_classes)

    def forward(self, ids: Tensor, lengths: Tensor | None = None) -> Tensor:
        lengths = lengths_of(ids, lengths)
        if self.embedding is None:
            x = F.one_hot(ids, self.vocabulary_size).type_as(self.output.weight)
        else:
            x = self.dropout(self.embedding(ids))
        outputs, state = run_packed(self.rnn, x, lengths)
        if self.pooling == "last":
            summary = top_activations(self.rnn, state)
        elif self.pooling == "mean":
            summary = outputs.sum(1) / lengths.unsqueeze(1)  # the outputs are 0 at padding
        else:
            padding = ~is_real(lengths, ids.shape[1]).unsqueeze(2)
            summary = outputs.masked_fill(padding, -math.inf).max(1).values
        return self.output(self.dropout(summary))


class TextRNN(RNNClassifier):
    """A plain RNN over one-hot tokens."""

    def __init__(self, vocabulary_size: int, num_classes: int, *, hidden_size: int = 5) -> None:
        super().__init__(
            vocabulary_size, num_classes, embedding_size=None, hidden_size=hidden_size, cell="rnn"
        )


class TextLSTM(RNNClassifier):
    """An LSTM over one-hot tokens."""

    def __init__(self, vocabulary_size: int, num_classes: int, *, hidden_size: int = 128) -> None:
        super().__init__(vocabulary_size, num_classes, embedding_size=None, hidden_size=hidden_size)


class BiLSTM(RNNClassifier):
    """A bidirectional LSTM over one-hot tokens. Each direction reads all of them and no padding."""

    def __init__(self, vocabulary_size: int, num_classes: int, *, hidden_size: int = 5) -> None:
        super().__init__(
            vocabulary_size,
            num_classes,
            embedding_size=None,
            hidden_size=hidden_size,
            bidirectional=True,
        )

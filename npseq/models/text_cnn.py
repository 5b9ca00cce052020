"""A convolutional classifier."""

import math
from collections.abc import Sequence

from npseq import Tensor, arange, cat, nn
from npseq.errors import InputError
from npseq.models.classifier import Classifier
from npseq.models.padding import lengths_of
from npseq.nn import functional as F


class PooledConvolutions(nn.Module):
    """feature = relu(max over t of  wᵀx[t : t + height] + b),  for `filters` of each height.

    From vectors (batch, length, input_size) and their lengths to (batch, size). A window lies
    within its sequence; a sequence shorter than the filter has one, filled out with zeros.
    """

    def __init__(self, input_size: int, heights: Sequence[int], filters: int) -> None:
        super().__init__()
        if min(heights, default=0) < 1:
            raise InputError(f"expected one or more filter heights of at least 1, got {heights}")
        self.heights, self.size = tuple(heights), len(heights) * filters
        self.layers = nn.ModuleList([nn.Conv1d(input_size, filters, h) for h in heights])

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        if x.shape[1] < max(self.heights):
            x = F.pad(x, (0, 0, 0, max(self.heights) - x.shape[1]))
        t, lengths, shortest = arange(x.shape[1]), lengths.view(-1, 1, 1), int(lengths.min())
        if shortest < max(self.heights):  # only then does a window that counts reach the padding
            x = x.masked_fill(t.unsqueeze(1) >= lengths, 0)
        channels, features = x.transpose(1, 2), []
        for height, layer in zip(self.heights, self.layers):
            y = layer(channels)  # (batch, filters, windows)
            if shortest < len(t):
                y = y.masked_fill(t[: y.shape[2]] > (lengths - height).clamp(min=0), -math.inf)
            features.append(y.max(2).values)
        return cat(features, 1).relu()


class TextCNN(Classifier):
    """Filters of several `heights` slide over the embeddings, each a detector of a few words, and
    a linear layer reads each filter's strongest response.

    `dropout` acts on those responses.
    """

    def __init__(
        self,
        vocabulary_size: int,
        num_classes: int,
        *,
        embedding_size: int = 64,
        heights: Sequence[int] = (1, 2, 3),
        filters: int = 100,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, embedding_size)
        self.convolutions = PooledConvolutions(embedding_size, heights, filters)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(self.convolutions.size, num_classes)

    def forward(self, ids: Tensor, lengths: Tensor | None = None) -> Tensor:
        lengths = lengths_of(ids, lengths)
        return self.output(self.dropout(self.convolutions(self.embedding(ids), lengths)))

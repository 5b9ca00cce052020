"""Aligned many to many: a tag for each token."""

from collections.abc import Sequence
from itertools import pairwise

from npseq import Tensor, cat, nn
from npseq.errors import InputError
from npseq.models.cells import CellChoice, recurrent
from npseq.models.padding import is_real, lengths_of, run_packed
from npseq.models.text_cnn import PooledConvolutions
from npseq.nn import functional as F


class Tagger(nn.Module):
    """From ids (batch, length) to logits (batch, length, num_tags), which mean nothing at padding.

    head_sizes:     the hidden layers of a feed-forward head on each of the RNN's outputs.
    num_characters: adds a CNN over each word's spelling, from which an unseen name can be told.
                    `characters` is then needed: ids (batch, length, letters), padded with PAD.
    """

    def __init__(
        self,
        vocabulary_size: int,
        num_tags: int,
        *,
        embedding_size: int = 64,
        hidden_size: int = 128,
        cell: CellChoice = "lstm",
        layers: int = 1,
        bidirectional: bool = True,
        head_sizes: Sequence[int] = (),
        dropout: float = 0.0,
        num_characters: int | None = None,
        character_size: int = 32,
        character_filters: int = 64,
        character_heights: Sequence[int] = (3,),
    ) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, embedding_size)
        self.reads_characters, width = num_characters is not None, embedding_size
        if num_characters is not None:
            self.character_embedding = nn.Embedding(num_characters, character_size)
            self.spelling = PooledConvolutions(character_size, character_heights, character_filters)
            width += self.spelling.size
        self.rnn = recurrent(cell, width, hidden_size, layers, dropout, bidirectional)
        self.dropout = nn.Dropout(dropout)
        sizes = [(1 + bidirectional) * hidden_size, *head_sizes]
        self.head = nn.ModuleList([nn.Linear(*pair) for pair in pairwise(sizes)])
        self.output = nn.Linear(sizes[-1], num_tags)

    def forward(
        self, ids: Tensor, lengths: Tensor | None = None, *, characters: Tensor | None = None
    ) -> Tensor:
        lengths, x = lengths_of(ids, lengths), self.embedding(ids)
        if (characters is not None) != self.reads_characters:
            raise InputError("Tagger: pass `characters` if, and only if, it has num_characters")
        if characters is not None:
            x = cat([x, self._spell(characters, is_real(lengths, ids.shape[1]))], 2)
        y = self.dropout(run_packed(self.rnn, self.dropout(x), lengths)[0])
        for layer in self.head:
            y = self.dropout(layer(y).relu())
        return self.output(y)

    def _spell(self, characters: Tensor, real: Tensor) -> Tensor:
        if characters.ndim != 3 or characters.shape[:2] != real.shape:
            raise InputError(
                f"Tagger: ids of shape {tuple(real.shape)} need characters of that shape with a "
                f"third axis for the letters, got {tuple(characters.shape)}"
            )
        words = characters[real]
        features = self.spelling(
            self.character_embedding(words), lengths_of(words, allow_empty=True)
        )
        padded = features.new_zeros(*real.shape, self.spelling.size)
        padded[real] = features
        return padded

    def loss(
        self,
        ids: Tensor,
        tags: Tensor,
        lengths: Tensor | None = None,
        *,
        characters: Tensor | None = None,
        label_smoothing: float = 0.0,
    ) -> Tensor:
        """The mean cross-entropy over the real tokens. `tags` has the shape of `ids`."""
        lengths = lengths_of(ids, lengths)
        if tags.shape != ids.shape:
            raise InputError(
                f"Tagger: expected a tag for each id, {tuple(ids.shape)}, got {tuple(tags.shape)}"
            )
        logits, real = self(ids, lengths, characters=characters), is_real(lengths, ids.shape[1])
        return F.cross_entropy(logits[real], tags[real], label_smoothing=label_smoothing)

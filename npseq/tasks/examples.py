"""Examples as arrays, and the part of them that is held out for validation."""

import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from npseq.text.corpus import Corpus, Indices

FEWEST_TO_SPLIT = 20  # examples
MOST_HELD_OUT = 2000


class Batch(NamedTuple):
    x: Corpus
    y: Corpus


@dataclass(frozen=True)
class Examples:
    x: Corpus  # the tokens that go in
    y: Corpus  # the label, the tags or the tokens that should come out
    lines: Indices  # where each stands in its file
    groups: Indices  # examples of one group are held out together
    references: np.ndarray | None = None  # the translations as they were written

    def __len__(self) -> int:
        return len(self.x)

    def take(self, rows: Indices) -> "Examples":
        references = None if self.references is None else self.references[rows]
        return Examples(*self.batch(rows), self.lines[rows], self.groups[rows], references)

    def batch(self, rows: Indices | list[int]) -> Batch:
        return Batch(self.x.take(rows), self.y.take(rows))

    def spread(self, count: int) -> "Examples":
        """This many, from all over the file."""
        count = min(count, len(self))
        return self.take(np.arange(count) * len(self) // count)


def held_out(groups: Indices, share: float, seed: int, largest: float = np.inf) -> np.ndarray:
    """True for the examples to validate on: whole groups, of `largest` examples at most."""
    n = len(groups)
    wanted = min(max(share * n, min(0.1 * n, 200)), MOST_HELD_OUT) * (n >= FEWEST_TO_SPLIT)
    names, sizes = np.unique(groups, return_counts=True)
    order = np.random.default_rng(seed).permutation(len(names))
    order = order[sizes[order] <= min(largest, 2 * wanted)]
    return np.isin(groups, names[order[np.cumsum(sizes[order]) - sizes[order] < wanted]])


def checksum(*parts: Examples) -> int:
    crc = 0
    for corpus in (corpus for part in parts for corpus in (part.x, part.y)):
        crc = zlib.crc32("\0".join(corpus.types).encode(), crc)
        for numbers in (corpus.flat(), corpus.lengths):
            crc = zlib.crc32(np.ascontiguousarray(numbers).data, crc)
    return crc


def checksum_of_format_1(*parts: Examples) -> int:
    crc = 0
    for part in parts:
        for x, y in zip(part.x.tokens(), part.y.tokens()):
            answer = [] if part.y.codes is part.x.codes else y  # a language model had none
            crc = zlib.crc32("\0".join([*x, "", *answer, ""]).encode(), crc)
        crc = zlib.crc32(b"\1", crc)
    return crc

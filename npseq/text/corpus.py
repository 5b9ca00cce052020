"""Many sequences of tokens in one array, so that a token costs a byte or two and not an object."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np
from numpy.typing import NDArray

from npseq.text.vocabulary import PAD

Indices = NDArray[np.int64]
Lookup = Callable[[str], int | float | Sequence[int]]

_BLOCK = 1 << 20  # tokens. NumPy widens what it counts to 8 bytes


def numbering() -> defaultdict[str, int]:
    """Gives 0, 1, 2 ... to its keys, in the order in which they are first asked for."""
    return defaultdict(count().__next__)


@dataclass(frozen=True, eq=False)
class Corpus:
    """Sequence i is `codes[starts[i]:][:lengths[i]]`, and a code is an index into `types`.

    The types are all the different tokens, known to a model or not. Whatever is wanted of a token,
    such as its id, is worked out once for each type.
    """

    types: list[str]
    codes: NDArray[np.unsignedinteger]
    starts: Indices
    lengths: Indices
    _tables: dict[Lookup, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, sequences: Iterable[Iterable[str]]) -> "Corpus":
        numbers = numbering()
        return cls.join(numbers, (array("I", map(numbers.__getitem__, s)) for s in sequences))

    @classmethod
    def join(cls, numbers: dict[str, int], sequences: Iterable["bytes | array[int]"]) -> "Corpus":
        """From each sequence's codes, of four bytes each. Making them may add to `numbers`."""
        data, ends = bytearray(), [0]
        for codes in sequences:
            data += codes
            ends.append(len(data))
        edges = np.array(ends) // 4
        narrow = np.frombuffer(data, np.uint32).astype(np.min_scalar_type(len(numbers)))
        return cls(list(numbers), narrow, edges[:-1], np.diff(edges))

    def __len__(self) -> int:
        return len(self.starts)

    def __iter__(self) -> Iterator[NDArray[np.unsignedinteger]]:
        for start, length in zip(self.starts.tolist(), self.lengths.tolist()):
            yield self.codes[start : start + length]

    def tokens(self) -> Iterator[list[str]]:
        return ([self.types[code] for code in codes.tolist()] for codes in self)

    def take(self, rows: Indices | Sequence[int]) -> "Corpus":
        """These sequences. Nothing is copied."""
        return self.cut(self.starts[rows], self.lengths[rows])

    def cut(self, starts: Indices, lengths: Indices) -> "Corpus":
        """The same tokens, as other sequences."""
        return replace(self, starts=starts, lengths=lengths)

    def flat(self) -> NDArray[np.unsignedinteger]:
        """The codes of all the sequences, one after another."""
        ends = self.starts + self.lengths
        gaps = np.flatnonzero(self.starts[1:] != ends[:-1])
        runs = zip([*self.starts[:1], *self.starts[gaps + 1]], [*ends[gaps], *ends[-1:]])
        return np.concatenate([self.codes[:0], *(self.codes[a:b] for a, b in runs)])

    def counts(self) -> Indices:
        """How often each type occurs."""
        codes, counts = self.flat(), np.zeros(len(self.types), np.int64)
        for t in range(0, len(codes), _BLOCK):
            counts += np.bincount(codes[t : t + _BLOCK], minlength=len(counts))
        return counts

    def commonest(self, min_count: int = 1, most: int | None = None) -> list[str]:
        counts = self.counts()
        order = np.argsort(-counts, kind="stable")[:most]
        return [self.types[code] for code in order[counts[order] >= min_count].tolist()]

    def first_copies(self) -> Indices:
        """For each sequence, the index of the first that has the same tokens."""
        first: dict[bytes, int] = {}
        return np.array([first.setdefault(codes.tobytes(), i) for i, codes in enumerate(self)])

    def count_in(self, other: "Corpus") -> int:
        """How many of these sequences the other corpus has too."""
        theirs = {token: code for code, token in enumerate(other.types)}
        recoded = np.array(
            [theirs.get(token, len(theirs)) for token in self.types], other.codes.dtype
        )
        known = {codes.tobytes() for codes in other}
        return sum(recoded[codes].tobytes() in known for codes in self)

    def table(self, lookup: Lookup) -> np.ndarray:
        """`lookup` of each type."""
        if lookup not in self._tables:
            self._tables[lookup] = np.array(list(map(lookup, self.types)))
        return self._tables[lookup]

    def padded(self, lookup: Lookup, first: int | None = None, last: int | None = None) -> Indices:
        """Ids (sequences, longest, ...) between any `first` and `last`, then PAD."""
        before, after = int(first is not None), int(last is not None)
        table, time = self.table(lookup), np.arange(self.lengths.max())
        real = time < self.lengths[:, None]
        ids = np.full((len(self), before + len(time) + after, *table.shape[1:]), PAD, np.int64)
        ids[:, before : before + len(time)][real] = table[
            self.codes[(self.starts[:, None] + time)[real]]
        ]
        if first is not None:
            ids[:, 0] = first
        if last is not None:
            ids[np.arange(len(self)), before + self.lengths] = last
        return ids

"""The orders in which a data set is read."""

import operator
from collections.abc import Iterable, Iterator, Sequence, Sized
from itertools import islice
from typing import Generic, SupportsIndex, TypeVar, cast

from npseq import dtypes
from npseq.errors import InputError
from npseq.functions.creation import as_tensor
from npseq.functions.generator import Generator, stream_of
from npseq.functions.random import multinomial
from npseq.ops.operation import Array
from npseq.ops.random import Stream
from npseq.tensors import Tensor

Sample = TypeVar("Sample", covariant=True)

_idle: list[Stream] = []  # a new stream costs as much as a small training step, so they are reused


def shuffled(n: int, stream: Stream) -> list[int]:
    order = stream.permutation(n)
    return order if isinstance(order, list) else order.tolist()


class Sampler(Generic[Sample]):
    """An order of reading. A subclass defines `__iter__`, and `__len__` if it can."""

    def __iter__(self) -> Iterator[Sample]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__(self)")


class SequentialSampler(Sampler[int]):
    """0, 1, 2, ..."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """`num_samples` indices (one per sample by default), drawn afresh on every pass.

    Without `replacement`, no index comes again before all have come.
    """

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        self.generator = generator
        self.data_source = data_source
        self.replacement = replacement
        self._num_samples = num_samples
        if len(data_source) == 0:
            raise InputError("RandomSampler: the data set is empty, so there is nothing to shuffle")
        _check_count("RandomSampler", "num_samples", self.num_samples)

    @property
    def num_samples(self) -> int:
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        if self.generator is not None:
            yield from self._indices(stream_of(self.generator))
            return
        # As in PyTorch, a pass has a stream of its own, and takes only a seed from the default one.
        own = _idle.pop() if _idle else Stream(0)
        try:
            own.seed(stream_of(None).new_seed())
            yield from self._indices(own)
        finally:
            _idle.append(own)

    def _indices(self, stream: Stream) -> Iterator[int]:
        # A round at a time: programs ask for 10¹⁰ samples to get a stream without end.
        n, wanted = len(self.data_source), self.num_samples
        if self.replacement:
            for done in range(0, wanted, 32):
                yield from stream.integers(min(32, wanted - done), n).tolist()
        else:
            # PyTorch begins one more round after a full one, which shows in a given generator.
            for done in range(0, wanted + (self.generator is not None), n):
                yield from shuffled(n, stream)[: wanted - done]

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler[int]):
    """The given indices, in a new random order on every pass."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices = indices
        self.generator = generator

    def __iter__(self) -> Iterator[int]:
        for i in shuffled(len(self), stream_of(self.generator)):
            yield self.indices[i]

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler[int]):
    """`num_samples` indices, each drawn in proportion to its weight: one for each sample."""

    def __init__(
        self,
        weights: Sequence[float] | Tensor | Array,
        num_samples: int,
        replacement: bool = True,
        generator: Generator | None = None,
    ) -> None:
        _check_count("WeightedRandomSampler", "num_samples", num_samples)
        self.weights = as_tensor(weights, dtypes.float64)
        if self.weights.ndim != 1:
            raise InputError(
                "WeightedRandomSampler: expected one weight for each sample, "
                f"got shape {tuple(self.weights.shape)}"
            )
        self.num_samples = num_samples
        self.replacement = replacement
        self.generator = generator

    def __iter__(self) -> Iterator[int]:
        drawn = multinomial(self.weights, len(self), self.replacement, generator=self.generator)
        yield from drawn.tolist()

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[int]]):
    """The indices of `sampler` in lists of `batch_size`. `drop_last` drops a short last list."""

    def __init__(self, sampler: Iterable[int], batch_size: int, drop_last: bool) -> None:
        _check_count("DataLoader", "batch_size", batch_size)
        self.sampler = sampler
        self.batch_size = batch_size
        self.drop_last = drop_last

    def __iter__(self) -> Iterator[list[int]]:
        indices = iter(self.sampler)
        fewest = self.batch_size if self.drop_last else 1
        while len(batch := list(islice(indices, self.batch_size))) >= fewest:
            yield batch

    def __len__(self) -> int:
        full, rest = divmod(len(cast(Sized, self.sampler)), self.batch_size)
        return full + (rest > 0 and not self.drop_last)


def _check_count(owner: str, name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, SupportsIndex) or operator.index(value) < 1:
        raise InputError(f"{owner}: {name} must be a positive integer, but is {value!r}")

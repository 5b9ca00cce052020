"""Data sets, the order in which they are read, and batches.

A sampler gives indices, the data set gives a sample for each, and `collate_fn` joins the samples
into a batch. Every shuffle draws from the generator that `manual_seed` seeds, so that
`get_rng_state` and `set_rng_state` resume a run exactly.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any, Generic

import numpy as np

from npseq.errors import InputError
from npseq.functions.creation import from_numpy, tensor
from npseq.functions.generator import Generator, stream_of
from npseq.functions.shapes import stack
from npseq.tensors import Tensor
from npseq.utils.samplers import (
    BatchSampler,
    RandomSampler,
    Sample,
    Sampler,
    SequentialSampler,
    SubsetRandomSampler,
    WeightedRandomSampler,
    shuffled,
)

__all__ = [
    "BatchSampler", "DataLoader", "Dataset", "IterableDataset", "RandomSampler", "Sampler",
    "SequentialSampler", "Subset", "SubsetRandomSampler", "TensorDataset", "WeightedRandomSampler",
    "default_collate", "default_convert", "get_worker_info", "random_split",
]  # fmt: skip


class Dataset(Generic[Sample]):
    """Samples by index. A subclass defines `__getitem__` and `__len__`."""

    def __getitem__(self, index: Any) -> Sample:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__(self, index)")


class IterableDataset(Dataset[Sample]):
    """Samples one after another, as from a file. A subclass defines `__iter__`."""

    def __iter__(self) -> Iterator[Sample]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__(self)")


def get_worker_info() -> None:
    """None, which tells an `IterableDataset` that it is read by the calling process alone."""


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Sample i is the tuple of row i of each tensor."""

    def __init__(self, *tensors: Tensor) -> None:
        for column in tensors:
            if not isinstance(column, Tensor):
                raise TypeError(
                    f"TensorDataset: expected tensors but got {type(column).__name__}; "
                    "convert it with npseq.tensor(...)"
                )
        shapes = [tuple(column.shape) for column in tensors]
        if () in shapes or len({shape[0] for shape in shapes}) > 1:
            raise InputError(
                f"TensorDataset: every tensor needs one row per sample, but the shapes are {shapes}"
            )
        self.tensors = tensors

    def __getitem__(self, index: int | slice | list[int] | Tensor) -> tuple[Tensor, ...]:
        return tuple(column[index] for column in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])


class Subset(Dataset[Sample]):
    """Sample i is `dataset[indices[i]]`."""

    def __init__(self, dataset: Dataset[Sample], indices: Sequence[int]) -> None:
        self.dataset = dataset
        self.indices = indices

    def __getitem__(self, index: Any) -> Sample:
        if isinstance(index, list):
            return self.dataset[[self.indices[i] for i in index]]
        return self.dataset[self.indices[index]]

    def __len__(self) -> int:
        return len(self.indices)


def random_split(
    dataset: Any, lengths: Sequence[float], generator: Generator | None = None
) -> list[Subset]:
    """Deal the samples at random into parts. `lengths` are counts, or fractions that sum to 1."""
    total = len(dataset)
    counts = list(lengths)
    if math.isclose(sum(lengths), 1) and all(0 <= share <= 1 for share in lengths):
        counts = [math.floor(total * share) for share in lengths]
        for i in range(total - int(sum(counts))):  # what rounding left over goes round the parts
            counts[i % len(counts)] += 1
    if sum(counts) != total or any(count < 0 or count % 1 for count in counts):
        raise InputError(
            f"random_split: lengths are {list(lengths)}, but they must be counts that sum to the "
            f"{total} samples of the data set, or fractions that sum to 1"
        )
    order = shuffled(total, stream_of(generator))
    ends = [int(end) for end in accumulate(counts)]
    return [Subset(dataset, order[start:end]) for start, end in zip([0, *ends], ends)]


def default_collate(batch: Sequence[Any]) -> Any:
    """Join samples along a new first axis, field by field if they are tuples, lists or dicts."""
    first = batch[0]
    if isinstance(first, (str, bytes)):
        return batch
    if isinstance(first, (Tensor, np.ndarray)):
        _check_alike("shape", [tuple(sample.shape) for sample in batch])
        return stack([default_convert(sample) for sample in batch])
    if isinstance(first, (np.generic, int, float)):
        return tensor(batch, dtype=float if isinstance(first, float) else None)
    if isinstance(first, Mapping):
        return {key: default_collate([sample[key] for sample in batch]) for key in first}
    if isinstance(first, Sequence):
        _check_alike("length", [len(sample) for sample in batch])
        return _rebuild(first, [default_collate(field) for field in zip(*batch)])
    raise TypeError(
        f"DataLoader: cannot batch samples of type {type(first).__name__}; return tensors, arrays, "
        "numbers, strings, or tuples, lists and dicts of them, or pass a collate_fn"
    )


def default_convert(data: object) -> Any:
    """One sample with its NumPy arrays turned into tensors, for `batch_size=None`."""
    if isinstance(data, (np.ndarray, np.generic)) and data.dtype.kind in "biuf":
        return from_numpy(np.asarray(data))
    if isinstance(data, Mapping):
        return {key: default_convert(value) for key, value in data.items()}
    if isinstance(data, (tuple, list)):
        return _rebuild(data, [default_convert(field) for field in data])
    return data


class DataLoader(Generic[Sample]):
    """The batches of a data set, one pass for each `for` loop.

    Args:
        batch_size: samples in a batch; None hands them over one by one.
        shuffle: read in a new random order on every pass.
        sampler: the indices to read, in place of `shuffle`.
        batch_sampler: a list of indices for each batch, in place of all three and `drop_last`.
        collate_fn: makes a batch from a list of samples.
        drop_last: leave out a short last batch.

    Batches are made in the calling process. The arguments that tune worker processes and GPU
    transfers are accepted and have nothing to do.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable | None = None,
        batch_sampler: Iterable[Sequence] | None = None,
        num_workers: int = 0,
        collate_fn: Callable | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: object = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        if isinstance(dataset, IterableDataset):
            if shuffle or sampler is not None or batch_sampler is not None:
                raise InputError(
                    "DataLoader: an IterableDataset sets its own order; leave out shuffle, sampler "
                    "and batch_sampler, and shuffle inside its __iter__"
                )
            sampler = dataset  # it gives samples where a sampler gives indices
        if sampler is not None and shuffle:
            raise InputError("DataLoader: sampler and shuffle both set the order; give only one")
        if batch_sampler is not None:
            if batch_size != 1 or shuffle or sampler is not None or drop_last:
                raise InputError(
                    "DataLoader: batch_sampler makes the batches by itself; leave out batch_size, "
                    "shuffle, sampler and drop_last"
                )
            batch_size = None
        elif batch_size is None and drop_last:
            raise InputError("DataLoader: drop_last needs a batch_size, but batch_size is None")
        if sampler is None:
            sampler = (
                RandomSampler(dataset, generator=generator)
                if shuffle
                else SequentialSampler(dataset)
            )
        if batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        if collate_fn is None:
            collate_fn = default_convert if batch_sampler is None else default_collate
        self.dataset = dataset
        self.batch_size = batch_size
        self.sampler: Any = sampler
        self.batch_sampler: Any = batch_sampler
        self.collate_fn: Callable = collate_fn
        self.drop_last = drop_last
        self.generator = generator
        self.num_workers = num_workers
        self.pin_memory = pin_memory

    def __iter__(self) -> Iterator[Any]:
        dataset, collate = self.dataset, self.collate_fn
        # PyTorch draws a seed for its workers here, so every later draw depends on this one.
        stream_of(self.generator).words(2)
        if isinstance(dataset, IterableDataset):
            return map(collate, dataset if self.batch_sampler is None else self.batch_sampler)
        if self.batch_sampler is None:
            return (collate(dataset[i]) for i in self.sampler)
        if collate is default_collate and (take := _row_taker(dataset)):
            return map(take, self.batch_sampler)
        return (collate([dataset[i] for i in batch]) for batch in self.batch_sampler)

    def __len__(self) -> int:
        return len(self.sampler if self.batch_sampler is None else self.batch_sampler)


def _row_taker(dataset: Any) -> Callable[[Sequence[int]], list[Tensor]] | None:
    """A function that copies a whole batch at once, if the samples are plain rows of tensors."""
    getitem = getattr(type(dataset), "__getitem__", None)
    if getitem is Subset.__getitem__ and (take := _row_taker(dataset.dataset)):
        return lambda batch: take([dataset.indices[i] for i in batch])
    if getitem is not TensorDataset.__getitem__ or any(t.requires_grad for t in dataset.tensors):
        return None
    return lambda batch: [from_numpy(_rows(t._array, batch)) for t in dataset.tensors]


def _rows(array: np.ndarray, batch: Sequence[int]) -> np.ndarray:
    if array.flags.c_contiguous:  # `take` is the quicker, but copies all of any other array first
        return array.take(batch, 0)
    return np.ascontiguousarray(array[np.asarray(batch)])


def _rebuild(sample: object, fields: list[object]) -> object:
    """A named tuple stays one; other sequences become lists."""
    return type(sample)(*fields) if hasattr(sample, "_fields") else fields


def _check_alike(what: str, found: Sequence[object]) -> None:
    for other in found:
        if other != found[0]:
            raise InputError(
                f"DataLoader: the samples of a batch need one {what}, but got {found[0]} and "
                f"{other}; pad them in a collate_fn, with nn.utils.rnn.pad_sequence"
            )

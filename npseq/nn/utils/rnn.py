"""Batches of sequences of different lengths: padded, or packed with no padding at all."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from npseq.autograd.graph import wrap
from npseq.autograd.record import apply
from npseq.devices import Device
from npseq.dtypes import DType
from npseq.errors import InputError
from npseq.functions.arguments import array_of
from npseq.functions.creation import to_array
from npseq.functions.shapes import cat
from npseq.ops import indexing
from npseq.ops.operation import Array
from npseq.ops.recurrent.timeline import Timeline
from npseq.tensors import Tensor


class PackedSequence(NamedTuple):
    """Step 0 of every sequence, then step 1, and so on, with the longest sequence first.

    batch_sizes: how many sequences are still running at each step.
    sorted_indices, unsorted_indices: from the caller's order to that one, and back.
    """

    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None = None
    unsorted_indices: Tensor | None = None

    def to(self, *args: Device | DType | Tensor, **options: Any) -> PackedSequence:
        return self._replace(data=self.data.to(*args, **options))


def timeline_of(sequence: PackedSequence) -> Timeline:
    sizes, rows = sequence.batch_sizes.tolist(), len(sequence.data)
    if not sizes or sum(sizes) != rows or sizes != sorted(sizes, reverse=True):
        raise InputError(
            f"PackedSequence: batch_sizes must not rise, and must add up to the {rows} rows of the "
            "data. Make it with pack_padded_sequence"
        )
    return Timeline(sizes)


def _places(timeline: Timeline, order: Array | None, batch_first: bool) -> tuple[Array, Array]:
    """Where each packed row lies in the padded batch."""
    t, sequence = timeline.steps_and_sequences()
    sequence = sequence if order is None else order[sequence]
    return (sequence, t) if batch_first else (t, sequence)


def pack_padded_sequence(
    input: Tensor,
    lengths: Tensor | Sequence[int],
    batch_first: bool = False,
    enforce_sorted: bool = True,
) -> PackedSequence:
    """Drop the padding from (time, batch, ...), so that a recurrent layer never sees it."""
    name = "pack_padded_sequence"
    shape, given = array_of(name, input).shape, to_array(lengths)
    if len(shape) < 2 or given.shape != (shape[not batch_first],) or not given.size:
        raise InputError(
            f"{name}: expected one length for each sequence, got {given.shape} lengths for "
            f"an input of shape {shape} (batch_first={batch_first})"
        )
    steps, counts = shape[bool(batch_first)], given.astype(np.int64)
    if len(bad := given[(counts < 1) | (counts > steps) | (counts != given)]):
        raise InputError(
            f"{name}: a length must be a whole number from 1 to the input's {steps} steps, "
            f"got {bad[0]} (shape {shape}, batch_first={batch_first})"
        )
    if enforce_sorted and (counts[1:] > counts[:-1]).any():
        raise InputError(f"{name}: the lengths are not in falling order. Pass enforce_sorted=False")
    order = None if enforce_sorted else np.argsort(-counts, kind="stable")
    sizes = len(counts) - np.bincount(counts).cumsum()[:-1]
    data = apply(indexing.take, input, _places(Timeline(sizes.tolist()), order, batch_first))
    if order is None:
        return PackedSequence(data, wrap(sizes))
    return PackedSequence(data, wrap(sizes), wrap(order), wrap(np.argsort(order)))


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack a list of tensors (length, ...)."""
    padded = pad_sequence(sequences)
    return pack_padded_sequence(padded, [len(s) for s in sequences], False, enforce_sorted)


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Undo `pack_padded_sequence`: the padded batch in the caller's order, and the lengths."""
    if not isinstance(sequence, PackedSequence):
        raise TypeError(
            f"pad_packed_sequence: expected a PackedSequence, got {type(sequence).__name__}"
        )
    timeline, order = timeline_of(sequence), sequence.sorted_indices
    batch, steps = timeline.sizes[0], len(timeline.sizes)
    if total_length is not None and total_length < steps:
        raise InputError(f"pad_packed_sequence: total_length {total_length} is under {steps} steps")
    steps = steps if total_length is None else int(total_length)
    places = _places(timeline, None if order is None else order._array, batch_first)
    shape = (*((batch, steps) if batch_first else (steps, batch)), *sequence.data.shape[1:])
    padded = apply(indexing.place, sequence.data, places, shape, padding_value)
    return padded, wrap(np.bincount(places[not batch_first]))


def pad_sequence(
    sequences: Iterable[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """Stack tensors (length, ...) into (longest, batch, ...), filling the gaps."""
    if padding_side not in ("left", "right"):
        raise InputError(f"pad_sequence: padding_side is 'left' or 'right', got {padding_side!r}")
    sequences = list(sequences)
    shapes = [array_of("pad_sequence", s).shape for s in sequences]
    if not shapes or () in shapes or len({shape[1:] for shape in shapes if shape != (0,)}) > 1:
        raise InputError(
            "pad_sequence: expected one or more tensors (length, ...) that differ only in length, "
            f"got shapes {list(dict.fromkeys(shapes))[:8]}"
        )
    rows, lengths = cat(sequences), np.array([len(s) for s in sequences])
    rows = rows.type_as(sequences[0])  # an empty `tensor([])` is float, and must not convert ids
    which, t = np.nonzero(np.arange(longest := lengths.max()) < lengths[:, None])
    if padding_side == "left":
        t = t + longest - lengths[which]
    shape = (len(lengths), longest) if batch_first else (longest, len(lengths))
    places = (which, t) if batch_first else (t, which)
    return apply(indexing.place, rows, places, (*shape, *rows.shape[1:]), padding_value)

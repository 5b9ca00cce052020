"""The keys and values that a Transformer has already computed, for decoding step by step."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from npseq.autograd.grad_mode import is_grad_enabled
from npseq.autograd.graph import wrap
from npseq.errors import InputError
from npseq.functions.arguments import array_of, check_ids
from npseq.functions.shapes import cat
from npseq.nn.module import Module
from npseq.ops.operation import Array
from npseq.tensors import Tensor


class Growing(NamedTuple):
    """A tensor (..., positions, width), which may be the start of a longer array."""

    tensor: Tensor
    room: Array | None = None

    def extended(self, new: Tensor) -> Growing:
        old, room = self
        if is_grad_enabled() and (old.requires_grad or new.requires_grad):
            return Growing(cat([old, new], -2))
        *rows, start, width = old._array.shape
        end = start + new._array.shape[-2]
        if room is None or end > room.shape[-2]:
            # Doubling the room makes n appends cost O(n) in all.
            room = np.empty((*rows, 2 * end, width), new._array.dtype)
            room[..., :start, :] = old._array
        room[..., start:end, :] = new._array
        return Growing(wrap(room[..., :end, :]), room)


class Entry(NamedTuple):
    """What one attention layer has seen: (batch, heads, positions, d) twice, and a count."""

    keys: Growing
    values: Growing
    queries: int


class KeyValueCache:
    """Lets a Transformer decode a token at a time without reading the earlier tokens again.

    Under a causal mask the keys and values of a position never change, so they are kept. Pass one
    cache as `cache=` to every call of a `MultiheadAttention`, a layer or a stack, and give only
    the new positions. Each call adds to the cache in place. Use a new cache for a new batch.
    """

    def __init__(self) -> None:
        self.entries: dict[Module, Entry] = {}

    @property
    def length(self) -> int:
        """The number of positions so far."""
        return max([entry.queries for entry in self.entries.values()], default=0)

    def select(self, rows: Tensor) -> KeyValueCache:
        """A separate cache of these rows of the batch, which may repeat, as beam search needs."""
        ids, chosen = array_of("KeyValueCache", rows), KeyValueCache()
        for layer, (keys, values, queries) in self.entries.items():
            if ids.ndim != 1 or keys.tensor.ndim != 4:
                raise InputError(
                    "KeyValueCache: select needs a batched cache and rows of one axis, got keys "
                    f"of shape {keys.tensor._array.shape} and rows of shape {ids.shape}"
                )
            check_ids("KeyValueCache", "row", ids, len(keys.tensor))
            pair = Growing(keys.tensor[rows]), Growing(values.tensor[rows])
            chosen.entries[layer] = Entry(*pair, queries)
        return chosen


@contextmanager
def unchanged_on_error(cache: KeyValueCache | None) -> Iterator[None]:
    """A call that is refused part of the way must not leave some layers a position ahead."""
    before = {} if cache is None else dict(cache.entries)
    try:
        yield
    except BaseException:
        if cache is not None:
            cache.entries = before
        raise

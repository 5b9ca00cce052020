"""The keys and values that a Transformer has already computed, for decoding step by step."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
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


@dataclass
class _Room:
    """An array whose first `filled` positions are in use, and are never written again."""

    array: Array
    filled: int


class Growing(NamedTuple):
    """A tensor (..., positions, width), which may be the start of a longer array."""

    tensor: Tensor
    room: _Room | None = None

    def extended(self, new: Tensor) -> Growing:
        old, room = self
        if is_grad_enabled() and (old.requires_grad or new.requires_grad):
            return Growing(cat([old, new], -2))
        *rows, start, width = old._array.shape
        end = start + new._array.shape[-2]
        # Move if the room is full, or if a copy of the cache has already gone on from here.
        # Doubling it makes n appends cost O(n) in all.
        if room is None or end > room.array.shape[-2] or room.filled != start:
            room = _Room(np.empty((*rows, 2 * end, width), new._array.dtype), start)
            room.array[..., :start, :] = old._array
        room.array[..., start:end, :], room.filled = new._array, end
        return Growing(wrap(room.array[..., :end, :]), room)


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

    `copy.copy(cache)` goes on from the same positions by itself, and copies no keys until it must.
    """

    def __init__(self) -> None:
        # By layer, and by which of its uses in a step. The dict is replaced, and never changed.
        self.entries: dict[tuple[Module, int], Entry] = {}
        self._pending: dict[tuple[Module, int], Entry] | None = None
        self._is_copy = False

    @property
    def length(self) -> int:
        """The number of positions so far."""
        return max([entry.queries for entry in self.entries.values()], default=0)

    @contextmanager
    def one_step(self) -> Iterator[None]:
        """The calls in this block read the same new positions, so a layer that is called twice
        keeps two histories. The cache changes at the end, unless a call was refused."""
        if self._pending is not None:  # inside a stack's block, say
            yield
            return
        self._pending = {}
        try:
            yield
            self.entries = self.entries | self._pending
        finally:
            self._pending = None

    def _key(self, layer: Module) -> tuple[Module, int]:
        return next((layer, n) for n in count() if (layer, n) not in (self._pending or ()))

    def _recall(self, layer: Module) -> Entry | None:
        past = self.entries.get(self._key(layer))
        if past is None and self._is_copy:
            raise InputError("KeyValueCache: this is a copy of a cache that other layers filled")
        return past

    def _keep(self, layer: Module, entry: Entry) -> None:
        if self._pending is None:
            self.entries = self.entries | {(layer, 0): entry}
        else:
            self._pending[self._key(layer)] = entry

    def select(self, rows: Tensor) -> KeyValueCache:
        """A separate cache of these rows of the batch, which may repeat, as beam search needs."""
        ids, chosen = array_of("KeyValueCache", rows), KeyValueCache()
        for key, (keys, values, queries) in self.entries.items():
            if ids.ndim != 1 or keys.tensor.ndim != 4:
                raise InputError(
                    "KeyValueCache: select needs a batched cache and rows of one axis, got keys "
                    f"of shape {keys.tensor._array.shape} and rows of shape {ids.shape}"
                )
            check_ids("KeyValueCache", "row", ids, len(keys.tensor))
            pair = Growing(keys.tensor[rows]), Growing(values.tensor[rows])
            chosen.entries[key] = Entry(*pair, queries)
        return chosen

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _pending=None, _is_copy=bool(state["entries"]))

    def __deepcopy__(self, memo: dict[int, Module]) -> KeyValueCache:
        """It serves the same layers, or their copies if those were made along with it."""
        twin = copy.copy(self)
        twin.entries = {(memo.get(id(m), m), n): entry for (m, n), entry in self.entries.items()}
        return twin

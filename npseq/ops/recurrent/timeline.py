"""Where each time step lies among the rows of a batch of sequences."""

from functools import cached_property, lru_cache
from itertools import accumulate, groupby

import numpy as np

from npseq.ops.operation import Array

STRETCH = 16  # steps, at most, between sweeps for vanished gradients


class Timeline:
    """Rows in packed order: step 0 of every sequence, then step 1, and so on.

    `sizes[t]` sequences are still running at step t, and they are the first ones. There are no
    rows for padding; a rectangular batch is the case where all the sizes are equal.
    """

    def __init__(self, sizes: list[int]) -> None:
        self.sizes = sizes
        self.starts = list(accumulate(sizes, initial=0))
        # For each run of steps of one size: its first step, its rows, its length and that size.
        self.stretches: list[tuple[int, slice, int, int]] = []
        for (n, _), steps in groupby(range(len(sizes)), lambda t: (sizes[t], t // STRETCH)):
            t, *later = steps
            count = 1 + len(later)
            self.stretches.append((t, slice(self.starts[t], self.starts[t + count]), count, n))

    def steps_and_sequences(self) -> tuple[Array, Array]:
        """For each row, its time step and its sequence."""
        t = np.repeat(np.arange(len(self.sizes)), self.sizes)
        return t, np.arange(len(t)) - np.array(self.starts)[t]

    @cached_property
    def mirror(self) -> Array:
        """The order of rows that reverses each sequence within its own length.

        The reverse direction is then a forward scan with the same sizes, which starts at each
        sequence's true end. Mirroring twice restores the order.
        """
        t, sequence = self.steps_and_sequences()
        lengths = np.bincount(sequence)
        return np.array(self.starts)[lengths[sequence] - 1 - t] + sequence

    def readings(self, x: Array, directions: int) -> list[Array]:
        """The rows of x, in the order that each direction reads them."""
        return [x] if directions == 1 else [x, x.take(self.mirror, 0)]

    def aligned(self, states: Array) -> Array:
        """In (rows, directions, hidden), turn the reverse direction to time's order, or back."""
        if states.shape[1] > 1:
            return np.stack([states[:, 0], states[self.mirror, 1]], 1)
        return states


@lru_cache(64)
def rectangle(steps: int, batch: int) -> Timeline:
    """The timeline of a batch whose sequences all have one length."""
    return Timeline([batch] * steps)

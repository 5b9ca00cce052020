"""Where each time step lies among the rows of a batch of sequences."""

from functools import cached_property
from itertools import accumulate

import numpy as np

from npseq.ops.operation import Array


class Timeline:
    """Rows in packed order: step 0 of every sequence, then step 1, and so on.

    `sizes[t]` sequences are still running at step t, and they are the first ones. There are no
    rows for padding; a rectangular batch is the case where all the sizes are equal.
    """

    def __init__(self, sizes: list[int]) -> None:
        self.sizes = sizes
        self.starts = list(accumulate(sizes, initial=0))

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

    def oriented(self, rows: Array, direction: int) -> Array:
        """The rows in the order that a direction reads them, or back from that order."""
        return rows.take(self.mirror, 0) if direction else rows

"""Group examples of like length into batches, and pad them."""

from collections.abc import Sequence

import numpy as np

from npseq import Tensor, from_numpy
from npseq.text import PAD


def bucket(
    lengths: Sequence[int] | np.ndarray,
    max_examples: int,
    max_tokens: float,
    rng: np.random.Generator | None = None,
) -> list[list[int]]:
    """Batches of indices into `lengths`, each index once.

    Sorting by length keeps the padding small. A batch pads to `max_tokens` at most, so a long
    example gets few companions or none. `rng` blurs the sort and shuffles the batches, so that no
    two epochs are alike.
    """
    blur = 1.0 if rng is None else rng.uniform(1.0, 1.15, len(lengths))
    batches: list[list[int]] = []
    batch: list[int] = []
    longest = 0
    order = np.argsort(np.array(lengths) * blur, kind="stable")
    for i, length in zip(order.tolist(), np.array(lengths)[order].tolist()):
        longest = max(longest, length)
        if not batch or len(batch) == max_examples or (len(batch) + 1) * longest > max_tokens:
            batch, longest = [], length
            batches.append(batch)
        batch.append(i)
    if rng is not None:
        rng.shuffle(batches)
    return batches


def pad(sequences: Sequence[Sequence[int] | np.ndarray]) -> Tensor:
    """Ids of shape (batch, longest), filled out with PAD on the right."""
    ids = np.full((len(sequences), max(map(len, sequences))), PAD, np.int64)
    for row, sequence in zip(ids, sequences):
        row[: len(sequence)] = sequence
    return from_numpy(ids)

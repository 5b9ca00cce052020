"""Choose a sentence's tags together, so that a name does not change its kind halfway through."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from npseq.ops.operation import Array


def transition_scores(sentences: Iterable[Sequence[int]], size: int) -> Array:
    """A[i, j] = log P(j follows i) − log P(j),  from counts of tag ids that start at one.

    P(j) is taken out because the tagger's own scores already hold it.
    """
    counts = np.ones((size, size), np.float32)
    for tags in sentences:
        for i, j in pairwise(tags):
            counts[i, j] += 1
    return np.log(counts / counts.sum(1, keepdims=True)) - np.log(counts.sum(0) / counts.sum())


def viterbi(scores: Array, A: Array) -> list[int]:
    """The tags y with the highest  Σₜ scores[t, yₜ] + A[yₜ₋₁, yₜ],  for scores (time, tags).

    The best path that ends in tag j at time t has the total
    δₜ[j] = maxᵢ (δₜ₋₁[i] + A[i, j]) + scores[t, j].
    """
    delta, came_from = scores[0], []
    for row in scores[1:]:
        totals = delta[:, None] + A
        came_from.append(totals.argmax(0))
        delta = totals.max(0) + row
    path = [int(delta.argmax())]
    for previous in reversed(came_from):
        path.append(int(previous[path[-1]]))
    return path[::-1]

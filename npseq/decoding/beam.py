"""Beam search."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from npseq.decoding.interface import (
    End,
    Generator,
    Hypothesis,
    allowed_log_probabilities,
    attention_of,
    end_token,
    evaluating,
    length_limits,
    select,
)
from npseq.errors import InputError
from npseq.functions.creation import from_numpy, tensor
from npseq.ops.operation import Array


class _Beam(NamedTuple):
    """A prefix. `row` is the row of the model's batch that it grew from."""

    log_p: float
    row: int
    tokens: tuple[int, ...]
    weights: tuple[Array, ...]


class _Search:
    """The search for one sample: the prefixes that are still growing, and the best that ended."""

    def __init__(self, width: int, n_best: int, penalty: float, limit: int, eos: int | None):
        self.width, self.n_best, self.penalty = width, n_best, penalty
        self.limit, self.eos = limit, eos
        self.beams = [_Beam(0.0, 0, (), ())]  # one, since copies would all pick the same token
        self.ended: list[Hypothesis] = []

    def advance(self, first_row: int, log_p: Array, tokens: Array, weights: Array | None) -> None:
        """Extend each beam by each of its likeliest tokens, and keep the best `width` of all."""
        rows = slice(first_row, first_row + len(self.beams))
        totals = np.array([beam.log_p for beam in self.beams])[:, None] + log_p[rows]
        parents, self.beams = self.beams, []
        for rank, place in enumerate(np.argsort(-totals, None, kind="stable").tolist()):
            i, j = divmod(place, totals.shape[1])
            if len(self.beams) == self.width or totals[i, j] == -np.inf:
                break
            row, parent = first_row + i, parents[i]
            seen = parent.weights if weights is None else (*parent.weights, weights[row])
            beam = _Beam(totals.item(i, j), row, (*parent.tokens, tokens.item(row, j)), seen)
            if beam.tokens[-1] != self.eos and len(beam.tokens) < self.limit:
                self.beams.append(beam)
            elif rank < self.width:  # it has ended: it grows no more, and frees its place
                self._end(beam)
        if len(self.ended) == self.n_best and self.beams and self._hope() <= self.ended[-1].score:
            self.beams = []

    def _end(self, beam: _Beam) -> None:
        score = beam.log_p / len(beam.tokens) ** self.penalty
        weights = np.array(beam.weights) if beam.weights else None
        self.ended.append(Hypothesis(list(beam.tokens), beam.log_p, score, weights))
        self.ended.sort(key=lambda hypothesis: -hypothesis.score)
        del self.ended[self.n_best :]

    def _hope(self) -> float:
        """The best score that a growing prefix could still reach, as log p can only fall."""
        best = self.beams[0]
        return max(best.log_p / n**self.penalty for n in (len(best.tokens) + 1, self.limit))


def beam_search(
    model: Generator,
    given: object,
    *,
    width: int = 4,
    n_best: int = 1,
    length_penalty: float = 0.0,
    max_length: int | Sequence[int] = 100,
    eos: End = "own",
    banned: Sequence[int] = (),
    attention: bool = False,
) -> list[list[Hypothesis]]:
    """For each row of `given`, the `n_best` best sequences found by keeping `width` prefixes.

    They are ranked by  log p / length ** length_penalty.  Each token lowers log p, so a penalty of
    0 favours short sequences; 1 ranks by the mean over the tokens.
    """
    if not 1 <= n_best <= width or width % 1 or n_best % 1:
        raise InputError(
            f"beam_search: needs whole numbers with 1 ≤ n_best ≤ width, got {n_best} and {width}"
        )
    if not abs(length_penalty) <= 10:
        raise InputError(f"beam_search: length_penalty must be within ±10, got {length_penalty}")
    with evaluating(model):
        step = model.start(given)
        limits = length_limits(max_length, len(step.logits)).tolist()
        eos = end_token(model, eos)
        searches = [_Search(width, n_best, length_penalty, limit, eos) for limit in limits]
        while True:
            log_p = from_numpy(allowed_log_probabilities(model, step, banned))
            # No prefix can place more than `width` growing children, and one that ends.
            best, tokens = log_p.topk(min(width + 1, log_p.shape[1]))
            weights, row = attention_of(step) if attention else None, 0
            for search in searches:
                if rows := len(search.beams):
                    search.advance(row, best.numpy(), tokens.numpy(), weights)
                    row += rows
            beams = [beam for search in searches for beam in search.beams]
            if not beams:
                break
            state = select(step.state, tensor([beam.row for beam in beams]))  # it follows its beam
            step = model.step(tensor([beam.tokens[-1] for beam in beams]), state)
    if not all(search.ended for search in searches):
        raise InputError("every token that the model could write next is banned")
    return [search.ended for search in searches]

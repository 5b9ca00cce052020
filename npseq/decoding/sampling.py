"""Decoders that commit to one token at each step: the likeliest, or a random one."""

from collections.abc import Callable, Sequence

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
from npseq.functions.creation import from_numpy
from npseq.functions.random import multinomial
from npseq.ops.operation import Array
from npseq.tensors import Tensor

OnToken = Callable[[int, int], object]


def greedy(
    model: Generator,
    given: object,
    *,
    max_length: int | Sequence[int] = 100,
    eos: End = "own",
    banned: Sequence[int] = (),
    attention: bool = False,
    on_token: OnToken | None = None,
) -> list[Hypothesis]:
    """For each row of `given`, take the likeliest token until `eos` or `max_length`.

    `on_token(row, token)` hears of each token as soon as it is chosen, to show it, say.
    """

    def likeliest(log_p: Array) -> Array:
        return log_p.argmax(1)

    return _decode(model, given, likeliest, max_length, eos, banned, attention, on_token)


def sample(
    model: Generator,
    given: object,
    *,
    max_length: int | Sequence[int] = 100,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
    eos: End = "own",
    banned: Sequence[int] = (),
    attention: bool = False,
    on_token: OnToken | None = None,
) -> list[Hypothesis]:
    """For each row of `given`, draw from `next_token_probabilities` until `eos` or `max_length`.

    `banned=[UNK]` rejects UNK: drawing again until another token comes gives the same distribution.
    `on_token(row, token)` hears of each token as soon as it is drawn.
    """

    def draw(log_p: Array) -> Array:
        p = next_token_probabilities(from_numpy(log_p), temperature, top_k, top_p)
        return multinomial(p, 1).numpy()[:, 0]

    return _decode(model, given, draw, max_length, eos, banned, attention, on_token)


def next_token_probabilities(
    logits: Tensor, temperature: float = 1.0, top_k: int | None = None, top_p: float | None = None
) -> Tensor:
    """softmax(logits / temperature), cut down to the likeliest tokens and scaled to sum to 1.

    top_k keeps k tokens. top_p then keeps the fewest whose probabilities reach p, so the token that
    crosses p stays, and the first always does. A temperature of 0 keeps only the first.
    """
    if not 0 <= temperature < np.inf:
        raise InputError(f"temperature must be 0 or more, got {temperature}")
    if top_k is not None and (top_k < 1 or top_k % 1):
        raise InputError(f"top_k must be at least 1 and whole, got {top_k}")
    if top_p is not None and not 0 < top_p <= 1:
        raise InputError(f"top_p must be above 0 and at most 1, got {top_p}")
    if temperature == 0:
        temperature, top_k = 1, 1
    scores = logits.double()
    if temperature != 1:  # with the best at 0, a tiny temperature cannot overflow
        scores = (scores - scores.max(-1, keepdim=True).values) / temperature
    if top_k is None and top_p is None:
        return scores.softmax(-1)
    best, tokens = scores.topk(min(top_k or scores.shape[-1], scores.shape[-1]))
    p = best.softmax(-1)
    if top_p is not None and top_p < 1:
        p = best.masked_fill(p.cumsum(-1) - p >= top_p, -np.inf).softmax(-1)
    return scores.new_zeros(scores.shape).scatter_(-1, tokens, p)


def _decode(
    model: Generator,
    given: object,
    choose: Callable[[Array], Array],
    max_length: int | Sequence[int],
    eos: End,
    banned: Sequence[int],
    attention: bool,
    on_token: OnToken | None,
) -> list[Hypothesis]:
    with evaluating(model):
        step = model.start(given)
        batch = len(step.logits)
        limits, eos = length_limits(max_length, batch), end_token(model, eos)
        running, totals = np.arange(batch), np.zeros(batch)
        written: list[list[int]] = [[] for _ in running]
        weights: list[list[Array]] = [[] for _ in running]
        while len(running):
            log_p = allowed_log_probabilities(model, step, banned)
            if np.isneginf(log_p.max(1)).any():
                raise InputError("every token that the model could write next is banned")
            tokens = choose(log_p)
            totals[running] += log_p[np.arange(len(tokens)), tokens]
            for i, token in zip(running.tolist(), tokens.tolist()):
                written[i].append(token)
                if on_token is not None:
                    on_token(i, token)
            for i, row in zip(running.tolist(), attention_of(step) if attention else ()):
                weights[i].append(row)
            going = np.flatnonzero((tokens != eos) & (len(written[running[0]]) < limits[running]))
            if len(going):  # a finished sequence leaves the batch
                same = len(going) == len(running)
                state = step.state if same else select(step.state, from_numpy(going))
                step = model.step(from_numpy(tokens[going]), state)
            running = running[going]
    return [
        Hypothesis(ids, total, total, np.array(rows) if attention else None)
        for ids, total, rows in zip(written, totals.tolist(), weights)
    ]

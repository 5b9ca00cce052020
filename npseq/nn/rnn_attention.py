"""Attention of a recurrent decoder over its encoder's states: soft, local and hard."""

from typing import NamedTuple

import numpy as np

from npseq.errors import InputError
from npseq.functions.creation import arange, from_numpy, zeros
from npseq.functions.random import multinomial
from npseq.functions.watching import watcher
from npseq.nn.functional import one_hot
from npseq.nn.linear import Linear
from npseq.nn.module import Module
from npseq.tensors import Tensor

Weighed = tuple[Tensor, Tensor | None]  # the weights, and the log-probability of any draw


class Attended(NamedTuple):
    """context: (batch, steps, memory_size), the memory averaged by the weights.
    weights: (batch, steps, source).
    log_probability: (batch, steps), of the positions that hard attention sampled; else None.
    """

    context: Tensor
    weights: Tensor
    log_probability: Tensor | None = None


class SoftAttention(Module):
    """context = Σⱼ αⱼ aⱼ,  where  α = softmax(e)  and eⱼ scores the query s against memory aⱼ:

    "additive" (or "concat")   e = vᵀ tanh(W [s, a]),  with W in two halves, `query` and `key`
    "dot"                      e = sᵀ a
    "general"                  e = sᵀ W a
    """

    def __init__(
        self,
        query_size: int,
        memory_size: int,
        score: str = "additive",
        hidden_size: int | None = None,
    ) -> None:
        super().__init__()
        name = type(self).__name__
        self.query_size, self.memory_size = query_size, memory_size
        self.score = "additive" if score == "concat" else score
        if self.score == "additive":
            hidden_size = hidden_size or query_size
            self.query = Linear(query_size, hidden_size, bias=False)
            self.key = Linear(memory_size, hidden_size)
            self.v = Linear(hidden_size, 1, bias=False)
        elif score == "general":
            self.key = Linear(memory_size, query_size, bias=False)
        elif score != "dot":
            raise InputError(f"{name}: score is 'additive', 'dot' or 'general', got {score!r}")
        elif query_size != memory_size:
            raise InputError(
                f"{name}: the dot score needs one size, got query_size={query_size} and "
                f"memory_size={memory_size}. Use score='general'"
            )

    def keys(self, memory: Tensor) -> Tensor:
        """The memory's share of the scores, which is the same at every step."""
        return memory if self.score == "dot" else self.key(memory)

    def forward(
        self,
        query: Tensor,
        memory: Tensor,
        lengths: Tensor | None = None,
        *,
        keys: Tensor | None = None,
        start: int = 0,
    ) -> Attended:
        """query (batch, steps, query_size); memory (batch, source, memory_size), of which the
        first `lengths` positions are real. `start` is the number of the query's first step."""
        lengths = self._checked_lengths(query, memory, lengths)
        keys = self.keys(memory) if keys is None else keys
        if watch := watcher.get():  # only in a `study.trace`
            query, keys, memory = watch.begin(query, keys, memory)
        if self.score == "additive":
            e = self.v((self.query(query).unsqueeze(2) + keys.unsqueeze(1)).tanh()).squeeze(3)
        else:
            e = query @ keys.transpose(1, 2)
        padding = np.arange(memory.shape[1]) >= lengths.numpy()[:, None, None]
        e = e.masked_fill(from_numpy(padding), -np.inf)
        weights, log_p = self._weigh(watch.see("scores", e) if watch else e, query, lengths, start)
        weights = watch.see("weights", weights) if watch else weights
        return Attended(weights @ memory, weights, log_p)

    def _weigh(self, e: Tensor, s: Tensor, lengths: Tensor, start: int) -> Weighed:
        return e.softmax(2), None

    def _checked_lengths(self, query: Tensor, memory: Tensor, lengths: Tensor | None) -> Tensor:
        name, Q, M = type(self).__name__, tuple(query.shape), tuple(memory.shape)
        if len(M) != 3 or (Q[:1] + Q[2:], M[2]) != ((M[0], self.query_size), self.memory_size):
            raise InputError(
                f"{name}: expected a query (batch, steps, {self.query_size}) and a memory "
                f"(batch, source, {self.memory_size}), got shapes {Q} and {M}"
            )
        counts = np.full(M[0], M[1]) if lengths is None else np.asarray(lengths)
        if counts.shape != M[:1] or not ((counts >= 1) & (counts <= M[1])).all():
            raise InputError(
                f"{name}: each of the {M[0]} sources needs a length from 1 to {M[1]}, "
                f"got {counts.tolist()}. There is nothing to attend to in an empty source"
            )
        return from_numpy(counts)


class LocalAttention(SoftAttention):
    """Soft attention within `window` = D positions of a centre p, which favours the centre:

        αⱼ = softmax(e over |j − p| ≤ D)ⱼ · exp(−(j − p)² / 2σ²),   σ = D / 2

    "monotonic": p is the step's own number. "predicted": p = (length − 1) · σ(vᵀ tanh(W s)), which
    learns through the Gaussian. As in Luong et al. (2015), the weights sum to less than 1.
    """

    def __init__(
        self,
        query_size: int,
        memory_size: int,
        score: str = "additive",
        hidden_size: int | None = None,
        window: int = 5,
        position: str = "predicted",
    ) -> None:
        super().__init__(query_size, memory_size, score, hidden_size)
        if position not in ("monotonic", "predicted") or window < 1:
            raise InputError(
                "LocalAttention: position is 'monotonic' or 'predicted', and window at least 1; "
                f"got {position!r} and {window}"
            )
        self.window, self.position = window, position
        if position == "predicted":
            self.W_p = Linear(query_size, query_size, bias=False)
            self.v_p = Linear(query_size, 1, bias=False)

    def _weigh(self, e: Tensor, s: Tensor, lengths: Tensor, start: int) -> Weighed:
        last = (lengths - 1).to(e.dtype).view(-1, 1, 1)
        if self.position == "predicted":
            p = last * self.v_p(self.W_p(s).tanh()).sigmoid()
        else:
            p = arange(start, start + e.shape[1], dtype=e.dtype).view(1, -1, 1).minimum(last)
        distance = arange(e.shape[2], dtype=e.dtype) - p
        alpha = e.masked_fill(distance.abs() > self.window, -np.inf).softmax(2)
        return alpha * (distance * distance * (-2 / self.window**2)).exp(), None


class HardAttention(SoftAttention):
    """Reads one position j: drawn from α = softmax(e) in training, and the likeliest otherwise.

    A draw has no derivative. But the expected cost has one, the score-function estimator:

        ∇ E[cost] = E[∇cost + (cost − b) · ∇log αⱼ]

    E[∇log αⱼ] = 0, so a baseline b that does not depend on the draw adds no bias, and one that is
    near the cost takes most of the noise away. Add `estimator(...)` to the loss for the last term.
    """

    baseline: Tensor

    def __init__(
        self,
        query_size: int,
        memory_size: int,
        score: str = "additive",
        hidden_size: int | None = None,
        momentum: float = 0.9,
    ) -> None:
        super().__init__(query_size, memory_size, score, hidden_size)
        self.momentum = momentum
        self.register_buffer("baseline", zeros(()))

    def choose(self, alpha: Tensor) -> Tensor:
        """One position for each row of (rows, source)."""
        return multinomial(alpha, 1).squeeze(1) if self.training else alpha.argmax(1)

    def _weigh(self, e: Tensor, s: Tensor, lengths: Tensor, start: int) -> Weighed:
        log_alpha = e.log_softmax(2)
        j = self.choose(log_alpha.detach().exp().flatten(0, 1)).view(e.shape[:2])
        log_p = log_alpha.gather(2, j.unsqueeze(2)).squeeze(2) if self.training else None
        return one_hot(j, e.shape[2]).to(e.dtype), log_p

    def estimator(self, log_probability: Tensor, cost: Tensor, tokens: Tensor) -> Tensor:
        """A term that is 0, and whose gradient is Σ (cost − b) · ∇log αⱼ over the draws.

        `cost` is the loss that each draw could affect, summed over that many `tokens`. The baseline
        is a running mean of earlier batches' cost per token; this call moves it on.
        """
        advantage = cost.detach() - self.baseline * tokens
        self.baseline += (1 - self.momentum) * advantage.sum() / tokens.sum().clamp(min=1)
        return (advantage * (log_probability - log_probability.detach())).sum()

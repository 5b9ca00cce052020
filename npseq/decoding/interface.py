"""The step interface: all that a decoder needs to know about a model."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from npseq import nn
from npseq.autograd import no_grad
from npseq.errors import InputError
from npseq.ops.operation import Array
from npseq.tensors import Tensor
from npseq.text import EOS

End = int | None | Literal["own"]  # the id that ends a sequence: this one, none, or the model's


class Step(NamedTuple):
    """What a model gives at each step, with one row for each sequence.

    logits: (batch, vocabulary), the scores of the next token.
    state: whatever the next step needs, in any form that `select` can take rows from.
    attention: a function that gives the weights over the source, (batch, source length).
    """

    logits: Tensor
    state: Any
    attention: Callable[[], Tensor] | None = None


class Generator(Protocol):
    """A model that writes one token at a time. Ids in its optional `never` are not chosen, and
    its optional `end` takes the place of EOS."""

    def start(self, given: Any, /) -> Step:
        """The first step, from a batch of sources, prompts or styles."""

    def step(self, tokens: Tensor, state: Any, /) -> Step:
        """The next step, after one token for each row."""


class Hypothesis(NamedTuple):
    """A decoded sequence.

    tokens: the new ids. The last is EOS, unless the length ran out first.
    log_probability: the model's own, before any ban, temperature or cut.
    score: what beam search ranks by: log_probability / len(tokens) ** length_penalty.
    attention: (len(tokens), source length), if it was asked for.
    """

    tokens: list[int]
    log_probability: float
    score: float
    attention: Array | None = None


def select(state: Any, rows: Tensor) -> Any:
    """These rows of a state: of tensors and arrays with the batch first, nested in tuples, lists
    and dicts, and of objects with a `select` method. Anything else is common to all rows."""
    if isinstance(state, Tensor | np.ndarray) and state.ndim:
        return state[rows] if isinstance(state, Tensor) else state[rows.numpy()]
    if isinstance(state, dict):
        return {key: select(part, rows) for key, part in state.items()}
    if isinstance(state, tuple | list):
        parts = [select(part, rows) for part in state]
        return getattr(state, "_make", type(state))(parts)
    return state.select(rows) if hasattr(state, "select") else state


@contextmanager
def evaluating(model: object) -> Iterator[None]:
    """No dropout and no graph inside the block; afterwards the model is as it was."""
    root = model if isinstance(model, nn.Module) else nn.Module()
    modes = [(module, module.training) for module in root.modules(remove_duplicate=False)]
    try:
        root.eval()
        with no_grad():
            yield
    finally:
        for module, mode in modes:  # parents first, since `train` also sets their children
            if module.training != mode:
                module.train(mode)


def end_token(model: Generator, eos: End) -> int | None:
    return getattr(model, "end", EOS) if eos == "own" else eos


def length_limits(max_length: int | Sequence[int] | Tensor, batch: int) -> Array:
    limits = np.asarray(max_length)
    if limits.shape not in ((), (batch,)) or limits.dtype.kind != "i" or (limits < 1).any():
        raise InputError(
            f"max_length must be a positive integer, or one for each of the {batch} sequences; "
            f"got {max_length}"
        )
    return np.broadcast_to(limits, batch)


def allowed_log_probabilities(model: Generator, step: Step, banned: Sequence[int]) -> Array:
    """log p of each next token, with −∞ for those that must not be chosen."""
    log_p, ids = step.logits.log_softmax(1).numpy(), [*getattr(model, "never", ()), *banned]
    if not all(0 <= i < log_p.shape[1] for i in ids):
        raise InputError(f"a banned id is outside the {log_p.shape[1]} tokens: {ids}")
    if np.isnan(log_p).any():
        raise InputError("the model's logits hold NaN or +∞. Has its training diverged?")
    log_p[:, ids] = -np.inf
    return log_p


def attention_of(step: Step) -> Array:
    if step.attention is None:
        raise InputError("attention=True, but this model does not attend to a source")
    return step.attention().numpy()

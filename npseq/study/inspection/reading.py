"""All that the page needs to know of a task."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Protocol, runtime_checkable

from npseq import Tensor, nn
from npseq.errors import InputError
from npseq.ops.operation import Array

MOST_TOKENS = 400
MOST_CHARACTERS = 20_000
LIKELIEST = -1


class Token(NamedTuple):
    text: str
    kind: Literal["known", "unknown", "special"] = "known"
    joined: bool = False  # it goes on with the word of the token before


class Input(NamedTuple):
    """Ids (tokens, ...) for an embedding, and those that stand in for a hidden token."""

    embedding: nn.Embedding
    ids: Array
    hidden: Array


class Window(NamedTuple):
    """The positions that the model reads in one pass. The first `skip` give no output."""

    positions: Sequence[int]
    skip: int = 0


class Reading(NamedTuple):
    """One text, as a model reads and answers it.

    tokens:  one for each position of the model's input, SOS and EOS included.
    logits:  from a batch for each of the `inputs` to (batch, outputs, choices).
    chosen:  for each output, the choice that the answer makes, or LIKELIEST.
    outputs: the token that each output tags, predicts or writes. A last one may be left out.
    answer:  the whole answer as text, if it is more than the last output.
    windows: for a text that the model cannot read at once. Each begins with what it skips.
    blank:   the name of what stands in for a hidden token.

    The task "encode" has no answer, and its `logits` only run the model.
    """

    task: Literal["classify", "tag", "lm", "translate", "encode"]
    about: str
    model: nn.Module
    tokens: list[Token]
    inputs: list[Input]
    logits: Callable[..., Tensor]
    choices: Sequence[str]
    chosen: list[int]
    outputs: Sequence[Token] = ()
    answer: str | None = None
    windows: Sequence[Window] = ()
    blank: str = "<unk>"


@runtime_checkable
class Reader(Protocol):
    def reading(self, text: str) -> Reading: ...


def check_length(count: int, limit: int = MOST_TOKENS, unit: str = "tokens") -> None:
    if count > limit:
        raise InputError(
            f"inspect: the text has {count:,} {unit}, past the limit of {limit:,}; give a part"
        )
    if not count:
        raise InputError("inspect: the text is empty")

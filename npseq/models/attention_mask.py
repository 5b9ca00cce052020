"""Padding for GPT-2 and BERT. Their ids are a checkpoint's own, so a mask tells where it is."""

from collections.abc import Sequence

import numpy as np

import npseq
from npseq import Tensor
from npseq.errors import InputError
from npseq.ops.operation import Array

Prompts = Tensor | tuple[Tensor, Tensor | None] | Sequence[Sequence[int]] | int


def _real(name: str, ids: Tensor, attention_mask: Tensor | None, earlier: int = 0) -> Array:
    """Check the ids and their mask, and return the mask as booleans."""
    if not isinstance(ids, Tensor):
        raise TypeError(f"{name}: expected a Tensor of ids, got {type(ids).__name__}")
    if ids.ndim != 2 or (ids.is_floating_point() and ids.numel()):
        raise InputError(
            f"{name}: expected integer ids of shape (batch, time), "
            f"got {ids.dtype} {tuple(ids.shape)}"
        )
    shape = len(ids), earlier + ids.shape[1]
    if attention_mask is None:
        return np.ones(shape, bool)
    mask = np.asarray(attention_mask)
    if mask.shape != shape:
        raise InputError(f"{name}: attention_mask has shape {mask.shape}, but the ids need {shape}")
    if ((real := mask == 1) != mask).any():
        raise InputError(f"{name}: attention_mask must hold 1 at the tokens and 0 at the padding")
    return real


def padding_and_positions(
    name: str, ids: Tensor, attention_mask: Tensor | None, positions: int, earlier: int = 0
) -> tuple[Tensor | None, Tensor]:
    """The keys to hide, if there are any, and the position of each id, after `earlier` others.

    Each row counts from its first token, so padding on the left moves nothing.
    """
    real = _real(name, ids, attention_mask, earlier)
    if not ids.numel():
        raise InputError(f"{name}: there are no ids to read, in shape {tuple(ids.shape)}")
    if (time := real.shape[1]) > positions:
        raise InputError(
            f"{name}: got {time} tokens, but the model has {positions} positions. "
            "Read the text in windows"
        )
    t = (np.arange(earlier, time) - real.argmax(1, keepdims=True)).clip(0)
    return None if real.all() else npseq.from_numpy(~real), npseq.from_numpy(t)


def prompt_lists(prompts: Prompts, begin: int | None = None) -> list[list[int]]:
    """The ids of each prompt, without padding. An empty one becomes `begin`."""
    match prompts:
        case Tensor():
            return prompt_lists((prompts, None), begin)
        case (Tensor(ndim=2) as ids, Tensor() | None as mask):
            real = _real("GPT2", ids, mask)
            rows = [row[keep].tolist() for row, keep in zip(ids.numpy(), real)]
        case (Tensor() as ids, None):
            raise InputError(f"GPT2: expected ids of shape (batch, time), got {tuple(ids.shape)}")
        case int():
            rows = [[] for _ in range(prompts)]
        case _:
            rows = [np.asarray(row).tolist() for row in prompts]
    if not rows or not all(type(r) is list and all(type(i) is int for i in r) for r in rows):
        raise InputError(
            "GPT2: expected one or more prompts, each a list of ids, "
            "such as [gpt.tokenizer.encode(text).ids]"
        )
    if begin is None and not all(rows):
        raise InputError("GPT2: a prompt is empty, and the model has no `begin` token")
    return [row or [begin] for row in rows]


def left_padded(rows: list[list[int]]) -> tuple[Tensor, Tensor]:
    """The rows as ids (batch, time) that all end in the last column, and their mask."""
    time = max(map(len, rows))
    ids = npseq.tensor([[0] * (time - len(row)) + row for row in rows])
    return ids, npseq.arange(time) >= npseq.tensor([[time - len(row)] for row in rows])

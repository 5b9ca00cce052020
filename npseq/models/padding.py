"""Keeping padding out of a model's results."""

from typing import Any

import numpy as np

import npseq
from npseq import Tensor, nn
from npseq.errors import InputError
from npseq.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from npseq.text import PAD


def lengths_of(ids: Tensor, given: Tensor | None = None, *, allow_empty: bool = False) -> Tensor:
    """For ids (batch, time), each row's length: as `given`, or without the PAD at its end."""
    if not isinstance(ids, Tensor):
        raise TypeError(f"expected a Tensor of ids, got {type(ids).__name__}. Use npseq.tensor")
    if ids.ndim != 2 or (ids.is_floating_point() and ids.numel()):
        raise InputError(
            f"expected integer ids of shape (batch, time), got {ids.dtype} {tuple(ids.shape)}"
        )
    if given is None:
        real = ids.numpy() != PAD
        if (gaps := real[:, 1:] > real[:, :-1]).any():  # it would be read as a token
            raise InputError(
                f"sequence {gaps.any(1).argmax()} of the batch goes on after PAD ({PAD}). Pad on "
                "the right, and give no token that id; npseq.text.Vocabulary does not"
            )
        given = npseq.from_numpy(real.sum(1))
    return given if allow_empty else checked_lengths(ids, given)


def checked_lengths(x: Tensor, given: Tensor | None) -> Tensor:
    """The lengths of the rows of x (batch, time, ...), which are full unless they are given."""
    batch, time = x.shape[:2]
    lengths = np.full(batch, time) if given is None else npseq.as_tensor(given).numpy()
    if not batch:
        raise InputError("the batch is empty")
    is_whole = lengths.dtype.kind in "iu"
    if lengths.shape != (batch,) or not is_whole or lengths.min() < 0 or lengths.max() > time:
        raise InputError(f"the rows need {batch} whole lengths from 1 to {time}, got {lengths}")
    if not lengths.all():
        row = lengths.argmin()
        raise InputError(f"sequence {row} of the batch is empty. Give it a token, such as EOS")
    return npseq.from_numpy(lengths)


def is_real(lengths: Tensor, time: int) -> Tensor:
    """(batch, time): True at the tokens, and False at the padding."""
    return npseq.arange(time) < lengths.unsqueeze(1)


def run_packed(
    rnn: nn.RNNBase, x: Tensor, lengths: Tensor, state: Any = None
) -> tuple[Tensor, Any]:
    """Run a batch-first layer over the real steps of x: (padded outputs, final state)."""
    if (lengths.numpy() == x.shape[1]).all():
        return rnn(x, state)
    y, state = rnn(pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False), state)
    return pad_packed_sequence(y, batch_first=True, total_length=x.shape[1])[0], state

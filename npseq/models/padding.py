"""Keeping padding out of a model's results."""

from typing import Any

import npseq
from npseq import Tensor, nn
from npseq.errors import InputError
from npseq.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from npseq.text import PAD


def lengths_of(ids: Tensor) -> Tensor:
    """For ids (batch, time), each row's length without the PAD at its end."""
    if ids.ndim != 2:
        raise InputError(f"expected ids of shape (batch, time), got {tuple(ids.shape)}")
    return ((ids != PAD).flip(1).cumsum(1) > 0).sum(1)


def refuse_empty(lengths: Tensor) -> None:
    if not len(lengths):
        raise InputError("the batch is empty")
    if not lengths.all():
        row = int(lengths.argmin())
        raise InputError(f"sequence {row} of the batch is empty. Give it a token, such as EOS")


def run_packed(
    rnn: nn.RNNBase, x: Tensor, lengths: Tensor, state: Any = None
) -> tuple[Tensor, Any]:
    """Run a batch-first layer over the real steps of x: (padded outputs, final state)."""
    lengths = npseq.as_tensor(lengths)
    refuse_empty(lengths)
    if lengths.shape == x.shape[:1] and (lengths == x.shape[1]).all():
        return rnn(x, state)
    y, state = rnn(pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False), state)
    return pad_packed_sequence(y, batch_first=True, total_length=x.shape[1])[0], state

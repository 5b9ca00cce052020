"""Keeping padding out of a model's results."""

from typing import Any

import npseq
from npseq import Tensor, nn
from npseq.errors import InputError
from npseq.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from npseq.text import PAD


def lengths_of(ids: Tensor) -> Tensor:
    """For ids (batch, time), each row's length without the PAD at its end."""
    if not isinstance(ids, Tensor):
        raise TypeError(f"expected a Tensor of ids, got {type(ids).__name__}. Use npseq.tensor")
    if ids.ndim != 2 or (ids.is_floating_point() and ids.numel()):
        raise InputError(
            f"expected integer ids of shape (batch, time), got {ids.dtype} {tuple(ids.shape)}"
        )
    real = ids.numpy() != PAD
    if (gaps := real[:, 1:] > real[:, :-1]).any():  # it would be read as a token
        raise InputError(
            f"sequence {gaps.any(1).argmax()} of the batch goes on after PAD ({PAD}). Pad on the "
            "right, and give no token that id; npseq.text.Vocabulary does not"
        )
    return npseq.from_numpy(real.sum(1))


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

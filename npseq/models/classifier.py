"""What the models that label a sequence, or its tokens, share."""

import npseq
from npseq import Tensor, nn
from npseq.errors import InputError
from npseq.models.padding import lengths_of, refuse_empty
from npseq.nn import functional as F


def checked_lengths(model: nn.Module, ids: Tensor, lengths: Tensor | None) -> Tensor:
    """The length of each row of ids (batch, time): as given, or else up to the PAD at its end."""
    name = type(model).__name__
    if not isinstance(ids, Tensor):
        raise TypeError(f"{name}: expected a Tensor of ids, got {type(ids).__name__}")
    if ids.ndim != 2 or ids.is_floating_point():
        raise InputError(
            f"{name}: expected integer ids of shape (batch, time), got {ids.dtype} of shape "
            f"{tuple(ids.shape)}"
        )
    if lengths is None:
        lengths = lengths_of(ids)
    else:
        lengths, (batch, time) = npseq.as_tensor(lengths), ids.shape
        fits = lengths.shape == (batch,) and not lengths.is_floating_point()
        if not fits or ((lengths < 0) | (lengths > time)).any():
            raise InputError(
                f"{name}: ids of shape {(batch, time)} need {batch} whole lengths from 1 to "
                f"{time}, got {lengths}"
            )
    refuse_empty(lengths)
    return lengths


def is_real(lengths: Tensor, time: int) -> Tensor:
    """(batch, time): True at the tokens, and False at the padding."""
    return npseq.arange(time) < lengths.unsqueeze(1)


class Classifier(nn.Module):
    """From ids (batch, time) to logits (batch, num_classes)."""

    def loss(
        self,
        ids: Tensor,
        labels: Tensor,
        lengths: Tensor | None = None,
        *,
        label_smoothing: float = 0.0,
    ) -> Tensor:
        """The mean cross-entropy against the labels (batch,)."""
        return F.cross_entropy(self(ids, lengths), labels, label_smoothing=label_smoothing)

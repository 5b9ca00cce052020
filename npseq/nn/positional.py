"""Sinusoidal positional encoding."""

import numpy as np

from npseq.errors import InputError
from npseq.functions.arguments import float_array_of
from npseq.functions.creation import from_numpy
from npseq.nn.dropout import Dropout
from npseq.nn.module import Module
from npseq.tensors import Tensor


class PositionalEncoding(Module):
    """y = dropout(x + PE),  which tells attention, blind to order, where each token stands.

        PE[pos, 2i] = sin(pos / 10000^(2i/d))        PE[pos, 2i + 1] = cos(pos / 10000^(2i/d))

    x is (length, batch, d_model), (batch, length, d_model) with `batch_first`, or
    (length, d_model), of any length. Positions count from `start`: one number, or one for each
    sequence.
    """

    def __init__(self, d_model: int, dropout: float = 0.0, batch_first: bool = False) -> None:
        super().__init__()
        self.d_model, self.batch_first = d_model, batch_first
        self.dropout = Dropout(dropout)
        column = np.arange(d_model)
        self._frequencies = 10000.0 ** (-2 * (column // 2) / d_model)
        self._phases = column % 2 * np.pi / 2  # cos(a) = sin(a + π/2)

    def forward(self, x: Tensor, start: int | Tensor = 0) -> Tensor:
        array = float_array_of("PositionalEncoding", x)
        if array.ndim not in (2, 3) or array.shape[-1] != self.d_model:
            raise InputError(
                f"PositionalEncoding: expected 2 or 3 axes, the last of d_model={self.d_model} "
                f"features, got shape {array.shape}"
            )
        time_first = array.ndim == 3 and not self.batch_first
        *batch, length = array.shape[1::-1] if time_first else array.shape[:-1]
        first = start.numpy() if isinstance(start, Tensor) else np.asarray(start)
        if first.shape not in ((), tuple(batch)):
            raise InputError(
                f"PositionalEncoding: start must be a number or of shape {tuple(batch)}, one for "
                f"each sequence, got {first.shape} (batch_first={self.batch_first})"
            )
        pos = np.arange(length)[:, None] + first if time_first else first[..., None] + range(length)
        encoding = np.sin(pos[..., None] * self._frequencies + self._phases)
        return self.dropout(x + from_numpy(encoding.astype(array.dtype)))

    def extra_repr(self) -> str:
        return f"{self.d_model}, batch_first={self.batch_first}"

"""Recurrent cells: one step at a time, through the same scan as the layers."""

import math
from typing import Any

from npseq.nn.recurrent_base import Recurrent, plain_cell
from npseq.ops.recurrent import gru, lstm, original_gru, peephole
from npseq.ops.recurrent.timeline import rectangle
from npseq.tensors import Tensor


class RNNCellBase(Recurrent):
    """From input (batch, input_size) and a state (batch, hidden_size), gives the next state.

    The batch axis may be left out, and so may the state, which is then zeros. A cell with two
    states takes and gives a tuple.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias)
        self._names = self._add_parameters("", input_size, device, dtype)
        self.reset_parameters()

    def forward(self, input: Tensor, hx: Any = None) -> Any:
        batch = self._check_input(input, (1, 2), "one time step")[:-1]
        shape = (*batch, self.hidden_size)
        states = self._initial_states(hx, shape, "(batch, hidden_size)")
        timeline = rectangle(1, math.prod(batch))
        observer = self._watch(0, timeline, None) if self._watch else None
        _, *final = self._scan(input, states, self._names, timeline, 1, shape, observer)
        return final[0] if len(final) == 1 else tuple(final)


class RNNCell(RNNCellBase):
    """One step of `RNN`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.cell, self.nonlinearity = plain_cell("RNNCell", nonlinearity), nonlinearity
        super().__init__(input_size, hidden_size, bias, device, dtype)


class GRUCell(RNNCellBase):
    """One step of `GRU`."""

    cell = gru.GRU


class FullGRUCell(RNNCellBase):
    """One step of `FullGRU`."""

    cell = original_gru.FullGRU


class SimpleGRUCell(RNNCellBase):
    """One step of `SimpleGRU`."""

    cell = original_gru.SimpleGRU


class LSTMCell(RNNCellBase):
    """One step of `LSTM`. The state is (h, c)."""

    cell = lstm.LSTM


class PeepholeLSTMCell(RNNCellBase):
    """One step of `PeepholeLSTM`. The state is (h, c)."""

    cell = peephole.PeepholeLSTM

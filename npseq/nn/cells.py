"""Recurrent cells: one step at a time, by the same rules as the layers."""

import math
from typing import cast

from npseq.devices import Device
from npseq.dtypes import DType
from npseq.nn.recurrent_base import Recurrent, State, plain_cell
from npseq.ops.recurrent import gru, lstm, original_gru, peephole
from npseq.ops.recurrent.layer import recurrent_step
from npseq.ops.recurrent.timeline import rectangle
from npseq.tensors import Tensor


class RNNCellBase(Recurrent[State]):
    """From input (batch, input_size) and a state (batch, hidden_size), gives the next state.

    The batch axis may be left out, and so may the state, which is then zeros. A cell with two
    states takes and gives a tuple.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias)
        self._names = self._add_parameters("", input_size, device, dtype)
        self.reset_parameters()

    def forward(self, input: Tensor, hx: State | None = None) -> State:
        shape = (*self._check_input(input, (1, 2), "one time step")[:-1], self.hidden_size)
        states = self._initial_states(hx, shape, "(batch, hidden_size)")
        observer = self._watch and self._watch(0, rectangle(1, math.prod(shape[:-1])), None)
        new = self._apply_rule(
            recurrent_step, input, states, self._names, shape=shape, observer=observer
        )
        return cast(State, new[0] if len(new) == 1 else tuple(new))


class RNNCell(RNNCellBase[Tensor]):
    """One step of `RNN`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        self.cell, self.nonlinearity = plain_cell("RNNCell", nonlinearity), nonlinearity
        super().__init__(input_size, hidden_size, bias, device, dtype)


class GRUCell(RNNCellBase[Tensor]):
    """One step of `GRU`."""

    cell = gru.GRU


class FullGRUCell(RNNCellBase[Tensor]):
    """One step of `FullGRU`."""

    cell = original_gru.FullGRU


class SimpleGRUCell(RNNCellBase[Tensor]):
    """One step of `SimpleGRU`."""

    cell = original_gru.SimpleGRU


class LSTMCell(RNNCellBase[tuple[Tensor, Tensor]]):
    """One step of `LSTM`. The state is (h, c)."""

    cell = lstm.LSTM


class PeepholeLSTMCell(RNNCellBase[tuple[Tensor, Tensor]]):
    """One step of `PeepholeLSTM`. The state is (h, c)."""

    cell = peephole.PeepholeLSTM

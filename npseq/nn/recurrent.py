"""Recurrent layers. Depth, direction and ragged lengths are written here once, for all cells."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar, cast

from npseq.autograd.grad_mode import mode
from npseq.devices import Device
from npseq.dtypes import DType
from npseq.errors import InputError, check_probability, warn
from npseq.functions.dropout import dropout
from npseq.functions.shapes import cat
from npseq.nn.recurrent_base import Recurrent, State, plain_cell
from npseq.nn.utils.rnn import PackedSequence, timeline_of
from npseq.ops.recurrent import gru, lstm, original_gru, peephole
from npseq.ops.recurrent.layer import recurrent_layer, recurrent_step
from npseq.ops.recurrent.timeline import Timeline, rectangle
from npseq.tensors import Tensor

Input = TypeVar("Input", Tensor, PackedSequence)


class RNNBase(Recurrent[State]):
    """Runs the class's `cell` over sequences: `output, state = layer(input, state)`.

    input:  (time, batch, input_size); (batch, time, input_size) with `batch_first`;
            (time, input_size) for one sequence; or a `PackedSequence`.
    output: the same, with directions · hidden_size features: the top layer's a at every step.
    state:  (num_layers · directions, batch, hidden_size), even with `batch_first`. Zeros if left
            out. A cell with two states takes and gives a tuple.

    `dropout` acts between layers, so with one layer it does nothing.
    """

    _only_defaults = {"proj_size": 0}

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias)
        name = type(self).__name__
        self.proj_size = proj_size
        check_probability(name, dropout)
        if num_layers < 1:
            raise InputError(f"{name}: num_layers must be at least 1, got {num_layers}")
        if dropout and num_layers == 1:
            warn(f"{name}: dropout acts between layers, and there is one")
        self.num_layers, self.batch_first = num_layers, batch_first
        self.dropout, self.bidirectional = float(dropout), bool(bidirectional)
        self._names: list[list[str]] = []  # for each layer
        suffixes = ["", "_reverse"] if bidirectional else [""]
        for layer in range(num_layers):
            width = len(suffixes) * hidden_size if layer else input_size
            made = [self._add_parameters(f"_l{layer}{s}", width, device, dtype) for s in suffixes]
            self._names.append(sum(made, []))
        self.reset_parameters()

    def forward(self, input: Input, hx: State | None = None) -> tuple[Input, State]:
        if isinstance(input, PackedSequence):
            self._check_input(input.data, (2,), "packed")
            timeline, order = timeline_of(input), input.sorted_indices
            first = _reordered(self._first_states(hx, timeline.sizes[0]), order)
            rows, last = self._run_layers(input.data, first, False, timeline, order)
            y, last = input._replace(data=rows), _reordered(last, input.unsorted_indices)
        elif len(shape := self._check_input(input, (2, 3), _LAYOUTS[bool(self.batch_first)])) == 3:
            first = self._first_states(hx, shape[not self.batch_first])
            y, last = self._run_layers(input, first, self.batch_first)
        else:  # one sequence is a batch of one
            first = [s if s is None else s.unsqueeze(1) for s in self._first_states(hx)]
            y, last = self._run_layers(input.unsqueeze(1), first, False)
            y, last = y.squeeze(1), [s.squeeze(1) for s in last]
        return y, cast(State, last[0] if len(last) == 1 else tuple(last))

    if TYPE_CHECKING:  # the type of `Module.__call__` cannot follow that of the input
        __call__ = forward  # type: ignore[assignment]

    def _first_states(self, hx: State | None, *batch: int) -> Sequence[Tensor]:
        shape = (self.num_layers * (1 + self.bidirectional), *batch, self.hidden_size)
        meaning = "(num_layers · directions, batch, hidden_size), even with batch_first"
        return self._initial_states(hx, shape, meaning)

    def _run_layers(
        self,
        x: Tensor,
        first: Sequence[Tensor],
        batch_first: bool,
        packed: Timeline | None = None,
        order: Tensor | None = None,
    ) -> tuple[Tensor, Sequence[Tensor]]:
        D, lasts, shape = 1 + self.bidirectional, [], x._array.shape
        steps, batch = shape[1::-1] if batch_first else shape[:2]
        if steps == 0:
            raise InputError(f"{type(self).__name__}: the input has no steps (shape {shape})")
        for layer, names in enumerate(self._names):
            x = dropout(x, self.dropout, self.training) if layer else x
            is_whole = self.num_layers == 1 or first[0] is None
            states = first if is_whole else [s[layer * D : (layer + 1) * D] for s in first]
            observer = self._watch and self._watch(layer, packed or rectangle(steps, batch), order)
            if steps == 1 == D and not packed:  # decoding, a token at a time, needs no scan
                state_shape = (1, batch, self.hidden_size)
                last = self._apply_rule(
                    recurrent_step, x, states, names, shape=state_shape, observer=observer
                )
                x = (last[0].transpose(0, 1) if batch_first else last[0]).clone()
            else:
                x, *last = self._apply_rule(
                    recurrent_layer, x, states, names, directions=D, timeline=packed,
                    batch_first=batch_first, needs_backward=mode.recording, observer=observer,
                )  # fmt: skip
            lasts.append(last)
        return x, lasts[0] if len(lasts) == 1 else [cat(state) for state in zip(*lasts)]

    def flatten_parameters(self) -> None:
        """Tunes PyTorch's GPU kernels; there is nothing to do here."""

    def extra_repr(self) -> str:
        defaults = {"num_layers": 1, "batch_first": False, "dropout": 0, "bidirectional": False}
        changed = [f"{k}={getattr(self, k)}" for k, v in defaults.items() if getattr(self, k) != v]
        return ", ".join([super().extra_repr(), *changed])


_LAYOUTS = ("batch_first=False", "batch_first=True")


def _reordered(states: Sequence[Tensor], order: Tensor | None) -> Sequence[Tensor]:
    """The states with their batch in another order: packing sorts the sequences by length."""
    return states if order is None or states[0] is None else [s[:, order] for s in states]


class RNN(RNNBase[Tensor]):
    """a = tanh(W_ih x + b_ih + W_hh a_prev + b_hh),  or ReLU.  See `RNNBase` for the shapes."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        self.cell, self.nonlinearity = plain_cell("RNN", nonlinearity), nonlinearity
        options = bias, batch_first, dropout, bidirectional
        super().__init__(input_size, hidden_size, num_layers, *options, 0, device, dtype)


class GRU(RNNBase[Tensor]):
    """PyTorch's gated recurrent unit: the reset gate acts after the matrix. Gates r, z, c."""

    cell = gru.GRU


class FullGRU(RNNBase[Tensor]):
    """The original GRU: the reset gate acts before the matrix. Gates r, u, c."""

    cell = original_gru.FullGRU


class SimpleGRU(RNNBase[Tensor]):
    """The GRU with an update gate only. Gates u, c."""

    cell = original_gru.SimpleGRU


class LSTM(RNNBase[tuple[Tensor, Tensor]]):
    """Long short-term memory. The state is (h, c). Gates u, f, c, o (PyTorch's i, f, g, o)."""

    cell = lstm.LSTM


class PeepholeLSTM(RNNBase[tuple[Tensor, Tensor]]):
    """An LSTM whose gates also see the previous cell state, through `weight_ch`."""

    cell = peephole.PeepholeLSTM

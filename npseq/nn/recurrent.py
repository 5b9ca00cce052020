"""Recurrent layers. Depth, direction and ragged lengths are written here once, for all cells."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from npseq.errors import InputError, check_probability, refuse_unsupported
from npseq.functions.shapes import cat
from npseq.nn import functional as F
from npseq.nn.recurrent_base import Recurrent, plain_cell
from npseq.nn.utils.rnn import PackedSequence, timeline_of
from npseq.ops.operation import Shape
from npseq.ops.recurrent import gru, lstm, original_gru, peephole
from npseq.ops.recurrent.timeline import Timeline, rectangle
from npseq.tensors import Tensor


class RNNBase(Recurrent):
    """Runs the class's `cell` over sequences: `output, state = layer(input, state)`.

    input:  (time, batch, input_size); (batch, time, input_size) with `batch_first`;
            (time, input_size) for one sequence; or a `PackedSequence`.
    output: the same, with directions · hidden_size features: the top layer's a at every step.
    state:  (num_layers · directions, batch, hidden_size), even with `batch_first`. Zeros if left
            out. A cell with two states takes and gives a tuple.

    `dropout` acts between layers, so with one layer it does nothing.
    """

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
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias)
        name = type(self).__name__
        refuse_unsupported(name, proj_size=proj_size != 0)
        check_probability(name, dropout)
        if num_layers < 1:
            raise InputError(f"{name}: num_layers must be at least 1, got {num_layers}")
        self.num_layers, self.batch_first = num_layers, batch_first
        self.dropout, self.bidirectional = float(dropout), bool(bidirectional)
        self._names: list[list[str]] = []  # for each layer
        suffixes = ["", "_reverse"] if bidirectional else [""]
        for layer in range(num_layers):
            width = len(suffixes) * hidden_size if layer else input_size
            made = [self._add_parameters(f"_l{layer}{s}", width, device, dtype) for s in suffixes]
            self._names.append(sum(made, []))
        self.reset_parameters()

    def forward(self, input: Any, hx: Any = None) -> tuple[Any, Any]:
        if isinstance(input, PackedSequence):
            self._check_input(input.data, (2,), "packed")
            timeline, order = timeline_of(input), input.sorted_indices
            y, final = self._run_layers(
                input.data, hx, timeline, (timeline.sizes[0],), order, False
            )
            y = PackedSequence(y, *input[1:])
            final = _reordered(final, input.unsorted_indices)
        else:
            shape = self._check_input(input, (2, 3), _LAYOUTS[bool(self.batch_first)])
            swapped = self.batch_first and len(shape) == 3
            steps, batch = (shape[1], shape[:1]) if swapped else (shape[0], shape[1:-1])
            if steps == 0:
                raise InputError(f"{type(self).__name__}: the input has no steps (shape {shape})")
            timeline = rectangle(steps, math.prod(batch))
            y, final = self._run_layers(input, hx, timeline, batch, None, swapped)
        return y, final[0] if len(final) == 1 else tuple(final)

    def _run_layers(
        self,
        x: Tensor,
        hx: Any,
        timeline: Timeline,
        batch: Shape,
        order: Tensor | None,
        swapped: bool,
    ) -> tuple[Any, Sequence[Tensor]]:
        directions, layers = 1 + self.bidirectional, self.num_layers
        shape = (directions, *batch, self.hidden_size)
        meaning = "(num_layers · directions, batch, hidden_size), even with batch_first"
        initial = self._initial_states(hx, (layers * directions, *shape[1:]), meaning)
        initial, finals = _reordered(initial, order), []
        for layer, names in enumerate(self._names):
            if layer:
                x = F.dropout(x, self.dropout, self.training)
            own = slice(layer * directions, (layer + 1) * directions)
            states = initial if layers == 1 or hx is None else [s[own] for s in initial]
            observer = self._watch(layer, timeline, order) if self._watch else None
            x, *final = self._scan(x, states, names, timeline, directions, shape, observer, swapped)
            finals.append(final)
        return x, finals[0] if layers == 1 else [cat(state) for state in zip(*finals)]

    def flatten_parameters(self) -> None:
        """Tunes PyTorch's GPU kernels; there is nothing to do here."""

    def extra_repr(self) -> str:
        defaults = {"num_layers": 1, "batch_first": False, "dropout": 0, "bidirectional": False}
        changed = [f"{k}={getattr(self, k)}" for k, v in defaults.items() if getattr(self, k) != v]
        return ", ".join([super().extra_repr(), *changed])


_LAYOUTS = ("batch_first=False", "batch_first=True")


def _reordered(states: Sequence[Any], order: Tensor | None) -> Sequence[Any]:
    """The states with their batch in another order: packing sorts the sequences by length."""
    return states if order is None or states[0] is None else [s[:, order] for s in states]


class RNN(RNNBase):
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
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.cell, self.nonlinearity = plain_cell("RNN", nonlinearity), nonlinearity
        options = bias, batch_first, dropout, bidirectional
        super().__init__(input_size, hidden_size, num_layers, *options, 0, device, dtype)


class GRU(RNNBase):
    """PyTorch's gated recurrent unit: the reset gate acts after the matrix. Gates r, z, c."""

    cell = gru.GRU


class FullGRU(RNNBase):
    """The original GRU: the reset gate acts before the matrix. Gates r, u, c."""

    cell = original_gru.FullGRU


class SimpleGRU(RNNBase):
    """The GRU with an update gate only. Gates u, c."""

    cell = original_gru.SimpleGRU


class LSTM(RNNBase):
    """Long short-term memory. The state is (h, c). Gates u, f, c, o (PyTorch's i, f, g, o)."""

    cell = lstm.LSTM


class PeepholeLSTM(RNNBase):
    """An LSTM whose gates also see the previous cell state, through `weight_ch`."""

    cell = peephole.PeepholeLSTM

"""Traces: the gates, states and gradients at every time step, copied from the scan as it runs."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from npseq import Tensor
from npseq.errors import InputError
from npseq.nn.recurrent_base import Recurrent
from npseq.ops.operation import Array
from npseq.ops.recurrent.cell import Arrays, Cell
from npseq.ops.recurrent.timeline import Timeline
from npseq.study.notation import check_place, check_recurrent, gates_of


def _gate_names(cell: type[Cell]) -> dict[str, tuple[int, bool]]:
    """For each gate's name: its block, and whether that holds 1 − Γ."""
    return {
        "c_tilde" if letter == "c" else f"Gamma_{letter}": (block, flipped)
        for block, (letter, flipped) in enumerate(gates_of(cell))
        if letter != cell.states[0]  # the plain RNN's one block is its state
    }


class Recorder:
    """The observer of one scan. It keeps (rows, directions, hidden) for each name."""

    def __init__(self, cell: type[Cell], timeline: Timeline, order: Tensor | None) -> None:
        self.gates, self.states, self.timeline = _gate_names(cell), cell.states, timeline
        self.order = np.arange(timeline.sizes[0]) if order is None else order.numpy().copy()
        self.rows: dict[str, Array] = {}

    def forward(self, t: int, gates: Array, state: Arrays) -> None:
        for name, (block, flipped) in self.gates.items():
            self._keep(name, t, 1 - gates[block] if flipped else gates[block])
        for name, value in zip(self.states, state):
            self._keep(name, t, value)

    def backward(self, t: int, dstate: Arrays) -> None:
        for name, value in zip(self.states, dstate):
            self._keep(f"d{name}", t, value)

    def _keep(self, name: str, t: int, value: Array) -> None:
        if name not in self.rows:
            self.rows[name] = np.zeros((self.timeline.starts[-1], *value.shape[1:]), value.dtype)
        self.rows[name][self.timeline.steps[t][0]] = value

    def padded(self, name: str, direction: int) -> Array:
        """(time, batch, hidden), in the order of the input's steps and sequences."""
        # A call that the loss does not depend on is never walked back: its gradient is zero.
        rows = self.rows[name] if name in self.rows else np.zeros_like(self.rows[self.states[0]])
        rows = rows[self.timeline.mirror, 1] if direction else rows[:, 0]
        t, sequence = self.timeline.steps_and_sequences()
        shape = len(self.timeline.sizes), len(self.order), rows.shape[1]
        values = np.full(shape, np.nan, rows.dtype)
        values[t, self.order[sequence]] = rows
        return values


class Trace:
    """`trace[name]` or `trace[name, layer, direction]` is an array (time, batch, hidden).

    Time is first whatever `batch_first` says, and is the input's in both directions. Steps past
    the end of a packed sequence are NaN. Several calls are joined in time; `calls` has each one.
    """

    def __init__(self, module: Recurrent, calls: list[list[Recorder]]) -> None:
        self._module, self._calls = module, calls

    @property
    def names(self) -> list[str]:
        """The gates, the states, and the states' gradients."""
        cell = self._module.cell
        return [*_gate_names(cell), *cell.states, *(f"d{state}" for state in cell.states)]

    @property
    def calls(self) -> list["Trace"]:
        return [Trace(self._module, [call]) for call in self._calls]

    def __getitem__(self, key: str | tuple[str, int] | tuple[str, int, int]) -> Array:
        return self._read(*key) if isinstance(key, tuple) else self._read(key)

    def _read(self, name: str, layer: int = 0, direction: int = 0) -> Array:
        if name not in self.names:
            raise InputError(f"trace: there is no {name!r}; the names are {', '.join(self.names)}")
        check_place("trace", self._module, layer, direction)
        recorders = [call[layer] for call in self._calls]
        if not recorders:
            raise InputError("trace: nothing was recorded. Call the layer inside the `with` block")
        if not any(name in recorder.rows for recorder in recorders):
            raise InputError(f"trace: no gradient has reached {name!r} yet. Call backward() first")
        if len({len(recorder.order) for recorder in recorders}) > 1:
            raise InputError("trace: the calls differ in batch size. Read one: .calls[i][name]")
        return np.concatenate([recorder.padded(name, direction) for recorder in recorders])

    def __repr__(self) -> str:
        return f"<trace of {self._module}, calls: {len(self._calls)}; {', '.join(self.names)}>"


@contextmanager
def trace(module: Recurrent, /) -> Iterator[Trace]:
    """Record a recurrent layer or cell while it is called in the `with` block. See `Trace`.

    The gradients are those of the latest backward pass, which may come after the block.
    """
    check_recurrent("trace", module)
    if module._watch:
        raise InputError(f"trace: this {type(module).__name__} is being traced already")
    calls: list[list[Recorder]] = []

    def watch(layer: int, timeline: Timeline, order: Tensor | None) -> Recorder:
        if layer == 0:
            calls.append([])
        calls[-1].append(Recorder(module.cell, timeline, order))
        return calls[-1][-1]

    module._watch = watch
    try:
        yield Trace(module, calls)
    finally:
        del module._watch

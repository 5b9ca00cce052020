"""The gates, states and gradients at every time step, copied from the scan as it runs."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from npseq import Tensor, nn
from npseq.autograd.contract import arrays_in
from npseq.errors import InputError
from npseq.nn.recurrent_base import Recurrent
from npseq.ops.operation import Array
from npseq.ops.recurrent.cell import Arrays, Cell, Step, StepBackward, Stepped
from npseq.ops.recurrent.timeline import Timeline
from npseq.study.notation import check_place, gates_of
from npseq.study.part_traces import PartTrace, no_gradient


def _gate_names(cell: type[Cell]) -> dict[str, tuple[int, bool]]:
    """For each gate's name: its block, and whether that holds 1 − Γ."""
    return {
        "c_tilde" if letter == "c" else f"Gamma_{letter}": (block, flipped)
        for block, (letter, flipped) in enumerate(gates_of(cell))
        if letter != cell.states[0]  # the plain RNN's one block is its state
    }


def _is_left_in(z: Array, block: int, z_x: Array, h: Array, rule: StepBackward) -> bool:
    """Whether a step that worked in place has left this gate in z: its backward reads the block,
    and that no longer holds what went into the gate."""
    is_read = any(np.shares_memory(z[block], x) for x in arrays_in(rule, set()))
    return is_read and not any(np.allclose(z[block], old[block], atol=0) for old in (z_x, z_x + h))


class Recorder:
    """The observer of one scan. It keeps each step's (batch, directions, hidden) for each name."""

    def __init__(self, cell: type[Cell], timeline: Timeline, order: Tensor | None) -> None:
        self.gates, self.states, self.timeline = _gate_names(cell), cell.states, timeline
        self.order = np.arange(timeline.sizes[0]) if order is None else order.numpy().copy()
        self.steps: defaultdict[str, dict[int, Array]] = defaultdict(dict)
        self.shown: set[str] = set()  # the gates whose values the cell has given

    def __call__(self, cell: Cell) -> Step:
        def step(z_x: Array, previous: Arrays) -> Stepped:
            t, before = len(self.steps[self.states[0]]), z_x.copy()
            state, rule = cell.step(z_x, previous)
            gates = cell.traced or z_x
            if len(gates) != len(cell.gates):
                raise InputError(f"trace: `traced` needs a value for each gate of {cell.gates}")
            for name, (block, flipped) in self.gates.items():
                self.steps[name][t] = 1 - gates[block] if flipped else gates[block].copy()
                if cell.traced or _is_left_in(z_x, block, before, cell.W.times(previous[0]), rule):
                    self.shown.add(name)
            for name, value in zip(self.states, state):
                self.steps[name][t] = value.copy()

            def backward(*dstate: Array) -> tuple[Arrays, Arrays]:
                for name, value in zip(self.states, dstate):
                    self.steps[f"d{name}"][t] = value.copy()
                return rule(*dstate)

            return state, backward

        return step

    def padded(self, name: str, direction: int) -> Array:
        """(time, batch, hidden), in the order of the input's steps and sequences."""
        # A call that the loss does not depend on is never walked back: its gradient is zero.
        steps = self.steps[name] or {
            t: np.zeros_like(a) for t, a in self.steps[self.states[0]].items()
        }
        rows = np.concatenate([steps[t] for t in sorted(steps)])
        rows = rows[self.timeline.mirror, 1] if direction else rows[:, 0]
        t, sequence = self.timeline.steps_and_sequences()
        shape = len(self.timeline.sizes), len(self.order), rows.shape[1]
        values = np.full(shape, np.nan, rows.dtype)
        values[t, self.order[sequence]] = rows
        return values


class RecurrentTrace(PartTrace[list[Recorder]]):
    """`trace[name]` or `trace[name, layer, direction]` is an array (time, batch, hidden).

    Time is first whatever `batch_first` says, and is the input's in both directions. Steps past
    the end of a packed sequence are NaN. Several calls are joined in time; `calls` has each one.
    """

    def __init__(self, module: Recurrent) -> None:
        super().__init__()
        self._module = module
        self.layers = module.num_layers if isinstance(module, nn.RNNBase) else 1

    @contextmanager
    def recording(self) -> Iterator[None]:
        module = self._module
        if module._watch:
            raise InputError(f"trace: this {type(module).__name__} is being traced already")

        def watch(layer: int, timeline: Timeline, order: Tensor | None) -> Recorder:
            if layer == 0:
                self._calls.append([])
            self._calls[-1].append(Recorder(module.cell, timeline, order))
            return self._calls[-1][-1]

        module._watch = watch
        try:
            yield
        finally:
            del module._watch

    @property
    def names(self) -> list[str]:
        """The gates, the states, and the states' gradients."""
        cell = self._module.cell
        return [*_gate_names(cell), *cell.states, *(f"d{state}" for state in cell.states)]

    def _read(self, name: str, layer: int, direction: int | None) -> Array:
        direction = direction or 0
        check_place("trace", self._module, layer, direction)
        recorders = [call[layer] for call in self._calls]
        if name in recorders[0].gates and not any(name in recorder.shown for recorder in recorders):
            raise InputError(
                f"trace: {self._module.cell.__name__}.step does not give the value of {name}. "
                "Set `self.traced` there to a tuple of the gates"
            )
        if not any(recorder.steps[name] for recorder in recorders):
            raise no_gradient(name)
        if len({len(recorder.order) for recorder in recorders}) > 1:
            raise InputError("trace: the calls differ in batch size. Read one: .calls[i][name]")
        return np.concatenate([recorder.padded(name, direction) for recorder in recorders])

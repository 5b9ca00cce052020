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
from npseq.ops.recurrent.cell import Arrays, Cell, Step, Stepped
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


@np.errstate(all="ignore")
def _is_left_in_z(cell: Cell, block: int, like: Array) -> bool:
    """Whether the cell's step works in place, and leaves this gate's value in z.

    It is tried on huge z of both signs. A gate rises with its z, never falls below −1, and is kept
    for backward. What goes into a gate has no such floor, and scratch work fails one of the rest.
    """
    state = tuple(np.zeros_like(like[0]) for _ in cell.states)
    for signs in np.random.default_rng(0).choice([-1, 1], (8, *like.shape)).astype(like.dtype):
        z, opposite = 1000 * signs, 1000 * signs
        opposite[block] *= -1
        cell.step(opposite, state)
        _, rule = cell.step(z, state)
        rises = (z[block] - opposite[block]) * signs[block] > 0
        is_kept = any(np.isin(z[block], x).all() for x in arrays_in(rule, set()))
        if not (is_kept and rises.all() and (z[block] >= -1).all()):
            return False
    return True


class Recorder:
    """The observer of one scan. It keeps each step's (batch, directions, hidden) for each name."""

    def __init__(self, cell: type[Cell], timeline: Timeline, order: Tensor | None) -> None:
        self.gates, self.states, self.timeline = _gate_names(cell), cell.states, timeline
        self.order = np.arange(timeline.sizes[0]) if order is None else order.numpy().copy()
        self.steps: defaultdict[str, dict[int, Array]] = defaultdict(dict)
        self.guessed: tuple[Cell, Array] | None = None  # a cell that sets no `traced`, and a z

    def __call__(self, cell: Cell) -> Step:
        def step(z_x: Array, previous: Arrays) -> Stepped:
            t, cell.traced = len(self.steps[self.states[0]]), ()
            state, rule = cell.step(z_x, previous)
            gates: Arrays | Array = cell.traced
            if len(gates) == 0:
                gates, self.guessed = z_x, (cell, z_x)
            if [np.shape(gate) for gate in gates] != [z.shape for z in z_x]:
                raise InputError(
                    f"trace: `traced` needs an array {z_x[0].shape} for each gate of {cell.gates}"
                )
            for name, (block, flipped) in self.gates.items():
                self.steps[name][t] = 1 - gates[block] if flipped else gates[block].copy()
            for name, value in zip(self.states, state):
                self.steps[name][t] = value.copy()

            def backward(*dstate: Array) -> tuple[Arrays, Arrays]:
                for name, value in zip(self.states, dstate):
                    self.steps[f"d{name}"][t] = value.copy()
                return rule(*dstate)

            return state, backward

        return step

    def shows(self, name: str) -> bool:
        """Whether what was kept under this name is its value."""
        if name not in self.gates or self.guessed is None:
            return True
        cell, z = self.guessed
        return _is_left_in_z(cell, self.gates[name][0], z)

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
        if not recorders[0].shows(name):
            raise InputError(
                f"trace: {self._module.cell.__name__}.step does not give the value of {name}. "
                "Set `self.traced` there to a tuple of the gates"
            )
        if not any(recorder.steps[name] for recorder in recorders):
            raise no_gradient(name)
        if len({len(recorder.order) for recorder in recorders}) > 1:
            raise InputError("trace: the calls differ in batch size. Read one: .calls[i][name]")
        return np.concatenate([recorder.padded(name, direction) for recorder in recorders])

"""What recurrent layers and single cells share: their parameters and checks."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Generic, TypeVar

from npseq.autograd.cell_contract import checked_cell
from npseq.autograd.record import apply
from npseq.devices import Device
from npseq.dtypes import DType
from npseq.errors import InputError
from npseq.functions.arguments import array_of, same_dtype
from npseq.nn import init
from npseq.nn.module import Module
from npseq.nn.parameter import blank
from npseq.ops.operation import Operation, Shape
from npseq.ops.recurrent.cell import Cell
from npseq.ops.recurrent.layer import Observer
from npseq.ops.recurrent.rnn import ReluRNN, TanhRNN
from npseq.ops.recurrent.timeline import Timeline
from npseq.tensors import Tensor

State = TypeVar("State")  # a tensor, or a tuple of them for a cell with several states


def plain_cell(name: str, nonlinearity: str) -> type[Cell]:
    if nonlinearity not in ("tanh", "relu"):
        raise InputError(f"{name}: nonlinearity must be 'tanh' or 'relu', got {nonlinearity!r}")
    return TanhRNN if nonlinearity == "tanh" else ReluRNN


class Recurrent(Module, Generic[State]):
    """Parameters for the class's `cell`, which all start uniform in ±1/√hidden_size."""

    cell: type[Cell]
    # Set by `npseq.study`: from (layer, timeline, the batch's sorted order), a scan's observer.
    _watch: Callable[[int, Timeline, Tensor | None], Observer] | None = None

    def __init__(self, input_size: int, hidden_size: int, bias: bool) -> None:
        super().__init__()
        if hidden_size < 1 or input_size < 0:
            raise InputError(
                f"{type(self).__name__}: sizes must be positive, "
                f"got input_size={input_size} and hidden_size={hidden_size}"
            )
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias

    def _add_parameters(self, suffix: str, width: int, device: Device, dtype: DType) -> list[str]:
        """Make one direction's parameters, and return their names in the scan's order."""
        rows = len(self.cell.gates) * self.hidden_size
        shapes = {
            "weight_ih": (rows, width),
            "weight_hh": (rows, self.hidden_size),
            "bias_ih": (rows,) if self.bias else None,
            "bias_hh": (rows,) if self.bias else None,
            **self.cell.extra_parameters(self.hidden_size),
        }
        for name, shape in shapes.items():
            self.register_parameter(
                name + suffix, blank(*shape, device=device, dtype=dtype) if shape else None
            )
        return [name + suffix for name in shapes]

    def reset_parameters(self) -> None:
        bound = 1 / math.sqrt(self.hidden_size)
        for parameter in self.parameters(recurse=False):
            init.uniform_(parameter, -bound, bound)

    def _check_input(self, x: Tensor, ndims: Shape, layout: str) -> Shape:
        shape = array_of(type(self).__name__, x).shape
        if len(shape) not in ndims:
            problem = f"has {len(shape)} axes but needs {' or '.join(map(str, ndims))}"
        elif shape[-1] != self.input_size:
            problem = f"has {shape[-1]} features but input_size is {self.input_size}"
        else:
            return shape
        raise InputError(f"{type(self).__name__}: input {problem} (shape {shape}, {layout})")

    def _initial_states(self, hx: object, shape: Shape, meaning: str) -> Sequence[Tensor]:
        """The given state as a sequence of checked tensors, or of None for zeros."""
        name, count = type(self).__name__, len(self.cell.states)
        if hx is None:
            return (None,) * count  # type: ignore[return-value]
        states = hx if count > 1 else (hx,)
        if not isinstance(states, tuple | list) or len(states) != count:
            raise InputError(
                f"{name}: the state must be a tuple of {count} tensors, such as (h_0, c_0); "
                f"got {type(hx).__name__}"
            )
        for state in states:
            if array_of(f"{name}'s state", state).shape != shape:
                raise InputError(
                    f"{name}: the state has shape {state._array.shape}, but this input needs "
                    f"{shape}, which is {meaning}"
                )
        return states

    def _apply_rule(
        self,
        op: Operation,
        x: Tensor,
        states: Sequence[Tensor],
        names: list[str],
        **options: object,
    ) -> list[Tensor]:
        name, args = type(self).__name__, (*states, *attrgetter(*names)(self))
        same_dtype(name, x._array, *args)
        return apply(op.named(name), x, *args, kind=checked_cell(self.cell), **options)

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}" + ("" if self.bias else ", bias=False")

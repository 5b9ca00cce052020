"""What the tools share: the notes' names for a cell's gates, and the reading of arguments."""

from typing import Any, NamedTuple

import numpy as np

from npseq import Tensor, nn
from npseq.errors import InputError
from npseq.nn.recurrent_base import Recurrent
from npseq.ops.operation import Array
from npseq.ops.recurrent.cell import Cell
from npseq.ops.recurrent.gru import GRU


class Gate(NamedTuple):
    """One block of a cell's weights, W_letter. If `flipped`, the cell computes 1 − Γ and not Γ."""

    letter: str
    flipped: bool = False


def gates_of(cell: type[Cell]) -> list[Gate]:
    # PyTorch's GRU has z = 1 − Γu. As 1 − σ(v) = σ(−v), the weights of Γu are minus those of z.
    return [Gate("u", True) if g == "z" and issubclass(cell, GRU) else Gate(g) for g in cell.gates]


def check_recurrent(name: str, module: Any) -> None:
    if not isinstance(module, Recurrent):
        inside = module.named_modules() if isinstance(module, nn.Module) else ()
        found = [f".{path}" for path, part in inside if isinstance(part, Recurrent)]
        mend = f". Pass its {' or '.join(found)}" if found else ""
        raise InputError(
            f"{name}: expected a recurrent layer or cell, got {type(module).__name__}{mend}"
        )


def check_place(name: str, module: Recurrent, layer: int, direction: int) -> None:
    layers, directions = 1, 1
    if isinstance(module, nn.RNNBase):
        layers, directions = module.num_layers, 1 + module.bidirectional
    if layer not in range(layers) or direction not in range(directions):
        raise InputError(
            f"{name}: this {type(module).__name__} has layers {list(range(layers))} and directions "
            f"{list(range(directions))}, got layer {layer!r} and direction {direction!r}"
        )


def as_array(values: Any) -> Array:
    """A float64 copy of a tensor, an array, a number, or a list of those."""
    if isinstance(values, list | tuple):
        return np.array([as_array(value) for value in values], float)
    return np.array(values.detach().numpy() if isinstance(values, Tensor) else values, float)


def most_telling(values: Array, influence: Array | float = 1.0) -> Array:
    """The units of (time, units), from the one that varies most over time, times its influence."""
    spread = np.ma.masked_invalid(values).std(0).filled(0)
    return np.argsort(-spread * influence, kind="stable")

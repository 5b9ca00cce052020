"""Recurrent weights in the stacked form:  W_hh a + W_ih x + b_ih + b_hh = W [a, x] + b."""

from typing import Any

import numpy as np

from npseq import from_numpy, nn, no_grad
from npseq.errors import InputError
from npseq.nn.recurrent_base import Recurrent
from npseq.ops.operation import Array
from npseq.study.notation import as_array, check_place, check_recurrent, gates_of


class Stacked:
    """A copy of one direction's parameters, whose parts are `views` under the notes' names."""

    def __init__(self, name: str, module: Recurrent, layer: int, direction: int) -> None:
        check_recurrent(name, module)
        check_place(name, module, layer, direction)
        cell, H = module.cell, module.hidden_size
        self.module, self.suffix = module, ""
        if isinstance(module, nn.RNNBase):
            self.suffix = f"_l{layer}" + "_reverse" * direction
        gates = gates_of(cell)
        self.sign = np.repeat([-1 if gate.flipped else 1 for gate in gates], H)
        self.W = np.hstack([self._read("weight_hh"), self._read("weight_ih")])
        self.W *= self.sign[:, None]
        if module.bias:
            b_ih, self.b_hh = self._read("bias_ih"), self._read("bias_hh")
            self.b = cell.input_bias(b_ih, self.b_hh)
            self.b *= self.sign
            # A block of b_hh that the cell adds elsewhere, as inside a reset, keeps its own name.
            apart = cell.input_bias(np.zeros_like(b_ih), np.ones_like(b_ih)) == 0

        self.views: dict[str, Array] = {}
        for i, (letter, _) in enumerate(gates):
            block = slice(i * H, (i + 1) * H)
            self.views[f"W_{letter}"] = self.W[block]
            if module.bias:
                self.views[f"b_{letter}"] = self.b[block]
                if apart[block].any():
                    self.views[f"b_{letter}a"] = self.b_hh[block]
        self.extra = {extra: self._read(extra) for extra in cell.extra_parameters(H)}
        self.views.update(self.extra)

    def _read(self, parameter: str) -> Array:
        return getattr(self.module, parameter + self.suffix).detach().numpy().copy()

    def store(self, changed: set[str]) -> None:
        """Write the copy back. A bias that was changed goes wholly into b_ih."""
        cell, H = self.module.cell, self.module.hidden_size
        W = self.W * self.sign[:, None]
        values = {"weight_hh": W[:, :H], "weight_ih": W[:, H:], **self.extra}
        if self.module.bias:
            new = np.repeat([f"b_{letter}" in changed for letter, _ in gates_of(cell)], H)
            b_hh_in_b = cell.input_bias(np.zeros_like(self.b), self.b_hh)
            values["bias_ih"] = np.where(new, self.b * self.sign, self._read("bias_ih"))
            values["bias_hh"] = np.where(new, self.b_hh - b_hh_in_b, self.b_hh)
        with no_grad():
            for parameter, value in values.items():
                getattr(self.module, parameter + self.suffix).copy_(from_numpy(value))


def get_weights(module: Recurrent, /, *, layer: int = 0, direction: int = 0) -> dict[str, Array]:
    """Copies of W_a and b_a, or of each gate's W_u, b_u and so on. Each W acts on [a, x]."""
    return Stacked("get_weights", module, layer, direction).views


def set_weights(module: Recurrent, /, *, layer: int = 0, direction: int = 0, **values: Any) -> None:
    """Set weights by the names of `get_weights`. One number fills a whole matrix or vector."""
    stacked = Stacked("set_weights", module, layer, direction)
    for name, given in values.items():
        if name not in stacked.views:
            raise InputError(
                f"set_weights: this {type(module).__name__} has no {name}; "
                f"it has {', '.join(stacked.views)}"
            )
        view, value = stacked.views[name], as_array(given)
        if value.shape not in ((), view.shape):
            columns = ": the columns for a, then those for x" if name.startswith("W_") else ""
            raise InputError(
                f"set_weights: {name} has shape {view.shape}{columns}. Got {value.shape}"
            )
        view[...] = value
    stacked.store(set(values))

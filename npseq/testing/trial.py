"""A call with private copies of its tensors and modules, so that a check may do as it likes."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from npseq import Tensor, from_numpy, nn
from npseq.ops.operation import Array


class Trial:
    """function(*inputs, **options) in one floating-point dtype. Call it to run it.

    `tensors` has every tensor and parameter, by the name that a failure gives it. A tensor that was
    passed twice is still one tensor, and each keeps its layout in memory.
    """

    def __init__(
        self, function: Callable, inputs: Sequence, options: dict[str, object], dtype: type
    ) -> None:
        self.dtype = np.dtype(dtype)
        self.tensors: dict[str, Tensor] = {}
        self._copies: dict[int, object] = {}
        if isinstance(owner := getattr(function, "__self__", None), nn.Module):
            self.function = getattr(self._copy("", owner), function.__name__)
        else:
            self.function = self._copy("", function)
        self.inputs = [self._copy(f"input {i}", value) for i, value in enumerate(inputs)]
        self.options = {name: self._copy(name, value) for name, value in options.items()}

    def __call__(self) -> object:
        return self.function(*self.inputs, **self.options)

    def _copy(self, name: str, value: Any) -> Any:
        if isinstance(value, tuple | list):
            parts = [self._copy(f"{name}[{i}]", part) for i, part in enumerate(value)]
            return getattr(value, "_make", type(value))(parts)  # `_make` is a named tuple's
        if isinstance(value, dict):
            return {key: self._copy(f"{name}[{key!r}]", part) for key, part in value.items()}
        if isinstance(value, Tensor | nn.Module) and id(value) not in self._copies:
            make: Callable = self._copy_tensor if isinstance(value, Tensor) else self._copy_module
            self._copies[id(value)] = make(name, value)
        return self._copies.get(id(value), value)

    def _copy_module(self, name: str, module: nn.Module) -> nn.Module:
        module = copy.deepcopy(module, self._copies)
        module = module.double() if self.dtype == np.float64 else module.float()
        known = set(self.tensors.values())
        for key, parameter in module.named_parameters():
            if parameter not in known:
                parameter.grad = None
                self.tensors[f"{name}'s {key}" if name else key] = parameter
        return module

    def _copy_tensor(self, name: str, tensor: Tensor) -> Tensor:
        x = tensor._array
        # One element of an expanded tensor cannot be nudged alone, so expand a smaller leaf.
        distinct = (
            x[(*[slice(None if stride else 1) for stride in x.strides], ...)] if x.size else x
        )
        leaf = from_numpy(_same_layout(distinct, self.dtype if x.dtype.kind == "f" else x.dtype))
        self.tensors[name] = leaf.requires_grad_(tensor.requires_grad)
        return leaf if distinct.shape == x.shape else leaf.expand(x.shape)


def _same_layout(x: Array, dtype: np.dtype) -> Array:
    """A copy whose axes lie in the same order, and with gaps if x has any."""
    order = np.argsort([-abs(stride) for stride in x.strides], kind="stable")
    dense = x.transpose(order)
    step = 1 if dense.flags.c_contiguous else 2
    memory = np.zeros(step * math.prod(x.shape), dtype)[::step].reshape(dense.shape)
    memory[...] = dense
    return memory.transpose(np.argsort(order))

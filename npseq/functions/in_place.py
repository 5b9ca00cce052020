"""In-place methods, each made from the function of the same name."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec

import numpy as np

from npseq import dtypes
from npseq.autograd.grad_mode import mode
from npseq.autograd.graph import TensorBase, set_history
from npseq.autograd.record import apply, quiet
from npseq.autograd.writes import is_tracked, write
from npseq.errors import InputError
from npseq.functions.arguments import Operand, array_of, operand
from npseq.functions.arithmetic import clone
from npseq.ops import shapes

if TYPE_CHECKING:
    from npseq.tensors import Tensor

P = ParamSpec("P")


def in_place(
    function: Callable[Concatenate[Tensor, P], Tensor], ufunc: np.ufunc | None = None
) -> Callable[Concatenate[Tensor, P], Tensor]:
    """The method that computes function(self, ...) and writes the result into self.

    `ufunc` is the same function in NumPy, for when there is nothing to record or convert.
    """
    name = f"{function.__name__}_"

    def method(self: Tensor, /, *args: Any, **options: Any) -> Tensor:
        if ufunc and len(args) == 1 and _updated_directly(ufunc, self, args[0], **options):
            return self
        old = self
        if any(map(is_tracked, (self, *args, *options.values()))):
            old = clone(self)  # backward may need the values that are about to go
            args = tuple([old if arg is self else arg for arg in args])
        result = function(old, *args, **options)
        x, y = self._array, result._array
        if y.shape != x.shape:
            raise InputError(f"{name}: the result has shape {y.shape}, but the tensor {x.shape}")
        dtypes.check_can_store(name, y.dtype, x.dtype)
        write(self, (...,), result)
        return self

    method.__name__, method.__doc__ = name, f"`{function.__name__}`, in place."
    return method


def _updated_directly(ufunc: np.ufunc, target: Tensor, other: Any, **options: Any) -> bool:
    """Do a plain update, such as an optimizer written by hand makes, with no array in between."""
    x, y = target._array, other._array if isinstance(other, TensorBase) else other
    alpha = options.pop("alpha", 1) if ufunc in (np.add, np.subtract) else 1
    fits = type(y) in (float, int) or (y is not other and (y.shape, y.dtype) == (x.shape, x.dtype))
    if not (fits and x.dtype.kind == "f" and x.flags.writeable and type(alpha) in (float, int)):
        return False
    if options or mode.checking:  # `detect_anomaly` sees only what goes through an operation
        return False
    if is_tracked(target) or is_tracked(target._base) or is_tracked(other):
        return False
    quiet.copy().run(lambda: ufunc(x, y if alpha == 1 else alpha * y, x))
    target._writes[0] += 1
    return True


def in_place_view(
    function: Callable[Concatenate[Tensor, P], Tensor],
) -> Callable[Concatenate[Tensor, P], Tensor]:
    """The method that turns self into the view function(self, ...). No value changes."""
    name = f"{function.__name__}_"

    def method(self: Tensor, /, *args: Any, **options: Any) -> Tensor:
        if is_tracked(self) and self._node is None:
            raise InputError(f"{name}: cannot reshape a leaf that requires grad in place")
        result = function(self, *args, **options)
        self._array = result._array
        if result._node is not None:
            set_history(self, result._node)
        return self

    method.__name__, method.__doc__ = name, f"`{function.__name__}`, in place."
    return method


def copy_(input: Tensor, src: Tensor, non_blocking: bool = False) -> Tensor:
    """Write the values of `src`, broadcast and converted to this tensor's dtype."""
    source, shape = operand("copy_", src), input._array.shape
    if isinstance(source, TensorBase) and source._array.shape != shape:
        source = apply(shapes.expand, source, shape)
    write(input, (...,), source)
    return input


def fill_(input: Tensor, value: Operand) -> Tensor:
    """Set every element to one value."""
    if isinstance(value, TensorBase) and array_of("fill_", value).ndim:
        raise InputError(f"fill_: expected one value, got shape {value._array.shape}. Use copy_")
    write(input, (...,), operand("fill_", value))
    return input


def zero_(input: Tensor) -> Tensor:
    """Set every element to 0."""
    return fill_(input, 0)

"""In-place methods, each made from the function of the same name."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec

from npseq import dtypes
from npseq.autograd.graph import TensorBase
from npseq.autograd.record import apply
from npseq.autograd.views import set_history
from npseq.autograd.writes import is_tracked, write
from npseq.errors import InputError
from npseq.functions.arguments import Operand, array_of, named, stored
from npseq.functions.arithmetic import clone
from npseq.ops import shapes

if TYPE_CHECKING:
    from npseq.tensors import Tensor

P = ParamSpec("P")


def in_place(
    function: Callable[Concatenate[Tensor, P], Tensor],
) -> Callable[Concatenate[Tensor, P], Tensor]:
    """The method that computes function(self, ...) and writes the result into self."""
    name = f"{function.__name__}_"

    def method(self: Tensor, /, *args: Any, **options: Any) -> Tensor:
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

    return named(method, name, f"`{function.__name__}`, in place.")


def in_place_view(
    function: Callable[Concatenate[Tensor, P], Tensor],
) -> Callable[Concatenate[Tensor, P], Tensor]:
    """The method that turns self into the view function(self, ...). No value changes."""
    name = f"{function.__name__}_"

    def method(self: Tensor, /, *args: P.args, **options: P.kwargs) -> Tensor:
        if is_tracked(self) and self._node is None:
            raise InputError(f"{name}: cannot reshape a leaf that requires grad in place")
        result = function(self, *args, **options)
        self._array = result._array
        if result._node is not None:
            set_history(self, result._node)
        return self

    return named(method, name, f"`{function.__name__}`, in place.")


def copy_(input: Tensor, src: Operand, non_blocking: bool = False) -> Tensor:
    """Write the values of `src`, broadcast and converted to this tensor's dtype."""
    source, shape = stored("copy_", src, input._array.dtype), input._array.shape
    if isinstance(source, TensorBase) and source._array.shape != shape:
        source = apply(shapes.expand, source, shape)
    write(input, (...,), source)
    return input


def fill_(input: Tensor, value: Operand) -> Tensor:
    """Set every element to one value."""
    if isinstance(value, TensorBase) and array_of("fill_", value).ndim:
        raise InputError(f"fill_: expected one value, got shape {value._array.shape}. Use copy_")
    write(input, (...,), stored("fill_", value, input._array.dtype))
    return input


def zero_(input: Tensor) -> Tensor:
    """Set every element to 0."""
    return fill_(input, 0)

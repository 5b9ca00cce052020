"""Convolution and max pooling, as functions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias

from npseq.autograd.record import apply
from npseq.errors import InputError, refuse_unsupported
from npseq.functions.arguments import array_of, float_array_of, same_dtype, sizes
from npseq.ops import convolution
from npseq.ops.convolution import Windows
from npseq.ops.operation import Operation, Shape

if TYPE_CHECKING:
    from npseq.tensors import Tensor

PerAxis: TypeAlias = int | Sequence[int]


def per_axis(name: str, what: str, value: PerAxis, axes: int, least: int = 1) -> Shape:
    """One integer for each axis, from one for all or one for each."""
    values = sizes((value,))
    if len(values) not in (1, axes) or min(values) < least:
        raise InputError(
            f"{name}: {what} must be {axes} integer(s) of at least {least}, got {value}"
        )
    return values * (axes // len(values))


@lru_cache(256)
def _windows(name: str, shape: Shape, axes: int, *geometry: Any) -> Windows:
    """The checked windows over an input of this shape."""
    if len(shape) not in (axes + 1, axes + 2):
        layout = "length" if axes == 1 else "height, width"
        raise InputError(
            f"{name}: expected an input (batch, channels, {layout}), got shape {shape}"
        )
    *steps, padding = geometry
    kernel, stride, dilation = (
        per_axis(name, what, value, axes)
        for what, value in zip(("kernel_size", "stride", "dilation"), steps)
    )
    if padding == "same" and max(stride) == 1:
        reach = [d * (k - 1) for k, d in zip(kernel, dilation)]
        sides = tuple((n // 2, n - n // 2) for n in reach)
    elif isinstance(padding, str) and padding != "valid":
        raise InputError(
            f"{name}: padding is numbers, 'valid', or 'same' with stride 1; got {padding!r}"
        )
    else:
        amounts = per_axis(name, "padding", 0 if padding == "valid" else padding, axes, 0)
        sides = tuple(zip(amounts, amounts))
    windows = Windows(kernel, stride, dilation, sides)
    if min(windows.counts(shape[-axes:])) < 1:
        raise InputError(
            f"{name}: the input's size {shape[-axes:]} is smaller than the kernel {kernel} "
            f"(dilation {dilation}, padding {padding}). Pad the input, or use a smaller kernel"
        )
    return windows


def _hashable(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def _batched(op: Operation, axes: int, x: Tensor, *args: Any) -> Tensor:
    if x._array.ndim == axes + 2:
        return apply(op, x, *args)
    return apply(op, x.unsqueeze(0), *args).squeeze(0)


def convolve(
    axes: int,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Any,
    padding: Any,
    dilation: Any,
) -> Tensor:
    name = f"Conv{axes}d"
    shape, filters = array_of(name, x).shape, array_of(name, weight).shape
    same_dtype(name, x._array, weight, bias)
    if len(filters) != axes + 2 or (bias is not None and bias._array.shape != filters[:1]):
        raise InputError(
            f"{name}: expected a weight (out_channels, in_channels, *kernel) of {axes + 2} axes "
            f"and a bias (out_channels,), got a weight of shape {filters}"
        )
    windows = _windows(name, shape, axes, filters[2:], *map(_hashable, (stride, dilation, padding)))
    if shape[-axes - 1] != filters[1]:
        raise InputError(
            f"{name}: input has {shape[-axes - 1]} channels but in_channels is {filters[1]} "
            f"(shape {shape}; the channels come before the length)"
        )
    return _batched(convolution.convolution, axes, x, weight, bias, windows)


def pool(axes: int, x: Tensor, kernel: Any, stride: Any, padding: Any, dilation: Any) -> Tensor:
    name = f"MaxPool{axes}d"
    geometry = map(
        _hashable, (kernel, kernel if stride in (None, (), []) else stride, dilation, padding)
    )
    windows = _windows(name, float_array_of(name, x).shape, axes, *geometry)
    if padding and any(2 * p > k for (p, _), k in zip(windows.padding, windows.kernel)):
        raise InputError(f"{name}: padding {padding} is more than half of the kernel {kernel}")
    return _batched(convolution.max_pool, axes, x, windows)


def _conv_function(axes: int) -> Any:
    def conv(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: PerAxis = 1,
        padding: PerAxis | str = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
    ) -> Tensor:
        """Slide `weight`, (out_channels, channels, *kernel), over (batch, channels, *size)."""
        refuse_unsupported(conv.__name__, groups=groups != 1)
        return convolve(axes, input, weight, bias, stride, padding, dilation)

    conv.__name__ = conv.__qualname__ = f"conv{axes}d"
    return conv


def _pool_function(axes: int) -> Any:
    def max_pool(
        input: Tensor,
        kernel_size: PerAxis,
        stride: PerAxis | None = None,
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Tensor:
        """The largest value in each window of (batch, channels, *size)."""
        refuse_unsupported(max_pool.__name__, ceil_mode=ceil_mode, return_indices=return_indices)
        return pool(axes, input, kernel_size, stride, padding, dilation)

    max_pool.__name__ = max_pool.__qualname__ = f"max_pool{axes}d"
    return max_pool


conv1d, conv2d = _conv_function(1), _conv_function(2)
max_pool1d, max_pool2d = _pool_function(1), _pool_function(2)

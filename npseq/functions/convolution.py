"""Convolution and pooling, as functions."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias

from npseq.autograd.record import apply
from npseq.errors import InputError, refuse_unsupported
from npseq.functions.arguments import array_of, float_array_of, same_dtype, sizes
from npseq.functions.shapes import cat, stack
from npseq.ops import convolution
from npseq.ops.convolution import Windows
from npseq.ops.operation import Operation, Shape

if TYPE_CHECKING:
    from npseq.tensors import Tensor

PerAxis: TypeAlias = int | Sequence[int]
_CONV = {axes: convolution.convolution.named(f"conv{axes}d") for axes in (1, 2)}
_MAX_POOL = {axes: convolution.max_pool.named(f"max_pool{axes}d") for axes in (1, 2)}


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


def _hashable(value: object) -> Hashable:
    return tuple(value) if isinstance(value, list) else value


def _batched(op: Operation, axes: int, x: Tensor, *args: object) -> Tensor:
    if x._array.ndim == axes + 2:
        return apply(op, x, *args)
    return apply(op, x.unsqueeze(0), *args).squeeze(0)


def convolve(
    axes: int,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: PerAxis,
    padding: PerAxis | str,
    dilation: PerAxis,
    groups: int,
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
    check_groups(name, groups, filters[0])
    if shape[-axes - 1] != filters[1] * groups:
        raise InputError(
            f"{name}: input has {shape[-axes - 1]} channels but in_channels is "
            f"{filters[1] * groups} (shape {shape}; the channels come before the length)"
        )
    if groups == 1:
        return _batched(_CONV[axes], axes, x, weight, bias, windows)
    if filters[1] == 1:  # each filter reads one channel
        x = x if filters[0] == groups else x.repeat_interleave(filters[0] // groups, -axes - 1)
        return _batched(convolution.depthwise_convolution, axes, x, weight, bias, windows)
    biases = [None] * groups if bias is None else bias.chunk(groups)
    parts = zip(x.chunk(groups, -axes - 1), weight.chunk(groups), biases)
    return cat([_batched(_CONV[axes], axes, *p, windows) for p in parts], -axes - 1)


def check_groups(name: str, groups: int, *channels: int) -> None:
    if groups < 1 or any(n % groups for n in channels):
        raise InputError(f"{name}: groups={groups} must divide the numbers of channels, {channels}")


def _pooling_windows(name: str, axes: int, x: Tensor, *geometry: PerAxis | None) -> Windows:
    kernel, stride, padding, dilation = geometry
    steps = kernel, kernel if stride in (None, (), []) else stride, dilation, padding
    windows = _windows(name, float_array_of(name, x).shape, axes, *map(_hashable, steps))
    if padding and any(2 * p > k for (p, _), k in zip(windows.padding, windows.kernel)):
        raise InputError(f"{name}: padding {padding} is more than half of the kernel {kernel}")
    return windows


def pool(axes: int, x: Tensor, *geometry: PerAxis | None) -> Tensor:
    windows = _pooling_windows(f"MaxPool{axes}d", axes, x, *geometry)
    return _batched(_MAX_POOL[axes], axes, x, windows)


def avg_pool1d(
    input: Tensor,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window of (batch, channels, length), by a depthwise convolution."""
    refuse_unsupported("avg_pool1d", ceil_mode=ceil_mode)
    windows = _pooling_windows("AvgPool1d", 1, input, kernel_size, stride, padding, 1)
    (size,) = windows.kernel

    def sums(x: Tensor) -> Tensor:
        ones = x.new_ones(x.shape[-2], 1, size)
        return _batched(convolution.depthwise_convolution, 1, x, ones, None, windows)

    return sums(input) / (size if count_include_pad else sums(input.new_ones(1, input.shape[-1])))


def adaptive_pool(
    name: str, x: Tensor, output_size: PerAxis, reduce: Callable[[Tensor], Tensor]
) -> Tensor:
    """Window i of m over a length n runs from ⌊i n / m⌋ to ⌈(i + 1) n / m⌉."""
    shape, (m,) = float_array_of(name, x).shape, per_axis(name, "output_size", output_size, 1)
    if len(shape) not in (2, 3) or not (n := shape[-1]):
        raise InputError(f"{name}: expected an input (batch, channels, length), got shape {shape}")
    if n % m == 0:
        return reduce(x.unflatten(-1, (m, n // m)))
    return stack([reduce(x[..., i * n // m : -(-(i + 1) * n // m)]) for i in range(m)], -1)


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PerAxis = 1,
    padding: PerAxis | str = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Tensor:
    """Slide `weight`, (filters, channels / groups, kernel), along (batch, channels, length).

    Each group of filters sees only its own group of channels.
    """
    return convolve(1, input, weight, bias, stride, padding, dilation, groups)


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PerAxis = 1,
    padding: PerAxis | str = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Tensor:
    """As `conv1d`, over (batch, channels, height, width)."""
    return convolve(2, input, weight, bias, stride, padding, dilation, groups)


def max_pool1d(
    input: Tensor,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor:
    """The largest value in each window of (batch, channels, length)."""
    refuse_unsupported("max_pool1d", ceil_mode=ceil_mode, return_indices=return_indices)
    return pool(1, input, kernel_size, stride, padding, dilation)


def max_pool2d(
    input: Tensor,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor:
    """The largest value in each window of (batch, channels, height, width)."""
    refuse_unsupported("max_pool2d", ceil_mode=ceil_mode, return_indices=return_indices)
    return pool(2, input, kernel_size, stride, padding, dilation)

"""Convolution, pooling and padding, as layers."""

from collections.abc import Sequence
from typing import ClassVar

from npseq.devices import Device
from npseq.dtypes import DType
from npseq.functions.arguments import sizes
from npseq.functions.convolution import (
    PerAxis,
    adaptive_pool,
    check_groups,
    convolve,
    per_axis,
    pool,
)
from npseq.nn import functional as F
from npseq.nn.linear import Affine
from npseq.nn.module import Module
from npseq.tensors import Tensor


class _Conv(Affine):
    _only_defaults = {"padding_mode": "zeros"}
    axes: ClassVar[int]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PerAxis,
        stride: PerAxis = 1,
        padding: PerAxis | str = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        name, axes = type(self).__name__, self.axes
        check_groups(name, groups, in_channels, out_channels)
        self.groups, self.padding_mode = groups, padding_mode
        self.in_channels, self.out_channels = in_channels, out_channels
        self.kernel_size = per_axis(name, "kernel_size", kernel_size, axes)
        self.stride = per_axis(name, "stride", stride, axes)
        self.dilation = per_axis(name, "dilation", dilation, axes)
        self.padding: Sequence[int] | str = (
            padding if isinstance(padding, str) else per_axis(name, "padding", padding, axes, 0)
        )
        super().__init__(
            (out_channels, in_channels // groups, *self.kernel_size), bias, device, dtype
        )

    def forward(self, input: Tensor) -> Tensor:
        geometry = self.stride, self.padding, self.dilation, self.groups
        return convolve(self.axes, input, self.weight, self.bias, *geometry)

    def extra_repr(self) -> str:
        return (
            f"{self.in_channels}, {self.out_channels}, kernel_size={self.kernel_size}, "
            f"stride={self.stride}, padding={self.padding}, dilation={self.dilation}"
        ) + f", groups={self.groups}" * (self.groups != 1)


class Conv1d(_Conv):
    """Slides filters along (batch, in_channels, length), giving (batch, out_channels, length′).

    length′ = ⌊(length + 2 · padding − dilation · (kernel_size − 1) − 1) / stride⌋ + 1

    Each of `groups` groups of filters sees only its own group of channels. With as many groups as
    channels, the convolution is depthwise.
    """

    axes = 1


class Conv2d(_Conv):
    """As `Conv1d`, over (batch, in_channels, height, width)."""

    axes = 2


class _MaxPool(Module):
    _only_defaults = {"return_indices": False, "ceil_mode": False}
    axes: ClassVar[int]

    def __init__(
        self,
        kernel_size: PerAxis,
        stride: PerAxis | None = None,
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.return_indices, self.ceil_mode = return_indices, ceil_mode
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding, self.dilation = padding, dilation

    def forward(self, input: Tensor) -> Tensor:
        return pool(self.axes, input, self.kernel_size, self.stride, self.padding, self.dilation)

    def extra_repr(self) -> str:
        return f"kernel_size={self.kernel_size}, stride={self.stride}, padding={self.padding}"


class MaxPool1d(_MaxPool):
    """The largest value in each window along (batch, channels, length)."""

    axes = 1


class MaxPool2d(_MaxPool):
    """The largest value in each window over (batch, channels, height, width)."""

    axes = 2


class AvgPool1d(Module):
    """The mean of each window along (batch, channels, length)."""

    _only_defaults = {"ceil_mode": False}

    def __init__(
        self,
        kernel_size: PerAxis,
        stride: PerAxis | None = None,
        padding: PerAxis = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__()
        self.kernel_size, self.padding = sizes((kernel_size,)), sizes((padding,))
        self.stride = self.kernel_size if stride is None else sizes((stride,))
        self.ceil_mode, self.count_include_pad = ceil_mode, count_include_pad

    def forward(self, input: Tensor) -> Tensor:
        geometry = self.kernel_size, self.stride, self.padding
        return F.avg_pool1d(input, *geometry, count_include_pad=self.count_include_pad)

    def extra_repr(self) -> str:
        return f"kernel_size={self.kernel_size}, stride={self.stride}, padding={self.padding}"


class AdaptiveAvgPool1d(Module):
    """The means of `output_size` windows that cover (batch, channels, any length)."""

    def __init__(self, output_size: PerAxis) -> None:
        super().__init__()
        self.output_size = output_size

    def forward(self, input: Tensor) -> Tensor:
        return adaptive_pool("AdaptiveAvgPool1d", input, self.output_size, lambda x: x.mean(-1))

    def extra_repr(self) -> str:
        return f"output_size={self.output_size}"


class AdaptiveMaxPool1d(Module):
    """As `AdaptiveAvgPool1d`, with the largest value of each window."""

    _only_defaults = {"return_indices": False}

    def __init__(self, output_size: PerAxis, return_indices: bool = False) -> None:
        super().__init__()
        self.output_size, self.return_indices = output_size, return_indices

    def forward(self, input: Tensor) -> Tensor:
        return adaptive_pool("AdaptiveMaxPool1d", input, self.output_size, lambda x: x.max(-1)[0])

    def extra_repr(self) -> str:
        return f"output_size={self.output_size}"


class ZeroPad2d(Module):
    """Zeros round the last two axes: one count for all sides, or (left, right, top, bottom)."""

    def __init__(self, padding: PerAxis) -> None:
        super().__init__()
        counts = sizes((padding,))
        self.padding = counts * 4 if len(counts) == 1 else counts

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding)

    def extra_repr(self) -> str:
        return str(self.padding)

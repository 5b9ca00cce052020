"""Convolution and max pooling, as layers."""

from collections.abc import Sequence
from typing import ClassVar

from npseq.devices import Device
from npseq.dtypes import DType
from npseq.functions.convolution import PerAxis, convolve, per_axis, pool
from npseq.nn.linear import Affine
from npseq.nn.module import Module
from npseq.tensors import Tensor


class _Conv(Affine):
    _only_defaults = {"groups": 1, "padding_mode": "zeros"}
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
        self.groups, self.padding_mode = groups, padding_mode
        self.in_channels, self.out_channels = in_channels, out_channels
        self.kernel_size = per_axis(name, "kernel_size", kernel_size, axes)
        self.stride = per_axis(name, "stride", stride, axes)
        self.dilation = per_axis(name, "dilation", dilation, axes)
        self.padding: Sequence[int] | str = (
            padding if isinstance(padding, str) else per_axis(name, "padding", padding, axes, 0)
        )
        super().__init__((out_channels, in_channels, *self.kernel_size), bias, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        geometry = self.stride, self.padding, self.dilation
        return convolve(self.axes, input, self.weight, self.bias, *geometry)

    def extra_repr(self) -> str:
        return (
            f"{self.in_channels}, {self.out_channels}, kernel_size={self.kernel_size}, "
            f"stride={self.stride}, padding={self.padding}, dilation={self.dilation}"
        )


class Conv1d(_Conv):
    """Slides filters along (batch, in_channels, length), giving (batch, out_channels, length′).

    length′ = ⌊(length + 2 · padding − dilation · (kernel_size − 1) − 1) / stride⌋ + 1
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

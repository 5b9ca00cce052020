"""The linear layer, and two without weights that often stand beside it."""

import math
from collections.abc import Sequence

from npseq.devices import Device
from npseq.dtypes import DType
from npseq.nn import functional as F
from npseq.nn import init
from npseq.nn.module import Module
from npseq.nn.parameter import Parameter, blank
from npseq.tensors import Tensor


class Affine(Module):
    """A weight with one row for each output, and a bias. Both start uniform in ±1/√fan_in."""

    bias: Parameter  # or None, with bias=False

    def __init__(self, shape: Sequence[int], bias: bool, device: Device, dtype: DType) -> None:
        super().__init__()
        self.weight = blank(*shape, device=device, dtype=dtype)
        self.register_parameter("bias", blank(shape[0], dtype=dtype) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        fan_in = math.prod(self.weight.shape[1:])
        bound = 1 / math.sqrt(fan_in) if fan_in else 0
        init.uniform_(self.weight, -bound, bound)
        if self.bias is not None:
            init.uniform_(self.bias, -bound, bound)


class Linear(Affine):
    """y = x Wᵀ + b,  from (..., in_features) to (..., out_features)."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        self.in_features, self.out_features = in_features, out_features
        super().__init__((out_features, in_features), bias, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        shape = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{shape}, bias={self.bias is not None}"


class Flatten(Module):
    """Merges the axes from start_dim to end_dim."""

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: Tensor) -> Tensor:
        return input.flatten(self.start_dim, self.end_dim)


class Identity(Module):
    """Returns its input. It takes any arguments, so it can stand in for any layer."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__()

    def forward(self, input: Tensor) -> Tensor:
        return input

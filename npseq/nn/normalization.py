"""Normalization, as layers."""

from collections.abc import Sequence

from npseq.devices import Device
from npseq.dtypes import DType
from npseq.errors import InputError
from npseq.functions.arguments import array_of, sizes
from npseq.functions.creation import ones, tensor, zeros
from npseq.nn import functional as F
from npseq.nn import init
from npseq.nn.module import Module
from npseq.nn.parameter import Parameter, blank
from npseq.tensors import Tensor


class _Norm(Module):
    """A scale γ that starts at 1, and a shift β that starts at 0."""

    weight: Parameter  # or None, where the options leave it out
    bias: Parameter

    def _add(self, shape: Sequence[int], device: Device, dtype: DType, **wanted: bool) -> None:
        for name in wanted:
            self.register_parameter(
                name, blank(*shape, device=device, dtype=dtype) if wanted[name] else None
            )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for name, fill in (("weight", init.ones_), ("bias", init.zeros_)):
            if (parameter := getattr(self, name, None)) is not None:
                fill(parameter)


class LayerNorm(_Norm):
    """y = γ · (x − μ) / √(σ² + ε) + β,  with μ and σ taken over the last axes of each sample."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        self.normalized_shape = shape = sizes((normalized_shape,))
        self.eps, self.elementwise_affine = eps, elementwise_affine
        self._add(shape, device, dtype, weight=elementwise_affine, bias=elementwise_affine and bias)

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        return f"{self.normalized_shape}, eps={self.eps}"


class RMSNorm(_Norm):
    """y = γ · x / √(mean(x²) + ε),  with the mean taken over the last axes of each sample."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        self.normalized_shape = sizes((normalized_shape,))
        self.eps, self.elementwise_affine = eps, elementwise_affine
        self._add(self.normalized_shape, device, dtype, weight=elementwise_affine)

    def forward(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, self.normalized_shape, self.weight, self.eps)

    def extra_repr(self) -> str:
        return f"{self.normalized_shape}, eps={self.eps}"


class BatchNorm1d(_Norm):
    """y = γ · (x − μ) / √(σ² + ε) + β,  for each channel of (batch, channels[, length]).

    In training, μ and σ are the batch's, and running averages of them are kept for `eval()`. Each
    batch has the weight `momentum` in those; with None, all batches weigh the same.
    """

    running_mean: Tensor  # or None, with track_running_stats=False
    running_var: Tensor
    num_batches_tracked: Tensor

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Device = None,
        dtype: DType = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        for name, start in (
            ("running_mean", zeros(num_features, dtype=dtype)),
            ("running_var", ones(num_features, dtype=dtype)),
            ("num_batches_tracked", tensor(0)),
        ):
            self.register_buffer(name, start if track_running_stats else None)
        self._add([num_features], device, dtype, weight=affine, bias=affine and bias)

    def reset_running_stats(self) -> None:
        if self.track_running_stats:
            self.running_mean.zero_()
            self.running_var.fill_(1)
            self.num_batches_tracked.zero_()

    def reset_parameters(self) -> None:
        self.reset_running_stats()
        super().reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        shape = array_of("BatchNorm1d", input).shape
        if len(shape) not in (2, 3) or shape[1] != self.num_features:
            raise InputError(
                f"BatchNorm1d: expected an input (batch, {self.num_features}) or (batch, "
                f"{self.num_features}, length), got shape {shape}. The channels are axis 1"
            )
        has_averages = self.running_mean is not None
        learns = self.training and self.track_running_stats and has_averages
        momentum = self.momentum
        if momentum is None:
            momentum = 1 / (int(self.num_batches_tracked) + 1) if learns else 0
        mean, var = (
            (self.running_mean, self.running_var) if learns or not self.training else (None, None)
        )
        from_batch = self.training or not has_averages
        y = F.batch_norm(input, mean, var, self.weight, self.bias, from_batch, momentum, self.eps)
        if learns:
            self.num_batches_tracked.fill_(int(self.num_batches_tracked) + 1)
        return y

    def extra_repr(self) -> str:
        return f"{self.num_features}, eps={self.eps}, momentum={self.momentum}"

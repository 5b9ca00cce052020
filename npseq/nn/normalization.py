"""Normalization, as a layer."""

from collections.abc import Sequence

from npseq.devices import Device
from npseq.dtypes import DType
from npseq.functions.arguments import sizes
from npseq.nn import functional as F
from npseq.nn import init
from npseq.nn.module import Module
from npseq.nn.parameter import Parameter, blank
from npseq.tensors import Tensor


class LayerNorm(Module):
    """y = γ · (x − μ) / √(σ² + ε) + β,  with μ and σ taken over the last axes of each sample."""

    weight: Parameter  # or None, where the options leave it out
    bias: Parameter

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
        for name, wanted in (("weight", elementwise_affine), ("bias", elementwise_affine and bias)):
            self.register_parameter(
                name, blank(*shape, device=device, dtype=dtype) if wanted else None
            )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        if self.weight is not None:
            init.ones_(self.weight)
        if self.bias is not None:
            init.zeros_(self.bias)

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        return f"{self.normalized_shape}, eps={self.eps}"

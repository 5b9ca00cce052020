"""The basic layers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from npseq.autograd.grad_mode import no_grad
from npseq.errors import InputError, check_probability, refuse_unsupported
from npseq.functions.arguments import sizes
from npseq.functions.creation import empty
from npseq.functions.indexing import padding_row
from npseq.nn import functional as F
from npseq.nn import init
from npseq.nn.module import Module, Parameter
from npseq.tensors import Tensor


def blank(*shape: int, device: Any = None, dtype: Any = None) -> Parameter:
    """A parameter that `reset_parameters` will fill."""
    return Parameter(empty(shape, device=device, dtype=dtype))


class Affine(Module):
    """A weight with one row for each output, and a bias. Both start uniform in ±1/√fan_in."""

    def __init__(self, shape: Sequence[int], bias: bool, device: Any, dtype: Any) -> None:
        super().__init__()
        self.weight = blank(*shape, device=device, dtype=dtype)
        self.bias: Any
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
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.in_features, self.out_features = in_features, out_features
        super().__init__((out_features, in_features), bias, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        shape = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{shape}, bias={self.bias is not None}"


class Embedding(Module):
    """A table with a vector for each id: from ids (...) to (..., embedding_dim).

    The row at `padding_idx` starts as zeros and is not trained.
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        refuse_unsupported(
            "Embedding",
            max_norm=max_norm is not None,
            scale_grad_by_freq=scale_grad_by_freq,
            sparse=sparse,
        )
        self.num_embeddings, self.embedding_dim = shape = num_embeddings, embedding_dim
        self.padding_idx = padding_row(padding_idx, num_embeddings)
        if _weight is not None and _weight.shape != shape:
            raise InputError(f"Embedding: expected weights of shape {shape}, got {_weight.shape}")
        table = empty(shape, device=device, dtype=dtype) if _weight is None else _weight
        self.weight = Parameter(table, requires_grad=not _freeze)
        if _weight is None:
            self.reset_parameters()

    @no_grad()
    def reset_parameters(self) -> None:
        self.weight.normal_()
        if self.padding_idx is not None:
            self.weight[self.padding_idx] = 0

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor,
        freeze: bool = True,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
    ) -> Embedding:
        """A layer on this (ids, width) table, which is not trained unless freeze=False."""
        if embeddings.ndim != 2:
            raise InputError(f"Embedding: expected a table of two axes, got {embeddings.shape}")
        rows, width = embeddings.shape
        options = max_norm, norm_type, scale_grad_by_freq, sparse
        return cls(rows, width, padding_idx, *options, embeddings, freeze)

    def forward(self, input: Tensor) -> Tensor:
        return F.embedding(input, self.weight, self.padding_idx)

    def extra_repr(self) -> str:
        padding = "" if self.padding_idx is None else f", padding_idx={self.padding_idx}"
        return f"{self.num_embeddings}, {self.embedding_dim}{padding}"


class LayerNorm(Module):
    """y = γ · (x − μ) / √(σ² + ε) + β,  with μ and σ taken over the last axes of each sample."""

    weight: Any
    bias: Any

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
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


class Dropout(Module):
    """In training, zeroes each element with probability p, and scales the rest by 1/(1 − p)."""

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__()
        check_probability("Dropout", p)
        self.p, self.inplace = p, inplace

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout(input, self.p, self.training, self.inplace)

    def extra_repr(self) -> str:
        return f"p={self.p}, inplace={self.inplace}"


class Flatten(Module):
    """Merges the axes from start_dim to end_dim."""

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: Tensor) -> Tensor:
        return input.flatten(self.start_dim, self.end_dim)


class Identity(Module):
    """Returns its input. It takes any arguments, so it can stand in for any layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Tensor) -> Tensor:
        return input

"""The table of word vectors."""

from typing import Self

from npseq.autograd.grad_mode import no_grad
from npseq.devices import Device
from npseq.dtypes import DType
from npseq.errors import InputError
from npseq.functions.indexing import padding_row
from npseq.nn import functional as F
from npseq.nn.module import Module
from npseq.nn.parameter import Parameter, blank
from npseq.tensors import Tensor


class Embedding(Module):
    """A table with a vector for each id: from ids (...) to (..., embedding_dim).

    The row at `padding_idx` starts as zeros and is not trained.
    """

    _only_defaults = {"max_norm": None, "scale_grad_by_freq": False, "sparse": False}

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
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        self.max_norm, self.scale_grad_by_freq, self.sparse = max_norm, scale_grad_by_freq, sparse
        self.num_embeddings, self.embedding_dim = shape = num_embeddings, embedding_dim
        self.padding_idx = padding_row(padding_idx, num_embeddings)
        if _weight is not None and _weight.shape != shape:
            raise InputError(f"Embedding: expected weights of shape {shape}, got {_weight.shape}")
        table = blank(*shape, device=device, dtype=dtype) if _weight is None else _weight
        self.weight = Parameter(table, requires_grad=not _freeze)
        if _weight is None:
            self.reset_parameters()

    @no_grad()
    def reset_parameters(self) -> None:
        self.weight.normal_()
        if self.padding_idx is not None:
            self.weight[..., self.padding_idx, :] = 0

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
    ) -> Self:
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

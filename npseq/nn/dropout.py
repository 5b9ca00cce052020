"""Dropout, as a layer."""

from npseq.errors import check_probability
from npseq.nn import functional as F
from npseq.nn.module import Module
from npseq.tensors import Tensor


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

"""The tensors that a module trains."""

from typing import Self

from npseq.autograd.graph import wrap
from npseq.devices import Device
from npseq.dtypes import DType
from npseq.functions.arguments import array_of
from npseq.functions.creation import empty
from npseq.tensors import Tensor


class Parameter(Tensor):
    """A tensor that a module trains. It shares the memory of `data`."""

    __slots__ = ()

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        data = Tensor() if data is None else data
        wrap(array_of("Parameter", data), data._writes, into=self)
        self.requires_grad_(requires_grad)

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        twin = super().__deepcopy__(memo)
        twin._grad = None  # a copied model starts without gradients
        return twin

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"


def blank(*shape: int, device: Device = None, dtype: DType = None) -> Parameter:
    """A parameter that `reset_parameters` will fill."""
    return Parameter(empty(shape, device=device, dtype=dtype))

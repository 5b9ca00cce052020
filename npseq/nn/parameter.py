"""The tensors that a module trains."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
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


_is_hollow = ContextVar("is_hollow", default=False)


def blank(*shape: int, device: Device = None, dtype: DType = None) -> Parameter:
    """A parameter that `reset_parameters` will fill."""
    return Parameter(empty((0, *shape) if _is_hollow.get() else shape, device=device, dtype=dtype))


@contextmanager
def hollow() -> Iterator[None]:
    """For a model whose weights will be loaded. In this block each parameter gets a first axis of
    length 0, so there is nothing to draw, to store or to copy. Then call `fill_hollow` on each."""
    token = _is_hollow.set(True)
    try:
        yield
    finally:
        _is_hollow.reset(token)


def fill_hollow(parameter: Parameter) -> None:
    """Give it its true shape, on a single zero, for `load_state_dict(assign=True)` to replace."""
    parameter.data = parameter.new_zeros(()).expand(parameter.shape[1:])

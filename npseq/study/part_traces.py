"""What the trace of any one layer offers, and the simplest such trace: an embedding's."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import Generic, Self, TypeAlias, TypeVar

import numpy as np

from npseq import Tensor, nn
from npseq.errors import InputError
from npseq.ops.operation import Array

Call = TypeVar("Call")
Key: TypeAlias = str | tuple[str, int] | tuple[str, int, int]


def unpacked(key: Key) -> tuple[str, int, int | None]:
    """(name, layer, direction or head)"""
    if not isinstance(key, tuple):
        return key, 0, None
    if len(key) not in (2, 3):
        raise InputError(f"trace: expected [name, layer, direction or head], got {list(key)}")
    return key[0], key[1], key[2] if len(key) == 3 else None


def no_name(name: str, names: list[str]) -> InputError:
    return InputError(f"trace: there is no {name!r}; the names are {', '.join(names)}")


def no_gradient(name: str) -> InputError:
    return InputError(f"trace: no gradient has reached {name!r} yet. Call backward() first")


def nothing_recorded() -> InputError:
    return InputError("trace: nothing was recorded. Call the layer inside the `with` block")


class PartTrace(ABC, Generic[Call]):
    """What one layer of a model did in each of its calls."""

    layers = 1

    def __init__(self) -> None:
        self._calls: list[Call] = []

    @property
    @abstractmethod
    def names(self) -> list[str]: ...

    @abstractmethod
    def _read(self, name: str, layer: int, within: int | None, /) -> Array:
        """The calls' values, joined."""

    @property
    def calls(self) -> list[Self]:
        """A trace of each call alone."""
        alone = [copy(self) for _ in self._calls]
        for trace, call in zip(alone, self._calls):
            trace._calls = [call]
        return alone

    def __getitem__(self, key: Key) -> Array:
        name, layer, within = unpacked(key)
        if name not in self.names:
            raise no_name(name, self.names)
        if layer not in range(self.layers):
            raise InputError(f"trace: the layers are {list(range(self.layers))}, got {layer!r}")
        if not self._calls:
            raise nothing_recorded()
        return self._read(name, layer, within)

    def __repr__(self) -> str:
        return f"<trace of {', '.join(self.names)}; calls: {len(self._calls)}>"


class EmbeddingTrace(PartTrace[Array]):
    """`trace["ids"]` is what the model really read, with any SOS that it put in front itself."""

    def __init__(self, module: nn.Embedding) -> None:
        super().__init__()
        self._module = module

    @property
    def names(self) -> list[str]:
        return ["ids"]

    @contextmanager
    def recording(self) -> Iterator[None]:
        def note(_: nn.Module, args: tuple[Tensor], named: dict[str, Tensor], __: Tensor) -> None:
            self._calls.append([*args, *named.values()][0].numpy().copy())

        with self._module.register_forward_hook(note, with_kwargs=True):
            yield

    def _read(self, name: str, layer: int, within: int | None) -> Array:
        first, *later = self._calls
        if any(ids.shape != (*first.shape[:-1], 1) for ids in later):
            raise InputError("trace: the calls are not steps (batch, 1). Read one: .calls[i][name]")
        return np.concatenate(self._calls, -1) if later else first.copy()

"""Modules that hold other modules."""

from __future__ import annotations

from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from itertools import count
from typing import TYPE_CHECKING, Any, Generic, Self, SupportsIndex, TypeVar, overload

from npseq.nn.module import Module
from npseq.tensors import Tensor

if TYPE_CHECKING:  # which has these extensions built in
    import typing_extensions

    M = typing_extensions.TypeVar("M", bound=Module, default=Module, covariant=True)
else:
    M = TypeVar("M")


class _Series(Module, Generic[M]):
    """Modules in order, with a list's methods."""

    def __len__(self) -> int:
        return len(self._by_kind[Module])

    def __iter__(self) -> Iterator[M]:
        return iter(self._by_kind[Module].values())

    @overload
    def __getitem__(self, i: SupportsIndex) -> M: ...
    @overload
    def __getitem__(self, i: slice) -> Self: ...
    def __getitem__(self, i: SupportsIndex | slice) -> Module:
        if not isinstance(i, slice):
            return list(self)[i]
        part = dict(list(self._modules.items())[i])
        return Sequential(part) if isinstance(self, Sequential) else ModuleList(part.values())

    def __setitem__(self, i: int, module: Module) -> None:
        self.add_module(list(self._modules)[i], module)

    def __delitem__(self, i: int | slice) -> None:
        modules = list(self)
        del modules[i]
        self._renumber(modules)

    def append(self, module: Module) -> Self:
        free = next(str(n) for n in count(len(self)) if str(n) not in self._modules)
        self.add_module(free, module)
        return self

    def extend(self, modules: Iterable[Module]) -> Self:
        for module in list(modules):
            self.append(module)
        return self

    def __iadd__(self, modules: Iterable[Module]) -> Self:
        return self.extend(modules)

    def insert(self, index: int, module: Module) -> Self:
        self._renumber([*list(self)[:index], module, *list(self)[index:]])
        return self

    def _renumber(self, modules: Iterable[Module]) -> None:
        checked = ModuleList(modules)
        self._modules.clear()
        self.extend(checked)


class ModuleList(_Series[M]):
    """A list whose modules are trained and saved with their owner."""

    def __init__(self, modules: Iterable[M] | None = None) -> None:
        super().__init__()
        self.extend(modules or ())


class Sequential(_Series[M]):
    """Calls its modules in turn. Give them one by one, or as a dict of names."""

    def __init__(self, *args: M | Mapping[str, M]) -> None:
        super().__init__()
        named = args[0] if len(args) == 1 and isinstance(args[0], Mapping) else None
        for name, module in enumerate(args) if named is None else named.items():
            self._modules[str(name)] = module

    def forward(self, input: Any) -> Tensor:
        for module in self:
            input = module(input)
        return input


class ModuleDict(Module, Generic[M]):
    """A dict whose modules are trained and saved with their owner."""

    def __init__(self, modules: Mapping[str, M] | Iterable[tuple[str, M]] | None = None) -> None:
        super().__init__()
        self.update(modules or {})

    def __getitem__(self, key: str) -> M:
        return self._by_kind[Module][key]

    def __setitem__(self, key: str, module: Module) -> None:
        self.add_module(key, module)

    def __delitem__(self, key: str) -> None:
        del self._modules[key]

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def keys(self) -> KeysView[str]:
        return self._by_kind[Module].keys()

    def values(self) -> ValuesView[M]:
        return self._by_kind[Module].values()

    def items(self) -> ItemsView[str, M]:
        return self._by_kind[Module].items()

    def update(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]]) -> None:
        self._modules.update(modules)

"""Modules that hold other modules, or parameters."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from itertools import count
from typing import TYPE_CHECKING, Any, Generic, Self, SupportsIndex, TypeVar, overload

from npseq.nn.module import Module
from npseq.nn.parameter import Parameter
from npseq.tensors import Tensor

if TYPE_CHECKING:  # which has these extensions built in
    import typing_extensions

    M = typing_extensions.TypeVar("M", bound=Module, default=Module, covariant=True)
else:
    M = TypeVar("M")
T = TypeVar("T", covariant=True)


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


class _Table(Module, Generic[T]):
    """The members of one kind, with a dict's methods."""

    _kind: type

    def __getitem__(self, key: str) -> T:
        return self._by_kind[self._kind][key]

    def __delitem__(self, key: str) -> None:
        del self._by_kind[self._kind][key]
        vars(self).pop(key, None)

    def __len__(self) -> int:
        return len(self.keys())

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def keys(self) -> KeysView[str]:
        return self._by_kind[self._kind].keys()

    def values(self) -> ValuesView[T]:
        return self._by_kind[self._kind].values()

    def items(self) -> ItemsView[str, T]:
        return self._by_kind[self._kind].items()

    def pop(self, key: str) -> T:
        member = self[key]
        del self[key]
        return member


class ModuleDict(_Table[M]):
    """A dict whose modules are trained and saved with their owner."""

    _kind = Module

    def __init__(self, modules: Mapping[str, M] | Iterable[tuple[str, M]] | None = None) -> None:
        super().__init__()
        self.update(modules or {})

    def __setitem__(self, key: str, module: Module) -> None:
        self.add_module(key, module)

    def update(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]]) -> None:
        self._modules.update(modules)


def _as_parameter(value: Tensor | None) -> Parameter | None:
    return value if value is None or isinstance(value, Parameter) else Parameter(value)


def _listing(module: Module) -> str:
    named = module._by_kind[Parameter].items()
    return ", ".join(f"{name}: {p if p is None else tuple(p.shape)}" for name, p in named)


class ParameterDict(_Table[Parameter]):
    """A dict whose tensors are trained and saved with their owner."""

    _kind = Parameter
    extra_repr = _listing

    def __init__(
        self, parameters: Mapping[str, Tensor] | Iterable[tuple[str, Tensor]] | None = None
    ) -> None:
        super().__init__()
        self.update(parameters or {})

    def __setitem__(self, key: str, value: Tensor | None) -> None:
        self.register_parameter(key, _as_parameter(value))

    def get(self, key: str, default: Parameter | None = None) -> Parameter | None:
        return self._by_kind[Parameter].get(key, default)

    def update(self, parameters: Mapping[str, Tensor] | Iterable[tuple[str, Tensor]]) -> None:
        """A plain dict goes in by sorted key, as in PyTorch."""
        given = dict(parameters)
        is_plain = isinstance(parameters, Mapping) and not isinstance(parameters, OrderedDict)
        for key in sorted(given) if is_plain else given:
            self[key] = given[key]


class ParameterList(Module):
    """A list whose tensors are trained and saved with their owner."""

    extra_repr = _listing

    def __init__(self, values: Iterable[Tensor] | None = None) -> None:
        super().__init__()
        self.extend(() if values is None else values)

    def __len__(self) -> int:
        return len(self._by_kind[Parameter])

    def __iter__(self) -> Iterator[Parameter]:
        return iter(self._by_kind[Parameter].values())

    @overload
    def __getitem__(self, i: SupportsIndex) -> Parameter: ...
    @overload
    def __getitem__(self, i: slice) -> ParameterList: ...
    def __getitem__(self, i: SupportsIndex | slice) -> Parameter | ParameterList:
        return ParameterList(list(self)[i]) if isinstance(i, slice) else list(self)[i]

    def __setitem__(self, i: int, value: Tensor) -> None:
        self.register_parameter(str(range(len(self))[i]), _as_parameter(value))

    def append(self, value: Tensor) -> Self:
        self.register_parameter(str(len(self)), _as_parameter(value))
        return self

    def extend(self, values: Iterable[Tensor]) -> Self:
        if isinstance(values, Tensor):
            raise TypeError("ParameterList: expected a list of tensors, got one tensor")
        for value in list(values):
            self.append(value)
        return self

    __iadd__ = extend

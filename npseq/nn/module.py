"""The base of every layer and model: a tree of parameters, buffers and other modules."""

from __future__ import annotations

import textwrap
from collections import OrderedDict, UserDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, ParamSpec, Protocol, Self, TypeAlias, TypeVar

from npseq.autograd.graph import wrap
from npseq.autograd.hooks import RemovableHandle
from npseq.devices import Device, require_cpu
from npseq.dtypes import DType, float32, float64
from npseq.errors import InputError, refuse_unsupported
from npseq.functions.arguments import cast_to, public
from npseq.nn.loading import IncompatibleKeys, load_state
from npseq.nn.parameter import Parameter
from npseq.tensors import Tensor, conversion_target

P = ParamSpec("P")
R = TypeVar("R", covariant=True)
T = TypeVar("T")
Named: TypeAlias = Iterator[tuple[str, T]]
Hooks: TypeAlias = OrderedDict[object, tuple[Callable[..., Any], bool, bool]]


class _Forward(Protocol[P, R]):
    """Tells a type checker that calling a module takes and gives what its `forward` does."""

    _forward_pre_hooks: Hooks
    _forward_hooks: Hooks

    def forward(self, *args: P.args, **options: P.kwargs) -> R: ...


class Module:
    """Subclass this, assign layers and parameters in `__init__`, and write `forward`.

    Each member is a plain attribute, which is the quickest to read, and is also listed in
    `_by_kind` under its kind: Parameter, Module, or Tensor for a buffer.
    """

    forward: Callable[..., Any]
    training: bool
    _by_kind: dict[type, dict[str, Any]]
    _forward_pre_hooks: Hooks
    _forward_hooks: Hooks
    _unsaved: frozenset[str] = frozenset()
    _only_defaults: Mapping[str, object] = {}  # PyTorch's options that a layer cannot change
    _parameters = property(lambda self: _Members(self, Parameter))
    _buffers = property(lambda self: _Members(self, Tensor))
    _modules = property(lambda self: _Members(self, Module))

    def __init__(self) -> None:
        vars(self).update(
            training=True, _forward_pre_hooks=OrderedDict(), _forward_hooks=OrderedDict()
        )
        vars(self).update(_by_kind={Parameter: {}, Module: {}, Tensor: {}})

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        vars(self).update(state)  # even a shallow copy needs tables that match its own attributes
        self._by_kind = {kind: dict(members) for kind, members in self._by_kind.items()}

    def _no_forward(self, *args: object, **options: object) -> None:
        raise NotImplementedError(f"{type(self).__name__} has no `forward` method. Is it misspelt?")

    forward = _no_forward

    def __call__(self: _Forward[P, R], /, *args: P.args, **options: P.kwargs) -> R:
        if not (self._forward_hooks or self._forward_pre_hooks):
            return self.forward(*args, **options)
        try:
            args, options = _run_pre_hooks(self, args, options)
            output = self.forward(*args, **options)
        except Exception:
            _run_hooks(self, args, options, None, failed=True)
            raise
        return _run_hooks(self, args, options, output, failed=False)

    def register_forward_hook(
        self,
        hook: Callable[..., object],
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        """Call hook(module, args, output) after each forward. What it returns replaces output."""
        return _add_hook(self._forward_hooks, prepend, (hook, with_kwargs, always_call))

    def register_forward_pre_hook(
        self, hook: Callable[..., object], *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call hook(module, args) before each forward. What it returns replaces args.

        With `with_kwargs` it is hook(module, args, kwargs), and may return the pair.
        """
        return _add_hook(self._forward_pre_hooks, prepend, (hook, with_kwargs, False))

    # ---- Members

    def __setattr__(self, name: str, value: object) -> None:
        if name in self._only_defaults:
            refuse_unsupported(type(self).__name__, **{name: value != self._only_defaults[name]})
        tables = vars(self).get("_by_kind", {})
        for kind in (Parameter, Module, Tensor):  # a tensor is a buffer only if it replaces one
            if name in tables.get(kind, ()) or (kind is not Tensor and isinstance(value, kind)):
                return self._register(kind, name, value, replace=True)
        object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        object.__delattr__(self, name)
        for members in self._by_kind.values():
            members.pop(name, None)

    def _register(self, kind: type, name: str, value: object, replace: bool = False) -> None:
        own, owner = vars(self), type(self).__name__
        if "_by_kind" not in own:
            raise AttributeError(f"{owner}: call super().__init__() before assigning `{name}`")
        if value is not None and not isinstance(value, kind):
            raise TypeError(
                f"{owner}: `{name}` must be a {kind.__name__} or None, got {type(value).__name__}"
            )
        if not name or "." in name:
            raise KeyError(f"{owner}: a member's name cannot be empty or have a dot, got {name!r}")
        if name not in self._by_kind[kind]:
            if name in own and not replace:
                raise KeyError(f"{owner}: `{name}` is already in use; `del` it first")
            for members in self._by_kind.values():
                members.pop(name, None)
        self._by_kind[kind][name] = value
        if not callable(getattr(type(self), name, None)):  # a method keeps its name
            own[name] = value

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        self._register(Parameter, name, param)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Keep a tensor that is not trained. If `persistent`, it is in `state_dict`."""
        self._register(Tensor, name, tensor)
        self._unsaved = self._unsaved - {name} if persistent else self._unsaved | {name}

    def add_module(self, name: str, module: Module | None) -> None:
        self._register(Module, name, module)

    # ---- The tree

    def named_children(self) -> Named[Module]:
        return _distinct(self._by_kind[Module].items(), True)

    def children(self) -> Iterator[Module]:
        return (child for _, child in self.named_children())

    def get_submodule(self, target: str) -> Module:
        """The module at a path such as "layers.0.linear1"."""
        module = self
        for name in target.split(".") if target else ():
            child = module._by_kind[Module].get(name, getattr(module, name, None))
            if not isinstance(child, Module):
                raise AttributeError(f"{type(module).__name__} has no module `{name}` ({target!r})")
            module = child
        return module

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Named[Module]:
        """This module and all below it, each before its children."""
        memo = set() if memo is None else memo
        if self in memo:
            return
        if remove_duplicate:
            memo.add(self)
        yield prefix, self
        for name, child in _distinct(self._by_kind[Module].items(), False):
            yield from child.named_modules(memo, _join(prefix, name), remove_duplicate)

    def modules(self, remove_duplicate: bool = True) -> Iterator[Module]:
        return (module for _, module in self.named_modules(remove_duplicate=remove_duplicate))

    def _members(self, kind: type[T], prefix: str, recurse: bool, once: bool) -> Named[T]:
        modules = self.named_modules(None, prefix, once) if recurse else [(prefix, self)]
        members = (
            (_join(path, name), member)
            for path, module in modules
            for name, member in module._by_kind[kind].items()
        )
        return _distinct(members, once)

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Named[Parameter]:
        """In the order of registration; a tied weight comes once."""
        if recurse:
            _refuse_strays(self)
        return self._members(Parameter, prefix, recurse, remove_duplicate)

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Named[Tensor]:
        return self._members(Tensor, prefix, recurse, remove_duplicate)

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call fn on every module, children first."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    # ---- State

    def _own_tensors(self, prefix: str) -> dict[str, Tensor]:
        buffers = {k: t for k, t in self._by_kind[Tensor].items() if k not in self._unsaved}
        members = self._by_kind[Parameter] | buffers
        return {prefix + name: t for name, t in members.items() if t is not None}

    def state_dict(
        self, *, destination: Any = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """The parameters and buffers by name, and what a `get_extra_state` method gives. The
        tensors share the module's memory."""
        if destination is None:
            _refuse_strays(self)
        state = OrderedDict() if destination is None else destination
        _refuse_override(self, "_save_to_state_dict", "get_extra_state")
        for key, tensor in self._own_tensors(prefix).items():
            state[key] = tensor if keep_vars else tensor.detach()
        if hasattr(self, "get_extra_state"):
            state[prefix + "_extra_state"] = self.get_extra_state()
        for name, child in _distinct(self._by_kind[Module].items(), False):
            child.state_dict(destination=state, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        return state

    def load_state_dict(
        self, state_dict: Mapping[str, object], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """Copy values in by name. If anything does not fit, say all of it and change nothing."""
        _refuse_strays(self)
        targets, setters = {}, {}
        for path, module in self.named_modules(remove_duplicate=False):
            _refuse_override(module, "_load_from_state_dict", "set_extra_state")
            targets.update(module._own_tensors(_join(path, "")))
            if hasattr(module, "set_extra_state"):
                setters[_join(path, "_extra_state")] = module.set_extra_state
        return load_state(type(self).__name__, targets, setters, state_dict, strict, assign)

    def train(self, mode: bool = True) -> Self:
        """Switch dropout and batch statistics on or off, here and below."""
        if not isinstance(mode, bool):
            raise InputError(f"train: mode must be True or False, got {type(mode).__name__}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        _refuse_strays(self)
        return self.train(False)

    def zero_grad(self, set_to_none: bool = True) -> None:
        for parameter in self.parameters():
            if set_to_none:
                parameter._grad = None
            elif parameter._grad is not None:
                parameter._grad.zero_()

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    @public
    def to(
        self,
        *args: Device | DType | Tensor,
        device: Device = None,
        dtype: DType = None,
        non_blocking: bool = False,
    ) -> Self:
        """Convert the floating-point parameters and buffers, in place."""
        kind, _ = conversion_target(args, device, dtype)
        if kind is None:
            return self
        if kind.kind != "f":
            raise TypeError(
                f"{type(self).__name__}.to: expected a floating-point dtype, got {kind}"
            )
        for module in self.modules():
            _refuse_override(module, "_apply", "register_buffer")
        for parameter in self.parameters():  # they stay the objects that an optimizer holds
            for t in (parameter, parameter._grad):
                if t is not None and t.is_floating_point() and t._array.dtype != kind:
                    t.data = wrap(t._array.astype(kind))
        for module in self.modules():  # a buffer may be the caller's tensor, so it is replaced
            for name, buffer in list(module._buffers.items()):
                if buffer is not None and buffer.is_floating_point():
                    setattr(module, name, cast_to(buffer, kind))
        return self

    def cpu(self) -> Self:
        return self

    def cuda(self, device: Device = None) -> Self:
        require_cpu("cuda")
        return self

    def float(self) -> Self:
        return self.to(float32)

    def double(self) -> Self:
        return self.to(float64)

    # ---- Printing

    def extra_repr(self) -> str:
        """The settings that `repr` shows."""
        return ""

    def __repr__(self) -> str:
        children = [f"({name}): {child!r}" for name, child in self._modules.items()]
        inside = "\n".join(filter(None, [self.extra_repr(), *children]))
        if children:
            inside = "\n" + textwrap.indent(inside, "  ") + "\n"
        return f"{type(self).__name__}({inside})"


class _Members(UserDict[str, Any]):
    """PyTorch's `_parameters`, `_buffers` or `_modules`. A write changes the attribute too."""

    def __init__(self, module: Module, kind: type) -> None:
        self.module, self.kind, self.data = module, kind, module._by_kind[kind]

    def copy(self) -> Any:
        return dict(self)

    def __setitem__(self, name: str, value: object) -> None:
        if self.kind is Parameter and name in self.data and isinstance(value, Tensor):
            self.data[name] = vars(self.module)[name] = value  # computed weights may stand in
        else:
            self.module._register(self.kind, name, value)

    def __delitem__(self, name: str) -> None:
        del self.data[name]
        vars(self.module).pop(name, None)


def _add_hook(
    hooks: Hooks, prepend: bool, entry: tuple[Callable[..., object], bool, bool]
) -> RemovableHandle:
    handle = RemovableHandle(hooks)
    hooks[handle.id] = entry
    hooks.move_to_end(handle.id, last=not prepend)
    return handle


def _run_pre_hooks(module: _Forward[P, R], args: Any, options: Any) -> Any:
    for hook, with_options, _ in list(module._forward_pre_hooks.values()):
        if (answer := hook(module, args, *[options] * with_options)) is None:
            continue
        if not with_options:
            args = answer if isinstance(answer, tuple) else (answer,)
        elif isinstance(answer, tuple) and len(answer) == 2:
            args, options = answer
        else:
            raise InputError("a pre-hook with with_kwargs=True must return None or (args, kwargs)")
    return args, options


def _run_hooks(module: _Forward[P, R], args: object, options: object, output: T, failed: bool) -> T:
    for hook, with_options, always in list(module._forward_hooks.values()):
        if always or not failed:
            answer = hook(module, args, *[options] * with_options, output)
            output = output if answer is None else answer
    return output


def _join(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def _distinct(named: Iterable[tuple[str, T]], once: bool) -> Named[T]:
    seen = set()
    for name, member in named:
        if member is not None and not (once and id(member) in seen):
            seen.add(id(member))
            yield name, member


def _refuse_override(module: Module, method: str, mend: str) -> None:
    if hasattr(type(module), method):
        raise InputError(f"{type(module).__name__}: npseq never calls `{method}`. Use `{mend}`")


_COLLECTIONS = (list, tuple, dict, set)
_OURS = ("_by_kind", "_forward_pre_hooks", "_forward_hooks")


def _refuse_strays(root: Module) -> None:
    """Layers in a plain list or dict would silently be neither trained, saved nor switched."""
    modules = list(root.modules())
    for module in modules:
        for name, value in vars(module).items():
            if isinstance(value, _COLLECTIONS) and name not in _OURS and (held := _held(value)):
                known = {id(x) for m in modules for x in (m, *m._parameters.values())}
                if not all(_is_known(member, known) for member in held):
                    raise InputError(
                        f"{type(module).__name__}: `{name}` is a plain {type(value).__name__}, so "
                        "the layers in it would not be trained or saved. Use nn.ModuleList or "
                        "nn.ModuleDict, and for a Parameter nn.ParameterList or nn.ParameterDict"
                    )


def _held(collection: Iterable[object], depth: int = 2) -> list[Module | Parameter]:
    """The modules and parameters in a collection. One with none at its start may be a long
    vocabulary, and is read no further."""
    found: list[Module | Parameter] = []
    for i, item in enumerate(collection.values() if isinstance(collection, dict) else collection):
        if i == 8 and not found:
            break
        if isinstance(item, Module | Parameter):
            found.append(item)
        elif depth and isinstance(item, _COLLECTIONS):
            found += _held(item, depth - 1)
    return found


def _is_known(member: Module | Parameter, known: set[int]) -> bool:
    """Whether nothing is lost: it is registered elsewhere, or has no weights and no modes."""
    if id(member) in known or isinstance(member, Parameter):
        return id(member) in known
    parts = [*member._parameters.values(), *member._modules.values()]
    has_modes = hasattr(member, "p") or hasattr(member, "running_mean")
    return not has_modes and all(_is_known(p, known) for p in parts if p is not None)

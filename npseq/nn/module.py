"""The base of every layer and model: a tree of parameters, buffers and other modules."""

from __future__ import annotations

import itertools
import textwrap
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

from npseq.autograd.graph import wrap
from npseq.devices import require_cpu
from npseq.dtypes import float32, float64
from npseq.errors import InputError
from npseq.functions.arguments import cast_to, public
from npseq.nn.loading import IncompatibleKeys, load_state
from npseq.nn.parameter import Parameter
from npseq.tensors import Tensor, conversion_target


class RemovableHandle:
    """Undoes `register_forward_hook`, by `remove()` or at the end of a `with` block."""

    _ids = itertools.count()

    def __init__(self, hooks: dict[int, Any]) -> None:
        self.hooks, self.id = hooks, next(self._ids)

    def remove(self) -> None:
        self.hooks.pop(self.id, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.remove()


class Module:
    """Subclass this, assign layers and parameters in `__init__`, and write `forward`.

    Each member is a plain attribute, which is the quickest to read, and is also listed in
    `_parameters`, `_buffers` or `_modules`.
    """

    forward: Callable[..., Any]
    training: bool
    _parameters: dict[str, Any]
    _buffers: dict[str, Any]
    _modules: dict[str, Any]
    _unsaved: set[str]
    _forward_hooks: OrderedDict[int, tuple[Callable[..., Any], bool, bool]]

    def __init__(self) -> None:
        vars(self).update(
            training=True, _parameters={}, _buffers={}, _modules={}, _unsaved=set(),
            _forward_hooks=OrderedDict(),
        )  # fmt: skip

    def _no_forward(self, *args: Any, **options: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no `forward` method. Is it misspelt?")

    forward = _no_forward

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        if not self._forward_hooks:
            return self.forward(*args, **options)
        try:
            output = self.forward(*args, **options)
        except Exception:
            self._run_hooks(args, options, None, failed=True)
            raise
        return self._run_hooks(args, options, output, failed=False)

    def _run_hooks(self, args: Any, options: Any, output: Any, failed: bool) -> Any:
        for hook, with_options, always in list(self._forward_hooks.values()):
            if always or not failed:
                answer = hook(self, args, *[options] * with_options, output)
                output = output if answer is None else answer
        return output

    def register_forward_hook(
        self,
        hook: Callable[..., Any],
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        """Call hook(module, args, output) after each forward. What it returns replaces output."""
        handle = RemovableHandle(self._forward_hooks)
        self._forward_hooks[handle.id] = hook, with_kwargs, always_call
        self._forward_hooks.move_to_end(handle.id, last=not prepend)
        return handle

    # ---- Members

    def __setattr__(self, name: str, value: Any) -> None:
        own = vars(self)
        if isinstance(value, Parameter) or name in own.get("_parameters", ()):
            self._register("_parameters", name, value, Parameter)
        elif isinstance(value, Module) or name in own.get("_modules", ()):
            self._register("_modules", name, value, Module)
        elif name in own.get("_buffers", ()):
            self._register("_buffers", name, value, Tensor)
        else:
            object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        object.__delattr__(self, name)
        for members in (self._parameters, self._buffers, self._modules):
            members.pop(name, None)

    def _register(self, table: str, name: str, value: Any, kind: type) -> None:
        own, owner = vars(self), type(self).__name__
        if table not in own:
            raise AttributeError(f"{owner}: call super().__init__() before assigning `{name}`")
        if value is not None and not isinstance(value, kind):
            raise TypeError(
                f"{owner}: `{name}` must be a {kind.__name__} or None, got {type(value).__name__}"
            )
        if not name or "." in name:
            raise KeyError(f"{owner}: a member's name cannot be empty or have a dot, got {name!r}")
        for other in ("_parameters", "_buffers", "_modules"):
            if other != table:
                own[other].pop(name, None)
        own[table][name] = value
        if not callable(getattr(type(self), name, None)):  # a method keeps its name
            own[name] = value

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        self._register("_parameters", name, param, Parameter)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Keep a tensor that is not trained. If `persistent`, it is in `state_dict`."""
        if name in vars(self).get("_parameters", ()):
            raise KeyError(
                f"{type(self).__name__}: `{name}` is already a parameter; `del` it first"
            )
        self._register("_buffers", name, tensor, Tensor)
        (self._unsaved.discard if persistent else self._unsaved.add)(name)

    def add_module(self, name: str, module: Module | None) -> None:
        self._register("_modules", name, module, Module)

    # ---- The tree

    def named_children(self) -> Iterator[tuple[str, Module]]:
        return _distinct(iter(self._modules.items()), True)

    def children(self) -> Iterator[Module]:
        return (child for _, child in self.named_children())

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """This module and all below it, each before its children."""
        memo = set() if memo is None else memo
        if self in memo:
            return
        if remove_duplicate:
            memo.add(self)
        yield prefix, self
        for name, child in self._modules.items():
            if child is not None:
                yield from child.named_modules(memo, _join(prefix, name), remove_duplicate)

    def modules(self, remove_duplicate: bool = True) -> Iterator[Module]:
        return (module for _, module in self.named_modules(remove_duplicate=remove_duplicate))

    def _members(self, table: str, prefix: str, recurse: bool, once: bool) -> Iterator[Any]:
        modules = self.named_modules(None, prefix, once) if recurse else [(prefix, self)]
        members = (
            (_join(path, name), member)
            for path, module in modules
            for name, member in getattr(module, table).items()
        )
        return _distinct(members, once)

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """In the order of registration; a tied weight comes once."""
        if recurse:
            _refuse_strays(self)
        return self._members("_parameters", prefix, recurse, remove_duplicate)

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        return self._members("_buffers", prefix, recurse, remove_duplicate)

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def apply(self, fn: Callable[[Module], Any]) -> Self:
        """Call fn on every module, children first."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    # ---- State

    def state_dict(
        self, *, destination: Any = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """The parameters and buffers by name. The values share the module's memory."""
        if destination is None:
            _refuse_strays(self)
        state = OrderedDict() if destination is None else destination
        saved = {name: t for name, t in self._buffers.items() if name not in self._unsaved}
        for name, tensor in (self._parameters | saved).items():
            if tensor is not None:
                state[prefix + name] = tensor if keep_vars else tensor.detach()
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(destination=state, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        return state

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """Copy values in by name. If anything does not fit, say all of it and change nothing."""
        targets = Module.state_dict(self, keep_vars=True)
        return load_state(type(self).__name__, targets, state_dict, strict, assign)

    def train(self, mode: bool = True) -> Self:
        """Switch dropout on or off, here and below."""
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
            if set_to_none or parameter._grad is None:
                parameter._grad = None
            else:
                parameter._grad.zero_()

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    @public
    def to(
        self, *args: Any, device: Any = None, dtype: Any = None, non_blocking: bool = False
    ) -> Self:
        """Convert the floating-point parameters and buffers, in place."""
        kind, _ = conversion_target(args, device, dtype)
        if kind is None:
            return self
        if kind.kind != "f":
            raise TypeError(
                f"{type(self).__name__}.to: expected a floating-point dtype, got {kind}"
            )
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

    def cuda(self, device: Any = None) -> Self:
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


def _join(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def _distinct(named: Iterator[tuple[str, Any]], once: bool) -> Iterator[tuple[str, Any]]:
    seen = set()
    for name, member in named:
        if member is not None and not (once and id(member) in seen):
            seen.add(id(member))
            yield name, member


_COLLECTIONS = (list, tuple, dict, set)
_TABLES = ("_parameters", "_buffers", "_modules", "_unsaved", "_forward_hooks")


def _refuse_strays(root: Module) -> None:
    """Layers in a plain list or dict would silently be neither trained, saved nor switched."""
    modules = list(root.modules())
    for module in modules:
        for name, value in vars(module).items():
            if isinstance(value, _COLLECTIONS) and name not in _TABLES and (held := _held(value)):
                known = {id(x) for m in modules for x in (m, *m._parameters.values())}
                if not all(_is_known(member, known) for member in held):
                    raise InputError(
                        f"{type(module).__name__}: `{name}` is a plain {type(value).__name__}, so "
                        "the layers in it would not be trained or saved. Use nn.ModuleList or "
                        "nn.ModuleDict, and give each Parameter an attribute of its own"
                    )


def _held(collection: Any, depth: int = 2) -> list[Any]:
    """The modules and parameters in a collection. One with none at its start may be a long
    vocabulary, and is read no further."""
    found: list[Any] = []
    for i, item in enumerate(collection.values() if isinstance(collection, dict) else collection):
        if i == 8 and not found:
            break
        if isinstance(item, Module | Parameter):
            found.append(item)
        elif depth and isinstance(item, _COLLECTIONS):
            found += _held(item, depth - 1)
    return found


def _is_known(member: Any, known: set[int]) -> bool:
    """Whether nothing is lost: it is registered elsewhere, or has no weights and no dropout."""
    if id(member) in known or isinstance(member, Parameter):
        return id(member) in known
    parts = [*member._parameters.values(), *member._modules.values()]
    return not hasattr(member, "p") and all(_is_known(p, known) for p in parts if p is not None)

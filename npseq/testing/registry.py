"""Every differentiable operation, layer and model, each with a way to draw a valid call of it."""

import importlib
import pkgutil
from collections.abc import Callable
from functools import cache
from typing import Any

from npseq import Tensor, enable_grad, nn
from npseq.autograd.gradcheck import results_of
from npseq.autograd.pruning import nodes_behind
from npseq.errors import InputError
from npseq.ops.arithmetic import clone
from npseq.ops.operation import Operation
from npseq.testing import entries
from npseq.testing.draw import Draw
from npseq.testing.property import check_gradients, seeded
from npseq.testing.trial import Trial


class Case:
    """The call `function(*inputs, **options)`."""

    def __init__(self, function: Callable[..., object], /, *inputs: object, **options: Any) -> None:
        self.function, self.inputs, self.options = function, inputs, options
        self.seed = 0

    def check(self) -> float:
        return check_gradients(self.function, *self.inputs, seed=self.seed, **self.options)

    def trial(self, dtype: type) -> Trial:
        return Trial(self.function, self.inputs, self.options, dtype)

    def owner(self) -> nn.Module | None:
        """The module that is called, or whose method is."""
        owner = getattr(self.function, "__self__", self.function)
        return owner if isinstance(owner, nn.Module) else None

    def operations(self) -> list[Operation]:
        """What the call records, in order, less the copies and views that an entry sets up."""
        with seeded(self.seed), enable_grad():
            ys = results_of(self.function(*self.inputs, **self.options))
        ops = [node.op for node in nodes_behind(y._node for y in ys)]
        if getattr(self.function, "__module__", "").startswith(entries.__name__):
            ops = [op for op in ops if op.forward is not clone.forward] or ops
            ops = [op for op in ops if not op.is_view] or ops
        return ops

    def __repr__(self) -> str:
        arguments = [
            *map(_brief, self.inputs),
            *(f"{k}={_brief(v)}" for k, v in self.options.items()),
        ]
        return f"{_brief(self.function)}({', '.join(arguments)})"


def _brief(value: object) -> str:
    if isinstance(value, Tensor) and value.is_floating_point():
        layout = "" if value.is_contiguous() else f", strides {value._array.strides}"
        return f"<{tuple(value.shape)}{layout}{'' if value.requires_grad else ', constant'}>"
    if isinstance(value, tuple | list):
        return f"({', '.join(map(_brief, value))})"
    if isinstance(value, nn.Module):
        return f"{type(value).__name__}({value.extra_repr()})"
    if callable(value):
        owner = getattr(value, "__self__", None)
        return (f"{_brief(owner)}." if isinstance(owner, nn.Module) else "") + getattr(
            value, "__name__", repr(value)
        )
    return " ".join(repr(value.tolist() if isinstance(value, Tensor) else value).split())


def some_results(draw: Draw, case: Case) -> Case:
    """The case, or one that uses a single result, so that backward gets None for the others."""
    if not draw.rarely():
        return case
    which = draw.integer(0, 5)

    def one_result(
        function: Callable[..., object], /, *inputs: object, **options: object
    ) -> Tensor:
        results = results_of(function(*inputs, **options))
        return results[which % len(results)]

    return Case(one_result, case.function, *case.inputs, **case.options)


Entry = Callable[[Draw, str], Case]
_ENTRIES: dict[str, Entry] = {}


def register(*names: str) -> Callable[[Entry], Entry]:
    """Enter `entry(draw, name)` under each of these public names."""

    def enter(entry: Entry) -> Entry:
        _ENTRIES.update(dict.fromkeys(names, entry))
        return entry

    return enter


@cache
def _load() -> None:
    for module in pkgutil.iter_modules(entries.__path__, f"{entries.__name__}."):
        importlib.import_module(module.name)


def names() -> list[str]:
    """The functions, and then the classes."""
    _load()
    return sorted(_ENTRIES, key=lambda name: (name[0].isupper(), name))


def check_name(name: str) -> None:
    if name not in names():
        alike = [known for known in names() if name.lower() in known.lower()]
        hint = f"Did you mean {', '.join(alike)}?" if alike else f"There are: {', '.join(names())}"
        raise InputError(f"gradcheck: there is no entry {name!r}. {hint}")


def draw_case(name: str, draw: Draw) -> Case:
    _load()
    with seeded(draw.values.seed):  # layers draw their own first weights
        case = _ENTRIES[name](draw, name)
    case.seed = draw.values.seed
    if not any(x.requires_grad for x in draw.differentiable):
        draw.differentiable[0].requires_grad_()
    return case


def numbered_case(name: str, number: int) -> Case:
    """A case that is the same at every run, drawn without Hypothesis."""
    return draw_case(name, Draw.from_seed([number, *name.encode()]))

"""The derivation of an operation, a layer or a model, together with the code that runs it."""

import ast
import difflib
import inspect
import re
import textwrap
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import npseq
from npseq import Tensor, models, nn
from npseq.autograd import Function
from npseq.errors import InputError
from npseq.nn.recurrent_base import Recurrent
from npseq.ops.operation import OPERATIONS, Operation
from npseq.ops.recurrent.cell import Cell
from npseq.ops.recurrent.rnn import TanhRNN
from npseq.testing import registry

T = TypeVar("T")
CASES = 12  # drawn calls of a layer, which between them try its options
_COMPOSED = "If it is made of several, study.graph(its result) names them"


class Explanation(NamedTuple):
    """Prints as text, and shows as highlighted code in a notebook."""

    name: str
    derivation: str
    source: str

    def __repr__(self) -> str:
        return f"{self.name}\n{'=' * len(self.name)}\n\n{self.derivation}\n\n{self.source}"

    def _repr_markdown_(self) -> str:
        fence = "```" + max(re.findall("`+", self.derivation + self.source), key=len, default="")
        blocks = f"text\n{self.derivation}", f"python\n{self.source}"
        return f"**`{self.name}`**" + "".join(f"\n\n{fence}{block}\n{fence}" for block in blocks)


def explain(what: object, /) -> Explanation:
    """The derivation and source of anything differentiable.

    `what` is a name, a function, a method, a layer, a model, an `autograd.Function`, or a tensor,
    which stands for the operation that made it. What is composed comes with its parts.
    """
    name, *parts = _parts(what)
    derivations: dict[str, str] = {}  # by source, as `view` and `flatten` are one rule
    for part in dict.fromkeys(parts):
        code: Any = part.forward if isinstance(part, Operation) else part
        documented = [code, code.forward, code.backward] if _is(code, Function) else [code]
        text = "\n\n".join(inspect.cleandoc(each.__doc__) for each in documented if each.__doc__)
        heading = f"{code.__name__}\n{'-' * len(code.__name__)}\n" if derivations else ""
        derivations.setdefault(_source(code), heading + text)
    return Explanation(name, "\n\n".join(derivations.values()).strip(), "\n\n\n".join(derivations))


def _is(what: object, base: type) -> bool:
    return isinstance(what, type) and issubclass(what, base)


def _parts(what: Any) -> list[Any]:
    """The name to show, and then the functions, classes and operations to explain."""
    if isinstance(what, str):
        return _parts(_by_name(what))
    if isinstance(what, Tensor):
        if what.grad_fn is None:
            raise InputError("explain: this tensor has no history. Does an input require grad?")
        op = what.grad_fn.op
        owner = op.forward.__globals__.get(op.name)  # a Function's node knows only its forward
        return _parts(owner if _is(owner, Function) else op)
    if isinstance(what, Recurrent) or _is(what, Recurrent):
        return _parts(getattr(what, "cell", TanhRNN))
    if isinstance(what, Operation):
        return [what.name, what]
    if _is(what, Cell) or _is(what, Function):
        return [what.__name__, what]
    own = inspect.unwrap(getattr(what, "fget", what))  # a property is its getter
    own = own if inspect.isroutine(own) or inspect.isclass(own) else type(own)
    if not (getattr(own, "__module__", None) or "").startswith("npseq."):
        raise InputError(f"explain: {own.__name__} is not an operation. {_COMPOSED}")
    if rule := _lookup(own.__name__, OPERATIONS):
        is_borrowed = rule.name != rule.forward.__name__  # as `view` borrows from `reshape`
        return [rule.name, own, rule] if is_borrowed else [rule.name, rule]
    return [own.__name__, *_with_parents(own), *_made_of(what, own.__name__)]


def _with_parents(own: Any) -> list[object]:
    """A class comes with its parents, as far as the one that computes."""
    if not _is(own, nn.Module) or "forward" in vars(own):
        return [own]
    return [own, *_with_parents(own.__base__)]


def _made_of(what: object, name: str) -> list[object]:
    """The cells and operations that valid calls of it use, as the gradient registry draws them."""
    if name == "Sequential":  # it is made of whatever it was given
        layers = what.children() if isinstance(what, nn.Module) else ()
        return [part for layer in layers for part in _parts(layer)[1:]]
    if not (entry := _lookup(name, {entry: entry for entry in registry.names()})):
        raise InputError(f"explain: {name} has no derivative of its own")
    cases = [registry.numbered_case(entry, number) for number in range(CASES)]
    owners = [what] if isinstance(what, nn.Module) else [case.owner() for case in cases]
    layers = (layer for owner in owners if owner is not None for layer in owner.modules())
    cells = [layer.cell for layer in layers if isinstance(layer, Recurrent)]
    return [*cells, *(op for case in cases for op in case.operations())]


def _by_name(name: str) -> object:
    known: dict[str, object] = dict(OPERATIONS)
    for space in (Tensor, nn.utils.rnn, models, nn, nn.functional, npseq):
        for key, value in vars(space).items():
            if inspect.isfunction(value) or isinstance(value, property) or _is(value, nn.Module):
                known[key] = value
    if (found := _lookup(name, known)) is not None:
        return found
    close = difflib.get_close_matches(name, known)
    mend = f"Did you mean {' or '.join(close)}? " if close else ""
    raise InputError(f"explain: no operation is called {name!r}. {mend}{_COMPOSED}")


def _lookup(name: str, known: Mapping[str, T]) -> T | None:
    alike = (value for key, value in known.items() if _plain(key) == _plain(name))
    return known[name] if name in known else next(alike, None)


def _plain(name: str) -> str:
    """LayerNorm and layer_norm are one name."""
    return re.sub("[-_]", "", name.lower())


def _source(found: Any) -> str:
    """The code without the docstring, which is shown as the derivation."""
    try:
        source = textwrap.dedent(inspect.getsource(found))
    except (OSError, TypeError):
        if not isinstance(found, type):
            return f"# Python has not kept the source of {found.__name__}."
        # Of a class that was typed into a notebook, only the methods can be found.
        methods = [getattr(found, name) for name in vars(found)]
        return "\n\n".join(_source(m) for m in methods if inspect.isfunction(m))
    lines, definition = source.splitlines(), ast.parse(source).body[0]
    if isinstance(definition, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(definition):
        del lines[definition.body[0].lineno - 1 : definition.body[0].end_lineno]
    return "\n".join(lines)

"""An operation's derivation, together with the code that runs it."""

import ast
import difflib
import inspect
import re
import textwrap
from typing import Any, NamedTuple

from npseq import Tensor, nn
from npseq.autograd import Function
from npseq.errors import InputError
from npseq.nn.recurrent_base import Recurrent
from npseq.ops.operation import OPERATIONS, Operation
from npseq.ops.recurrent.cell import Cell
from npseq.ops.recurrent.rnn import TanhRNN

# The public names of the operations that are called something else.
ALSO_CALLED = {
    "attention": "scaled_dot_product_attention MultiheadAttention",
    "binary_cross_entropy": "BCELoss",
    "binary_cross_entropy_with_logits": "BCEWithLogitsLoss",
    "convolution": "conv1d conv2d",
    "clone": "contiguous",
    "cross_entropy": "CrossEntropyLoss",
    "maximum": "minimum",
    "matmul": "mm bmm dot",
    "max_pool": "max_pool1d max_pool2d",
    "max": "min",
    "permute": "transpose t",
    "reshape": "view flatten squeeze unsqueeze",
    "select": "split chunk unbind",
    "take": "gather",
    "where": "masked_fill",
}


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


def explain(what: Any, /) -> Explanation:
    """The derivation and source of an operation.

    `what` is its name, its function or layer, an `autograd.Function`, or a tensor that it made.
    """
    found = _find(what)
    if isinstance(found, Operation):
        found = found.forward
    documented = [found, found.forward, found.backward] if _is(found, Function) else [found]
    derivation = "\n\n".join(inspect.cleandoc(part.__doc__) for part in documented if part.__doc__)
    return Explanation(found.__name__, derivation, _source(found))


def _is(what: Any, base: type) -> bool:
    return isinstance(what, type) and issubclass(what, base)


def _find(what: Any) -> Any:
    """An operation, or the class of a cell or of a Function."""
    if isinstance(what, Tensor):
        if what.grad_fn is None:
            raise InputError("explain: this tensor has no history. Does an input require grad?")
        op = what.grad_fn.op
        owner = op.forward.__globals__.get(op.name)  # a Function's node knows only its forward
        return owner if _is(owner, Function) else op
    if isinstance(what, Operation) or _is(what, Cell) or _is(what, Function):
        return what
    if isinstance(what, Recurrent) or _is(what, Recurrent):
        return getattr(what, "cell", TanhRNN)
    if isinstance(what, str):
        return _by_name(what)
    named = what if hasattr(what, "__name__") else type(what)
    if not getattr(named, "__module__", "").startswith("npseq."):
        raise InputError(f"explain: {named.__name__} is not an operation. {_COMPOSED}")
    return _by_name(named.__name__)


_COMPOSED = "If it is made of several, study.graph(its result) names them"


def _by_name(name: str) -> Any:
    known: dict[str, Any] = {n: layer for n, layer in vars(nn).items() if _is(layer, Recurrent)}
    known |= {alias: OPERATIONS[op] for op, names in ALSO_CALLED.items() for alias in names.split()}
    known |= OPERATIONS
    for candidate, found in known.items():
        if "Base" not in candidate and _plain(candidate) == _plain(name):
            return _find(found)
    close = difflib.get_close_matches(name, known)
    mend = f"Did you mean {' or '.join(close)}? " if close else ""
    raise InputError(f"explain: no operation is called {name!r}. {mend}{_COMPOSED}")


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

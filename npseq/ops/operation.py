"""What an operation is: a function on arrays that returns its result and its backward rule.

    @operation(reads="y")
    def exp(x):
        y = np.exp(x)

        def backward(dy):
            return (dy * y,)

        return y, backward

`backward` takes one gradient for each result (None for a result that nothing used), and returns
one for each leading argument. A gradient is one of:

- an array: a new one, `dy` itself or a view of `dy`, but never an array that is kept or that is
  returned twice, since the engine adds into new arrays. It may still have the broadcast shape;
- a `Scatter`, for a gradient that is zero except at an index;
- a function of no arguments that gives one of those. It is called only if the gradient is wanted;
- None, for an argument that has no gradient.
"""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Shape: TypeAlias = tuple[int, ...]
Index: TypeAlias = tuple[Any, ...]


class Scatter(NamedTuple):
    """A gradient that is zero except for `values` at `where`. Repeated places add up."""

    where: Index
    values: Array


Gradients: TypeAlias = tuple[Array | Scatter | Callable[[], Any] | None, ...]
Backward: TypeAlias = Callable[..., Gradients]
Forward: TypeAlias = Callable[..., tuple[Any, Backward]]

OPERATIONS: dict[str, "Operation"] = {}


class Operation:
    """A forward function, with the facts about it that the engine needs. See `operation`."""

    def __init__(
        self, forward: Forward, reads: str | dict[str, str], kind: str, saves: bool
    ) -> None:
        self.forward, self.name, self.__doc__ = forward, forward.__name__, forward.__doc__
        self.is_view, self.is_write = kind == "view", kind == "write"
        self.any_layout = kind != "dense"
        self.saves = saves
        code = forward.__code__
        position = {name: i for i, name in enumerate(code.co_varnames[: code.co_argcount])}
        readers = reads if isinstance(reads, dict) else {"": reads}
        self.reads_all, self.reads_result = reads == "*", "y" in " ".join(readers.values()).split()
        # (argument that is read, argument whose gradient reads it or None for any)
        self.reads = [
            (position[name], position.get(reader))
            for reader, names in readers.items()
            for name in names.split()
            if name not in ("y", "*")
        ]
        self.reads_arguments = self.reads_all or bool(self.reads)

    def __call__(self, *args: Any, **options: Any) -> tuple[Any, Backward]:
        return self.forward(*args, **options)

    def named(self, name: str) -> "Operation":
        """The same rule under another name that users write, as `view` is to `reshape`."""
        twin = copy.copy(self)
        twin.name = name
        OPERATIONS.setdefault(name, twin)  # a rule that was declared under this name keeps it
        return twin

    def __repr__(self) -> str:
        return f"<operation {self.name}>"


def operation(
    reads: str | dict[str, str] = "", kind: str = "dense", saves: bool = True
) -> Callable[[Forward], Operation]:
    """Declare an operation.

    reads: the arguments that backward reads, "y" for the results, or "*" for every argument.
        The engine refuses to run backward once one has been overwritten. A dict says which
        gradient reads what.
    kind: "dense" results are made row-major, as PyTorch's are, so that `view` works on them.
        "pointwise" results keep the layout they have. A "view" may share its first argument's
        memory. A "write" changes its first argument, and its backward may change `dy`.
    saves: False if backward keeps no array, so there is nothing to free and it can run again.
    """

    def declare(forward: Forward) -> Operation:
        OPERATIONS[forward.__name__] = declared = Operation(forward, reads, kind, saves)
        return declared

    return declare

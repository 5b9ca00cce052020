"""What an operation is: a function on arrays that returns its result and its backward rule.

    @operation(reads="y")
    def exp(x):
        y = np.exp(x)

        def backward(dy):
            return (dy * y,)

        return y, backward

`backward` takes one gradient for each result (None for a result that nothing used), and returns
one for each leading argument. A gradient is one of:

- an array of the argument's shape, or of the shape that the argument was broadcast to;
- a `Scatter` or an `Outer`, two forms that are cheaper to add up than arrays are;
- a function of no arguments that gives one of those. It is called only if the gradient is wanted;
- None, for an argument that has no gradient.
"""

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from npseq.errors import InputError

Array: TypeAlias = np.ndarray
Shape: TypeAlias = tuple[int, ...]
Index: TypeAlias = tuple[Any, ...]


class Scatter(NamedTuple):
    """A gradient that is zero except for `values` at `where`. Repeated places add up."""

    where: Index
    values: Array


class Outer(NamedTuple):
    """The gradient  Σᵢ aᵢ bᵢᵀ = aᵀ b:  the sum of the outer products of two matrices' rows."""

    a: Array
    b: Array


class Rows(NamedTuple):
    """The axis of a call's independent rows in each argument and result (None if it has none), and
    the number of blocks to cut them into."""

    arguments: Sequence[int | None]
    results: Sequence[int | None]
    blocks: int


Gradient: TypeAlias = Array | Scatter | Outer | None
Gradients: TypeAlias = tuple[Gradient | Callable[[], Gradient], ...]
Backward: TypeAlias = Callable[..., tuple[Any, ...]]  # gives `Gradients`
Forward: TypeAlias = Callable[..., tuple[Any, Backward]]
Kind: TypeAlias = Literal["dense", "pointwise", "view", "write"]

OPERATIONS: dict[str, "Operation"] = {}


class Operation:
    """A forward function, with the facts about it that the engine needs.

    reads: the arguments that backward reads, "y" for the results, or "*" for every argument.
        The engine refuses to run backward once one has been overwritten. A dict says which
        gradient reads what.
    kind: "dense" results are made row-major, as PyTorch's are, so that `view` works on them.
        "pointwise" results keep the layout they have. A "view" may share its first argument's
        memory. A "write" changes its first argument, and its backward may change `dy`.
    saves: False if backward keeps no array, so there is nothing to free and it can run again.
    moves: True if it only moves numbers, so that float16 need not be computed in float32.

    These let the engine run a large call in blocks, on all cores:

    rows: the arguments whose rows it treats one by one. They broadcast against each other. A
        result with no axes is a sum over the rows. Or a function from the arguments to `Rows`.
    whole: the axes of one row: this many at the end, all but the first (-1), or all from the axis
        that the argument of this name gives.
    cost: the time for one element, in multiplications. Or a function from the arguments to that.
    """

    def __init__(
        self,
        forward: Forward,
        reads: str | dict[str, str] = "",
        kind: Kind = "dense",
        saves: bool = True,
        *,
        moves: bool = False,
        rows: str | Callable[..., Rows | None] = "",
        whole: int | str = 0,
        cost: float | Callable[..., float] = 1,
    ) -> None:
        self.forward, self.name, self.__doc__ = forward, forward.__name__, forward.__doc__
        self.is_own = forward.__module__.startswith("npseq.ops.")
        self.is_view, self.is_write = kind == "view", kind == "write"
        self.any_layout, self.moves = kind != "dense", moves or kind in ("view", "write")
        self.saves, self.whole, self.cost = saves, whole, cost
        code = forward.__code__
        self.arguments = code.co_varnames[: code.co_argcount]
        self.rows = rows if callable(rows) else [self.position(name) for name in rows.split()]
        readers = reads if isinstance(reads, dict) else {"": reads}
        names = [(name, reader) for reader, read in readers.items() for name in read.split()]
        self.reads_all, self.reads_result = reads == "*", any(name == "y" for name, _ in names)
        # (argument that is read, argument whose gradient reads it or None for any)
        self.reads = [
            (self.position(name), self.position(reader) if reader else None)
            for name, reader in names
            if name in self.arguments or name not in ("y", "*")
        ]

    def position(self, name: str) -> int:
        if name not in self.arguments:
            raise InputError(f"{self.name}: there is no argument {name!r}, only {self.arguments}")
        return self.arguments.index(name)

    def __call__(self, *args: object, **options: object) -> tuple[Any, Backward]:
        return self.forward(*args, **options)

    @functools.cache  # noqa: B019 (an operation lives as long as the program)
    def named(self, name: str) -> "Operation":
        """The same rule under another name that users write, as `view` is to `reshape`."""
        twin = copy.copy(self)
        twin.name = name
        OPERATIONS.setdefault(name, twin)  # a rule that was declared under this name keeps it
        return twin

    def __repr__(self) -> str:
        return f"<operation {self.name}>"


def operation(*facts: Any, **named_facts: Any) -> Callable[[Forward], Operation]:
    """Declare an operation, with the facts that `Operation` lists."""

    def declare(forward: Forward) -> Operation:
        OPERATIONS[forward.__name__] = declared = Operation(forward, *facts, **named_facts)
        return declared

    return declare

"""Operations that users define, on tensors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from npseq.autograd import anomaly
from npseq.autograd.grad_mode import mode, no_grad
from npseq.autograd.graph import Node, TensorBase, set_history, wrap
from npseq.autograd.record import unwrap
from npseq.autograd.writes import is_tracked
from npseq.errors import InputError
from npseq.ops.operation import Array, Gradients, Operation

if TYPE_CHECKING:
    from npseq.tensors import Tensor


class Context:
    """What `forward` hands to `backward`. Any other attribute may be set on it too."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self.saved_tensors: tuple[Any, ...] = ()
        self._constant: tuple[Tensor, ...] = ()
        self._dirty: tuple[Tensor, ...] = ()

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors as `saved_tensors`. Backward is refused if one is overwritten first."""
        self.saved_tensors = tuple(None if t is None else t.detach() for t in tensors)

    def mark_non_differentiable(self, *results: Tensor) -> None:
        self._constant = results

    def mark_dirty(self, *arguments: Tensor) -> None:
        """Say which arguments `forward` changed in place and returns."""
        self._dirty = arguments


class Function:
    """Subclass this with static `forward(ctx, ...)` and `backward(ctx, dy)`, and call `apply`.

    `backward` gets one gradient for each result, and returns one (or None) for each argument.
    """

    @staticmethod
    def forward(*args: Any, **options: Any) -> Any:
        raise NotImplementedError("a Function must define the static method forward(ctx, ...)")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        """If this is defined, it fills `ctx`, and `forward` takes no `ctx`."""

    @staticmethod
    def backward(ctx: Any, *dys: Any) -> Any:
        raise NotImplementedError("a Function must define the static method backward(ctx, ...)")

    @classmethod
    def apply(cls, *args: Any, **options: Any) -> Any:
        ctx = Context(tuple(map(is_tracked, args)))
        with no_grad():
            if cls.setup_context is Function.setup_context:
                output = cls.forward(ctx, *args, **options)
            else:
                output = cls.forward(*args, **options)
                cls.setup_context(ctx, args, output)
        results = output if isinstance(output, tuple) else (output,)
        ys = tuple(y._array if isinstance(y, TensorBase) else None for y in results)
        op = Operation(cls.forward, "", "dense", saves=True)
        op.name = cls.__name__
        _, inputs = unwrap(args)
        node = Node(op, _backward_rule(cls, ctx, args, ys), inputs, []) if inputs else None
        if mode.checking:
            arrays = [arg._array for arg in args if isinstance(arg, TensorBase)]
            anomaly.check_forward(op, node, arrays, ys)
        if node is None:
            return output
        node.results = len(results)
        node.guards = [(t._writes, t._writes[0]) for t in ctx.saved_tensors if t is not None]
        results = tuple(_connect(node, slot, y, ctx, args) for slot, y in enumerate(results))
        ctx._constant = ctx._dirty = ()  # they would hold the graph in a cycle
        return results if isinstance(output, tuple) else results[0]


def _connect(shared: Node, slot: int, y: Any, ctx: Context, args: tuple[Any, ...]) -> Any:
    """The result `y`, with the function's node as its history."""
    if not isinstance(y, TensorBase) or y._array.dtype.kind != "f":
        return y
    if id(y) in map(id, ctx._constant):
        return wrap(y._array, y._writes)
    result: Any = y
    if id(y) not in map(id, ctx._dirty):
        # Memory shared with an argument would let a write to one go unrecorded in the other.
        aliased = any(isinstance(arg, TensorBase) and arg._writes is y._writes for arg in args)
        result = wrap(y._array.copy()) if aliased else wrap(y._array, y._writes)
    elif y._base is not None or (y._requires_grad and y._node is None):
        raise InputError(f"{shared.op.name}: cannot change a leaf or a view in place; clone() it")
    node = Node(shared.op, None, [shared], [])
    node.slot, node.shape, node.dtype = slot, y._array.shape, y._array.dtype
    set_history(result, node)
    return result


def _backward_rule(
    function: type[Function], ctx: Context, args: tuple[Any, ...], ys: tuple[Array | None, ...]
) -> Any:
    """The user's `backward`, as a rule on arrays whose answers are checked."""
    name = f"{function.__name__}.backward"
    shapes = [arg._array.shape if isinstance(arg, TensorBase) else None for arg in args]
    blanks = [None if y is None else (y.shape, y.dtype) for y in ys]

    def backward(*dys: Array | None) -> Gradients:
        # Copies both ways, as the user's code may write into what it gets or keep what it gives.
        given = [
            blank and wrap(np.zeros(*blank) if dy is None else dy.copy())
            for dy, blank in zip(dys, blanks)
        ]
        with no_grad():
            answer = function.backward(ctx, *given)
        dxs = list(answer) if isinstance(answer, tuple | list) else [answer]
        if len(dxs) < len(shapes) or any(dx is not None for dx in dxs[len(shapes) :]):
            raise InputError(
                f"{name}: returned {len(dxs)} gradients for {len(shapes)} arguments. "
                "Return one for each argument of forward, None where there is none"
            )
        for i, (dx, shape, needed) in enumerate(zip(dxs, shapes, ctx.needs_input_grad)):
            if needed and dx is not None:
                _check_gradient(name, i, dx, shape)
        return tuple(dx._array.copy() if isinstance(dx, TensorBase) else None for dx in dxs)

    return backward


def _check_gradient(name: str, i: int, dx: Any, shape: Any) -> None:
    if not isinstance(dx, TensorBase):
        raise InputError(f"{name}: gradient {i} is a {type(dx).__name__}; return a Tensor or None")
    got = dx._array.shape
    if len(got) < len(shape) or any(n not in (1, m) for n, m in zip(shape[::-1], got[::-1])):
        raise InputError(f"{name}: gradient {i} has shape {got} but its argument has {shape}")

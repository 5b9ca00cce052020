"""Operations that users define, on tensors."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from npseq.autograd import anomaly
from npseq.autograd.contract import broadcasts, gradient_name, wrong_shape
from npseq.autograd.grad_mode import mode, no_grad
from npseq.autograd.graph import Node, TensorBase, wrap
from npseq.autograd.record import unwrap
from npseq.autograd.results import nodes_for
from npseq.autograd.views import set_history
from npseq.autograd.writes import is_tracked
from npseq.errors import InputError
from npseq.ops.operation import Array, Backward, Gradients, Operation

if TYPE_CHECKING:
    from npseq.tensors import Tensor


class Context:
    """What `forward` hands to `backward`. Any other attribute may be set on it too."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self.saved_tensors: tuple[Tensor, ...] = ()
        self._constant: tuple[Tensor, ...] = ()
        self._dirty: tuple[Tensor, ...] = ()

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors as `saved_tensors`. Backward is refused if one is overwritten first."""
        self.saved_tensors = tensors  # type: ignore[assignment]

    def mark_non_differentiable(self, *results: Tensor) -> None:
        self._constant = results

    def mark_dirty(self, *arguments: Tensor) -> None:
        """Say which arguments `forward` changed in place and returns."""
        self._dirty = arguments


class Function:
    """Subclass this with static `forward(ctx, ...)` and `backward(ctx, dy)`, and call `apply`.

    `backward` gets one gradient for each result, and returns one (or None) for each argument.
    """

    def __init__(self) -> None:
        warnings.warn(f"{type(self).__name__}: call `apply` on the class itself", stacklevel=2)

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
    def apply(cls, *args: object, **options: object) -> Any:
        op = Operation(cls.forward)
        op.name, takes_ctx = cls.__name__, cls.setup_context is Function.setup_context
        op.arguments = op.arguments[takes_ctx:]
        if any(map(is_tracked, options.values())):
            raise TypeError(f"{op.name}.apply: pass a tensor that needs a gradient by position")
        ctx, (_, inputs, _) = Context(tuple(map(is_tracked, args))), unwrap(args)
        computed = [(t, t._writes[0]) for t in args if isinstance(t, TensorBase) and t._node]
        with no_grad():
            output = cls.forward(*[ctx] * takes_ctx, *args, **options)
            cls.setup_context(ctx, args, output)
        for t in ctx._dirty:
            t._writes[0] += 1  # the write may have been made in NumPy, unseen
        results = output if isinstance(output, tuple) else (output,)
        ys = tuple(y._array if isinstance(y, TensorBase) else None for y in results)
        node = Node(op, _backward_rule(cls, op, ctx, args, ys), inputs, []) if inputs else None
        if mode.checking:
            anomaly.notice(anomaly.Call(op, node, args, options, ys, cls))
        if node is None:
            return output
        written = {id(t) for t, before in computed if t._writes[0] != before}
        if not written <= set(map(id, ctx._dirty)) <= set(map(id, results)):
            raise InputError(
                f"{op.name}: forward changed an argument in place. Work on a .clone(), or pass "
                "the argument to ctx.mark_dirty and return it"
            )
        node.guards = [(t._writes, t._writes[0]) for t in ctx.saved_tensors if t is not None]
        ctx.saved_tensors = tuple(_saved(t, results) for t in ctx.saved_tensors)
        nodes = nodes_for(node, len(results))
        results = tuple(_connect(own, y, ctx, args) for own, y in zip(nodes, results))
        ctx._constant = ctx._dirty = ()  # they would hold the graph in a cycle
        return results if isinstance(output, tuple) else results[0]


def _saved(t: Tensor, results: tuple[object, ...]) -> Tensor:
    """A saved tensor without its history, which could come to lead back to the context."""
    if t is None or (t._requires_grad and t._node is None):
        return t
    is_result = t.is_floating_point() and any(t is y for y in results)
    return t.detach().requires_grad_(t._requires_grad or is_result)


def _connect(node: Node | None, y: Tensor, ctx: Context, args: tuple[object, ...]) -> Tensor:
    """The result `y`, with the function's node as its history."""
    if node is None or not isinstance(y, TensorBase) or y._array.dtype.kind != "f":
        return y
    if id(y) in map(id, ctx._constant):
        return wrap(y._array, y._writes)
    if id(y) not in map(id, ctx._dirty):
        # Memory shared with an argument would let a write to one go unrecorded in the other.
        aliased = any(
            isinstance(arg, TensorBase) and np.may_share_memory(arg._array, y._array)
            for arg in args
        )
        y = wrap(y._array.copy()) if aliased else wrap(y._array, y._writes)
    elif y._base is not None or (y._requires_grad and y._node is None):
        raise InputError(f"{node.op.name}: cannot change a leaf or a view in place; clone() it")
    node.shape, node.dtype = y._array.shape, y._array.dtype
    set_history(y, node)
    return y


def _backward_rule(
    function: type[Function],
    op: Operation,
    ctx: Context,
    args: tuple[object, ...],
    ys: tuple[Array | None, ...],
) -> Backward:
    """The user's `backward`, as a rule on arrays."""
    blanks = [None if y is None else (y.shape, y.dtype) for y in ys]
    wanted = ctx.needs_input_grad
    shapes = {
        i: x._array.shape for i, x in enumerate(args) if isinstance(x, TensorBase) and wanted[i]
    }

    def backward(*dys: Array | None) -> Gradients:
        # Copies both ways, as the user's code may write into what it gets or keep what it gives.
        given = [
            blank and wrap(np.zeros(*blank) if dy is None else dy.copy())
            for dy, blank in zip(dys, blanks)
        ]
        with no_grad():
            answer = function.backward(ctx, *given)
        dxs = list(answer) if isinstance(answer, tuple | list) else [answer]
        if len(dxs) < len(wanted) or any(dx is not None for dx in dxs[len(wanted) :]):
            raise InputError(
                f"{op.name}.backward: returned {len(dxs)} gradients for {len(wanted)} arguments. "
                "Return one for each argument of forward, None where there is none"
            )
        for i, shape in shapes.items():
            if not isinstance(dx := dxs[i], TensorBase | None):
                raise InputError(
                    f"{gradient_name(op, i)} is a {type(dx).__name__}; return a Tensor or None"
                )
            if dx is not None and not broadcasts(shape, dx._array.shape):
                raise wrong_shape(op, i, dx._array.shape, shape)
        return tuple(dx._array.copy() if isinstance(dx, TensorBase) else None for dx in dxs)

    return backward

"""Going forward: run an operation on tensors, and record it in the graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from npseq.autograd import anomaly, contract, results, views
from npseq.autograd.adapters import HALF, LARGE, adapted
from npseq.autograd.grad_mode import mode
from npseq.autograd.graph import Guard, Node, Target, TensorBase, wrap
from npseq.cores import quiet
from npseq.ops.operation import Array, Operation

if TYPE_CHECKING:
    from npseq.tensors import Tensor


def apply(op: Operation, *args: Any, **options: object) -> Any:
    """Run `op` on the arrays of the tensors among `args`, and return a tensor for each result."""
    arrays, inputs, are_plain = unwrap(args)
    forward = op.forward if are_plain and op.is_own else adapted(op, arrays, inputs)
    try:  # this is `forward(*arrays, **options)`, with NumPy's warnings off
        y, backward = quiet.copy().run(forward, *arrays, **options)
    except ValueError as error:
        raise contract.failure(op, arrays, error) from None
    node = None
    if inputs:
        node = Node(op, backward, inputs, _guards(op, args, inputs))
        if not op.is_own:
            node.guards += contract.undeclared_guards(backward, args)
    if mode.checking:
        anomaly.notice(anomaly.Call(op, node, args, options, y))
    if type(y) is tuple:
        return [_result(op, *pair) for pair in zip(results.nodes_for(node, len(y)), y)]
    result = _result(op, node, y)
    if op.is_view:
        views.link(result, args[0])
    return result


def unwrap(args: Sequence[object]) -> tuple[list[Any], list[Target | None] | None, bool]:
    """The arguments as arrays; where each one's gradient goes, or None if nothing is recorded; and
    whether they are plain, that is neither large nor float16."""
    arrays, are_plain, recording = list(args), True, mode.recording
    inputs: list[Any] | None = None
    for i, arg in enumerate(args):
        if isinstance(arg, TensorBase):
            arrays[i] = array = arg._array
            if array.size > LARGE or array.dtype is HALF:
                are_plain = False
            if recording:
                if arg._base is not None:
                    views.follow_base(arg)
                if arg._requires_grad:
                    inputs = inputs or [None] * len(args)
                    inputs[i] = arg._node or arg
    return arrays, inputs, are_plain


def _guards(op: Operation, args: Sequence[object], inputs: list[Target | None]) -> list[Guard]:
    """The write counter of each tensor that a wanted gradient reads, and its value now."""
    if op.reads_all:
        return [(t._writes, t._writes[0]) for t in args if isinstance(t, TensorBase)]
    guards = []
    for i, reader in op.reads:
        if isinstance(t := args[i], TensorBase) and (reader is None or inputs[reader] is not None):
            guards.append((t._writes, t._writes[0]))
    return guards


def _result(op: Operation, node: Node | None, y: Array) -> Tensor:
    """y as a tensor, with the node as its history."""
    # NumPy gives a scalar where a 0-d array is meant.
    result = wrap(y := np.asarray(y) if op.any_layout else np.asarray(y, order="C"))
    if node is not None and y.dtype.kind == "f":
        node.shape, node.dtype = y.shape, y.dtype
        result._node, result._requires_grad = node, True
        if op.reads_result:
            node.guards.append((result._writes, 0))
    return result

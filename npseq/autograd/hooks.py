"""Hooks: functions that are shown a finished gradient, and may put another in its place.

Those of a computed tensor hang on its node, so after an in-place write they still see the gradient
of the value that they were registered on. `retain_grad` is a hook too, and is always the last.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, MutableMapping
from typing import TYPE_CHECKING, Any, Self

from npseq.autograd.grad_mode import no_grad
from npseq.autograd.graph import Hooks, Node, Target, TensorBase, accumulate, wrap
from npseq.errors import InputError
from npseq.ops.operation import Array

if TYPE_CHECKING:
    from npseq.tensors import Tensor

KEEP = "keep"  # the key of the hook that keeps a node's gradient


class RemovableHandle:
    """Takes a hook off again, by `remove()` or at the end of a `with` block."""

    def __init__(self, hooks: MutableMapping[object, Any]) -> None:
        self.hooks, self.id = hooks, object()

    def remove(self) -> None:
        self.hooks.pop(self.id, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.remove()


def hooks_of(target: Target) -> Hooks:
    if target._hooks is None:
        target._hooks = {}
    return target._hooks


def run_hooks(hooks: Hooks, dy: Array) -> Array:
    """The gradient after each hook in turn. Each gets a copy of its own, to keep or to change."""
    for key in sorted(hooks, key=lambda key: key is KEEP):
        if key in hooks:  # an earlier one may have removed it
            with no_grad():
                answer = hooks[key](grad := wrap(dy.copy()))
            dy = _in_place_of(dy, grad if answer is None else answer)
    return dy


def _in_place_of(dy: Array, answer: object) -> Array:
    if not isinstance(answer, TensorBase):
        raise TypeError(f"a hook must return a Tensor or None, got {type(answer).__name__}")
    if ((new := answer._array).shape, new.dtype) != (dy.shape, dy.dtype):
        raise InputError(
            f"a hook got a gradient of {dy.dtype} {dy.shape}, but gave {new.dtype} {new.shape}"
        )
    return new.copy()


def retain(tensor: Tensor, node: Node) -> None:
    """Add the node's gradient to tensor.grad, for as long as the tensor lives."""
    alive: Callable[[], Tensor | None] = weakref.ref(tensor)

    def keep(grad: Tensor) -> None:
        if (owner := alive()) is not None:
            accumulate(owner, grad._array)

    hooks_of(node)[KEEP] = keep

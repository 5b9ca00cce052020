"""The calls that start a backward walk."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from npseq.autograd.graph import Target, TensorBase, accumulate, wrap
from npseq.autograd.pruning import gradients_at
from npseq.autograd.views import follow_base
from npseq.autograd.walk import walk
from npseq.errors import InputError, refuse_unsupported
from npseq.ops.operation import Array

if TYPE_CHECKING:
    from npseq.tensors import Tensor


def backward(
    tensors: Tensor | Sequence[Tensor],
    grad_tensors: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    inputs: Tensor | Iterable[Tensor] | None = None,
) -> None:
    """Add the gradient of `tensors` to the `.grad` of every leaf, or only of `inputs`."""
    roots = _roots("backward", tensors, grad_tensors, create_graph)
    if inputs is None:
        for leaf, gradient in walk(roots, bool(retain_graph)):
            if isinstance(leaf, TensorBase) and leaf._requires_grad:
                accumulate(leaf, gradient)
        return
    wanted = list(dict.fromkeys(_listed(inputs)))
    for tensor, found in zip(wanted, _gradients("backward", roots, wanted, retain_graph)):
        if found is not None:
            accumulate(tensor, found)


def grad(
    outputs: Tensor | Sequence[Tensor],
    inputs: Tensor | Iterable[Tensor],
    grad_outputs: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple[Tensor | Any, ...]:
    """The gradient of `outputs` with respect to each of `inputs`. No `.grad` changes."""
    refuse_unsupported("grad", only_inputs=not only_inputs)
    wanted = _listed(inputs)
    if is_grads_batched:
        batch = list(zip(*_listed(grad_outputs)))
        rows = [
            grad(outputs, wanted, row, retain_graph or row is not batch[-1], create_graph,
                 allow_unused=allow_unused, materialize_grads=materialize_grads)
            for row in batch
        ]  # fmt: skip
        return tuple(
            None if column[0] is None else wrap(np.array([g._array for g in column]))
            for column in zip(*rows)
        )
    roots = _roots("grad", outputs, grad_outputs, create_graph)
    gradients = _gradients("grad", roots, wanted, retain_graph)
    for i, gradient in enumerate(gradients):
        if gradient is None and materialize_grads:
            gradients[i] = np.zeros_like(wanted[i]._array)
        elif gradient is None and not allow_unused:
            raise InputError(
                f"grad: input {i} was not used to compute the outputs. "
                "Pass allow_unused=True to get None for it"
            )
    return tuple(None if gradient is None else wrap(gradient) for gradient in gradients)


class _EveryTensor(type):
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, TensorBase)


class Variable(metaclass=_EveryTensor):
    """Early PyTorch's wrapper: a leaf on the same memory. Every tensor counts as one.

    `volatile` has had no effect since `no_grad` took its place.
    """

    def __new__(cls, data: Tensor, requires_grad: bool = False, volatile: bool = False) -> Any:
        if not isinstance(data, TensorBase):
            raise TypeError(f"Variable: expected a Tensor, got {type(data).__name__}")
        return data.detach().requires_grad_(requires_grad)


def _listed(tensors: Any) -> list[Any]:
    return [tensors] if isinstance(tensors, TensorBase) else list(tensors)


def _place(name: str, tensor: Tensor) -> Target:
    """Where this tensor's gradient gathers: its node, or itself if it is a leaf."""
    follow_base(tensor)
    if not tensor._requires_grad:
        raise InputError(
            f"{name}: this tensor does not require grad and has no history. It was computed under "
            "no_grad, from detached values, or from tensors without requires_grad=True"
        )
    return tensor._node or tensor


def _roots(
    name: str, outputs: Any, gradients: Any, create_graph: bool
) -> list[tuple[Target, Array]]:
    if create_graph:
        raise InputError(
            f"{name}: npseq has no second derivatives, so create_graph=True is not supported. "
            "To run backward twice, pass retain_graph=True"
        )
    outputs = _listed(outputs)
    gradients = [None] * len(outputs) if gradients is None else _listed(gradients)
    if len(gradients) != len(outputs):
        raise InputError(f"{name}: got {len(gradients)} gradients for {len(outputs)} outputs")
    roots = []
    for output, gradient in zip(outputs, gradients):
        place, y = _place(name, output), output._array
        if not (gradient is None or isinstance(gradient, TensorBase)):
            raise TypeError(f"{name}: a gradient must be a Tensor, got {type(gradient).__name__}")
        if gradient is None and y.size != 1:
            raise InputError(
                f"{name}: the output has shape {y.shape}, but only a scalar has an implicit "
                "gradient. Reduce it with .sum() or .mean(), or pass a gradient of that shape"
            )
        dy = np.array(1, y.dtype, ndmin=y.ndim) if gradient is None else gradient._array
        if dy.shape != y.shape:
            raise InputError(f"{name}: the gradient has shape {dy.shape} but the output {y.shape}")
        roots.append((place, dy))
    return roots


def _gradients(
    name: str, roots: list[tuple[Target, Array]], inputs: list[Tensor], retain_graph: bool | None
) -> list[Array | None]:
    return gradients_at([_place(name, tensor) for tensor in inputs], roots, bool(retain_graph))

"""In-place writes: the memory changes, and so does the history of every tensor that shows it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from npseq.autograd.grad_mode import mode
from npseq.autograd.graph import TensorBase
from npseq.autograd.record import apply
from npseq.autograd.views import follow_base, places_in, set_history
from npseq.errors import InputError
from npseq.ops.indexing import assign
from npseq.ops.operation import Index

if TYPE_CHECKING:
    from npseq.tensors import Tensor


def is_tracked(value: object) -> bool:
    """Whether using this value now would be recorded."""
    if not (mode.recording and isinstance(value, TensorBase)):
        return False
    follow_base(value)
    return value._requires_grad


def write(target: Tensor, index: Index, value: Tensor | float) -> None:
    """target[index] = value.

    A write through a view is recorded as a write to its base. The views catch up when next used.
    """
    follow_base(target)
    owner = target if target._base is None else target._base
    if not target._array.flags.writeable:
        raise InputError(
            f"cannot write into this tensor of shape {target._array.shape}: it is expanded, so "
            "that its elements share memory, or its array is read-only. Write into a .clone()"
        )
    if is_tracked(owner) and owner._node is None:
        raise InputError(
            "a leaf tensor that requires grad, or a view of one, cannot be changed in place "
            "while the graph is recorded. Write inside `with no_grad():`, or into a .clone()"
        )
    if is_tracked(owner) and not is_tracked(target):
        raise InputError(
            "this view was taken under no_grad, and cannot be written outside it. "
            "Take the view and write to it in the same mode"
        )
    recorded = is_tracked(owner) or is_tracked(value)
    if recorded and owner is not target:
        if owner.ndim:
            index = tuple(
                np.asarray(axis[index]) for axis in places_in(owner._array, target._array)
            )
        else:  # there is no axis to index: write into a copy, and put all of that back
            write(changed := target.clone(), index, value)
            index, value = (...,), changed.reshape(())
        target = owner
    written = apply(assign, target, value, index)
    owner._writes[0] += 1
    if recorded:
        set_history(owner, written._node)

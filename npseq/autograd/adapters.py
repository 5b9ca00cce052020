"""What stands between the engine and a rule, for a call that is not a plain one.

Each adapter turns a forward function into another, so no rule needs to know of them.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from npseq.autograd.blocks import in_blocks, may_pay
from npseq.autograd.contract import checked
from npseq.autograd.graph import Target
from npseq.ops.operation import Backward, Forward, Operation

LARGE = 65536  # elements
HALF = np.dtype(np.float16)


def adapted(op: Operation, arrays: list[object], inputs: list[Target | None] | None) -> Forward:
    forward, size, has_half = op.forward, 0, False
    for x in arrays:
        if type(x) is np.ndarray:
            size, has_half = max(size, x.size), has_half or x.dtype is HALF
    if not op.is_own:
        forward = partial(checked, op, _wanted(inputs))
    if op.rows and may_pay(op, size):
        forward = partial(in_blocks, op, forward, _wanted(inputs))
    return partial(_in_float32, forward) if has_half and not op.moves else forward


def _wanted(inputs: list[Target | None] | None) -> list[bool]:
    return [target is not None for target in inputs or ()]


def _in_float32(forward: Forward, /, *arrays: object, **options: object) -> tuple[Any, Backward]:
    """float16 holds three digits, and nothing above 65,504. So compute in float32, and round once.

    The gradients are rounded when they are added up.
    """
    y, backward = forward(*_converted(arrays, HALF, np.float32), **options)
    y = _converted(y, np.float32, HALF)
    return y, lambda *dys: backward(*_converted(dys, HALF, np.float32))


def _converted(x: Any, old: np.dtype | type, new: np.dtype | type) -> Any:
    if type(x) is tuple:
        return tuple(_converted(part, old, new) for part in x)
    return x.astype(new) if isinstance(x, np.ndarray | np.generic) and x.dtype == old else x

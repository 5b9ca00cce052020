"""What stands between the engine and a rule, for a call that is not a plain one.

Each adapter turns a forward function into another, so no rule needs to know of them.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from npseq import cores
from npseq.autograd.blocks import in_blocks
from npseq.autograd.contract import checked
from npseq.autograd.graph import Target
from npseq.ops.operation import Backward, Forward, Operation

LARGE = 16384  # elements
HALF = np.dtype(np.float16)


def adapted(op: Operation, arrays: list[object], inputs: list[Target | None] | None) -> Forward:
    cores.keep_freed_memory()
    wanted = [target is not None for target in inputs or ()]
    forward = op.forward if op.is_own else partial(checked, op, wanted)
    if op.rows:
        forward = partial(in_blocks, op, forward, wanted)
    if not op.moves and any(getattr(x, "dtype", None) is HALF for x in arrays):
        forward = partial(_in_float32, forward)
    return forward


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

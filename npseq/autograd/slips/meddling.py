"""Running a backward with its variables changed on the way, as one might in a debugger.

Values alone cannot show that dz_r is wrong only because dz_c is: both may be twice too large. But
put dz_c right as soon as it has been computed, and dz_r comes out right.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from types import FrameType

import numpy as np

from npseq.autograd.contract import arrays_in
from npseq.autograd.graph import TensorBase
from npseq.autograd.slips.rule import Rule
from npseq.ops.operation import Array

MOST_ARRAYS = 150  # each costs a run of the whole backward, so a long loop would take minutes


def meddled(
    rule: Rule, change: Callable[[int, Array], None]
) -> tuple[dict[int, Array], dict[int, str | None]]:
    """Go backward. Before each line, call `change` with the number of each array in reach, and the
    array. Return the gradients, and each array's name if it has one in `backward`."""
    seen: dict[int, tuple[int, Array, Array]] = {}
    names: dict[int, str | None] = {}

    def trace(frame: FrameType, event: str, _: object) -> Callable | None:
        module, is_backward = (
            frame.f_globals.get("__name__", ""),
            frame.f_code.co_name == "backward",
        )
        if module.partition(".")[0] in ("npseq", "numpy") and not is_backward:
            return None
        is_written_out = is_backward and not module.startswith("npseq.autograd")
        for name, value in frame.f_locals.items():
            value = value._array if isinstance(value, TensorBase) else value
            for x in arrays_in(value, set(), depth=4):
                if x.dtype.kind == "f" and x.flags.writeable:
                    number = seen.setdefault(id(x), (len(seen), x, x.copy()))[0]
                    own = name if is_written_out and x is value else None
                    names[number] = names.get(number) or own
                    change(number, x)
        return trace

    gradients, debugger = rule.prepared(), sys.gettrace()
    sys.settrace(trace)
    try:
        return {i: rule.received(i, dx) for i, dx in gradients().items()}, names
    except Exception:  # backward may assert something of its variables; then nothing is learned
        return {i: rule.received(i, dx) for i, dx in rule.claims.items()}, names
    finally:
        sys.settrace(debugger)
        for _, x, before in reversed(seen.values()):  # it may be a constant of the user's
            x[...] = before


def mended(rule: Rule, fixes: list[tuple[Array, Array]]) -> dict[int, Array]:
    """The gradients if each wrong value, where it first appears, is replaced by its right one."""
    waiting = dict(enumerate(fixes))

    def mend(_: int, x: Array) -> None:
        for key, (wrong, right) in list(waiting.items()):
            for part in x if x.shape[1:] == wrong.shape != () else [x]:  # dz holds every gate's
                if np.array_equal(part, wrong, equal_nan=True):
                    part[...] = right
                    if wrong.any():  # zeros may have been only an array that is yet to be filled
                        del waiting[key]
                        break

    return meddled(rule, mend)[0]


def each_changed(
    rule: Rule, change: Callable[[Array], Array], only: Callable[[Array], bool]
) -> Iterator[tuple[str | None, dict[int, Array]]]:
    """For each array that `only` accepts: its name, and the gradients if it alone is changed.

    A backward of more than `MOST_ARRAYS` arrays gives none.
    """
    chosen: set[int] = set()
    names = meddled(rule, lambda number, x: chosen.add(number) if only(x) else None)[1]
    if len(names) > MOST_ARRAYS:
        return

    def change_once(waiting: set[int], number: int, x: Array) -> None:
        if number in waiting:
            waiting.clear()
            x[...] = change(x)

    for number in sorted(chosen):
        yield names[number], meddled(rule, partial(change_once, {number}))[0]

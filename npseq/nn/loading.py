"""Loading a `state_dict`: all of it, or none."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from npseq.autograd.grad_mode import no_grad
from npseq.errors import InputError
from npseq.tensors import Tensor


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not any(self):
            return "<All keys matched successfully>"
        return f"missing_keys={self.missing_keys}, unexpected_keys={self.unexpected_keys}"


def load_state(
    owner: str,
    targets: dict[str, Tensor],
    setters: dict[str, Callable[[object], None]],
    state: Mapping[str, Any],
    strict: bool,
    assign: bool,
) -> IncompatibleKeys:
    """Copy into the `targets`, and then hand each of the `setters` its extra state."""
    if not isinstance(state, Mapping):
        raise TypeError(f"{owner}.load_state_dict: expected a dict, got {type(state).__name__}")
    aliases = getattr(state, "aliases", {})  # other names of tied weights, that a file noted
    state = {k: state[v] for k, v in aliases.items() if k in targets and v in state} | dict(state)
    own = targets | setters
    keys = IncompatibleKeys([k for k in own if k not in state], [k for k in state if k not in own])
    faults = [
        f"{kind} keys: {', '.join(map(repr, names))}"
        for kind, names in zip(("missing", "unexpected"), keys)
        if names and strict
    ]
    source_of: dict[Tensor, str] = {}
    for key, target in targets.items():
        if key not in state:
            continue
        value = state[key]
        if not isinstance(value, Tensor):
            faults.append(f"{key!r} is a {type(value).__name__}, and not a Tensor")
        elif value.shape != target.shape:
            faults.append(f"{key!r} has shape {value._array.shape}, not {target._array.shape}")
        elif assign and target.requires_grad and not value.is_floating_point():
            faults.append(f"{key!r} is {value.dtype}, which cannot be trained")
        elif (first := source_of.setdefault(target, key)) != key and _differ(value, state[first]):
            faults.append(
                f"{first!r} and {key!r} are one tied weight here, but their values differ"
            )
    if faults:
        raise InputError(
            f"{owner}.load_state_dict: the state does not fit, so nothing was loaded.\n  "
            + "\n  ".join(faults)
        )
    # Copy first what lives in the module's own memory, as an earlier write could change it.
    memory, values = {id(t._writes) for t in source_of}, [state[k] for k in source_of.values()]
    with no_grad():
        values = [value.clone() if id(value._writes) in memory else value for value in values]
        for target, value in zip(source_of, values):
            if assign:
                target.data = value
            else:
                target.copy_(value)
    for key, set_extra_state in setters.items():
        if key in state:
            set_extra_state(state[key])
    return keys


def _differ(a: Tensor, b: Tensor) -> bool:
    if a._array.__array_interface__ == b._array.__array_interface__:  # the same memory
        return False
    return not np.array_equal(a._array, b._array, equal_nan=True)

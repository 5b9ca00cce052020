"""Loading a `state_dict`: all of it, or none."""

from collections.abc import Mapping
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
    owner: str, targets: dict[str, Tensor], state: Mapping[str, Any], strict: bool, assign: bool
) -> IncompatibleKeys:
    if not isinstance(state, Mapping):
        raise TypeError(f"{owner}.load_state_dict: expected a dict, got {type(state).__name__}")
    aliases = getattr(state, "aliases", {})  # other names of tied weights, that a file noted
    state = {k: state[v] for k, v in aliases.items() if k in targets and v in state} | dict(state)
    keys = IncompatibleKeys(
        [key for key in targets if key not in state], [key for key in state if key not in targets]
    )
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
        elif (first := source_of.setdefault(target, key)) != key and not np.array_equal(
            value._array, state[first]._array, equal_nan=True
        ):
            faults.append(
                f"{first!r} and {key!r} are one tied weight here, but their values differ"
            )
    if faults:
        raise InputError(
            f"{owner}.load_state_dict: the state does not fit, so nothing was loaded.\n  "
            + "\n  ".join(faults)
        )
    # Copy first what lives in the module's own memory, as an earlier write could change it.
    own = {id(t._writes) for t in source_of}
    with no_grad():
        values = [
            state[k].clone() if id(state[k]._writes) in own else state[k]
            for k in source_of.values()
        ]
        for target, value in zip(source_of, values):
            if assign:
                target.data = value
            else:
                target.copy_(value)
    return keys

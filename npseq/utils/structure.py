"""Nested data as JSON plus a flat table of named arrays, and back. No code is ever stored.

None, booleans, numbers, strings and lists are themselves in JSON. Everything else is an object
with one key, which gives its kind:

    {"tuple": [...]}   {"dict": [[key, value], ...]}   {"tensor": "model.fc.weight"}

An array is named after its path, so the names of a flat `state_dict` are its keys.
"""

from collections import OrderedDict
from typing import Any

import numpy as np

from npseq.functions.creation import from_numpy
from npseq.nn.module import Parameter
from npseq.tensors import Tensor

MAX_DEPTH = 100
_PLAIN = (type(None), bool, int, float, str)
_MAPPINGS = {"dict": dict, "ordered_dict": OrderedDict}
DAMAGED = "is damaged or cut short; copy or save it again"


class Unreadable(Exception):
    """What is wrong with a file, as the end of a sentence that begins with its name."""


def from_bfloat16(halves: np.ndarray) -> np.ndarray:
    """A bfloat16 is the upper half of a float32."""
    return (halves.astype(np.uint32) << 16).view(np.float32)


def flatten(obj: object) -> tuple[object, dict[str, np.ndarray]]:
    """The JSON structure of `obj`, and the C-contiguous arrays that it names."""
    arrays: dict[str, np.ndarray] = {}
    first_names: dict[tuple, str] = {}

    def store(array: np.ndarray, path: tuple) -> str:
        name = ".".join(map(str, path)) if path else "tensor"
        while name in arrays or name == "__metadata__":  # the one name that safetensors keeps
            name += f"#{len(arrays)}"
        # safetensors writes the bytes as they lie in memory, whatever the strides say.
        arrays[name] = np.asarray(array, order="C")
        return name

    def encode(value: object, path: tuple) -> object:
        if isinstance(value, Tensor):
            # A tied weight is stored under each of its names, for readers that know nothing of
            # the structure. The structure gives the first name every time, which keeps the tie.
            a = value._array
            place = (a.ctypes.data, a.shape, a.strides, a.dtype)
            return {_tensor_kind(value): first_names.setdefault(place, store(a, path))}
        if isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in "biuf":
            kind = "array" if isinstance(value, np.ndarray) else "scalar"
            return {kind: store(np.asarray(value), path)}
        if isinstance(value, _PLAIN):
            return value
        if not isinstance(value, (dict, list, tuple)):
            raise TypeError(_cannot_save(value, path))
        if len(path) >= MAX_DEPTH:
            raise ValueError(
                f"save: the data is nested more than {MAX_DEPTH} levels deep, or contains itself; "
                "flatten it"
            )
        if isinstance(value, dict):
            pairs = [[encode(k, (*path, k)), encode(v, (*path, k))] for k, v in value.items()]
            return {"ordered_dict" if isinstance(value, OrderedDict) else "dict": pairs}
        items = [v if type(v) in _PLAIN else encode(v, (*path, i)) for i, v in enumerate(value)]
        return items if isinstance(value, list) else {"tuple": items}

    return encode(obj, ()), arrays


def unflatten(structure: object, arrays: dict[str, np.ndarray]) -> Any:
    """The inverse of `flatten`. Nesting past `MAX_DEPTH` raises RecursionError."""
    tensors: dict[tuple[str, str], Tensor] = {}

    def tensor(kind: str, name: str) -> Tensor:
        if (kind, name) not in tensors:
            made = from_numpy(arrays[name]) if kind == "tensor" else tensor("tensor", name).detach()
            if kind == "tensor_with_grad":
                made.requires_grad_()
            elif kind != "tensor":
                made = Parameter(made, {"parameter": True, "frozen_parameter": False}[kind])
            tensors[kind, name] = made
        return tensors[kind, name]

    def decode(node: Any, depth: int) -> object:
        if isinstance(node, _PLAIN):
            return node
        tagged: dict = {"list": node} if isinstance(node, list) else node
        ((kind, content),) = tagged.items()
        if kind in ("array", "scalar"):
            return arrays[content] if kind == "array" else arrays[content][()]
        if kind not in ("list", "tuple", *_MAPPINGS):
            return tensor(kind, content)
        if depth >= MAX_DEPTH:
            raise RecursionError
        if kind in _MAPPINGS:
            return _MAPPINGS[kind]((decode(k, depth + 1), decode(v, depth + 1)) for k, v in content)
        items = [decode(item, depth + 1) for item in content]
        return items if kind == "list" else tuple(items)

    return decode(structure, 0)


def _tensor_kind(tensor: Tensor) -> str:
    if isinstance(tensor, Parameter):
        return "parameter" if tensor.requires_grad else "frozen_parameter"
    return "tensor_with_grad" if tensor.requires_grad else "tensor"


def _cannot_save(value: object, path: tuple) -> str:
    where = " at " + "".join(f"[{key!r}]" for key in path) if path else ""
    if hasattr(value, "state_dict"):
        mend = "save its .state_dict(); later build it again and call .load_state_dict(load(path))"
    else:
        mend = (
            "turn it into dicts, lists, tuples, numbers, strings and tensors, "
            "with vars(), list() or str()"
        )
    return f"save: cannot store the {type(value).__name__}{where}, as files hold no code; {mend}"

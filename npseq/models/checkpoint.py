"""Reading a checkpoint of `transformers` into npseq's names. What does not fit is refused."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import npseq
from npseq import Tensor
from npseq.errors import InputError
from npseq.models.checkpoint_names import ACTIVATIONS, BESIDE, FIXED, Names
from npseq.models.hub import Folder
from npseq.ops.operation import Array
from npseq.utils.serialization import StoredArray, stored_arrays

if TYPE_CHECKING:
    from tokenizers import Tokenizer


class Checkpoint:
    """The three files of a model. Each is fetched only when those before it have passed."""

    def __init__(self, name: str | os.PathLike[str], known: Sequence[Names]) -> None:
        self.name, self.folder = name, Folder(name)
        path = self.folder.file("config.json")
        try:
            self.settings = json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise self._refusal(f"config.json is not JSON: {error}") from error
        found = self.settings.get("model_type") if isinstance(self.settings, dict) else None
        fitting = [names for names in known if names.model_type == found]
        if not fitting:
            wanted = " or ".join(f'"{names.model_type}"' for names in known)
            raise self._refusal(
                f"the architecture must be {wanted}, but config.json has model_type {_show(found)}"
            )
        self.names = fitting[0]

    def _refusal(self, problem: str) -> InputError:
        return InputError(f"{self.name}: {problem}")

    def config(self) -> dict[str, Any]:
        """The arguments of the model's constructor."""
        fixed, used = FIXED | self.names.fixed, {key for key, _ in self.names.settings.values()}
        for key, value in self.settings.items():
            if key in fixed and value != fixed[key]:
                raise self._unsupported(key, f"npseq supports only {_show(fixed[key])}")
            if not (
                key in fixed or key in used or key in BESIDE or key[:1] == "_" or value is None
            ):
                raise self._unsupported(
                    key, "npseq does not know that setting, and would ignore it"
                )
        return {ours: self._argument(ours, *theirs) for ours, theirs in self.names.settings.items()}

    def _argument(self, ours: str, key: str, default: object) -> object:
        value = self.settings.get(key, default)
        if ours == "activation":
            if not isinstance(value, str) or value not in ACTIVATIONS:
                raise self._unsupported(key, f"npseq has only {', '.join(ACTIVATIONS)}")
            return ACTIVATIONS[value]
        if isinstance(default, float):
            fits, kind = type(value) in (int, float) and 0 <= value <= 1, "a number from 0 to 1"
        elif key.endswith("_id"):
            value = value[0] if isinstance(value, list) and len(value) == 1 else value
            fits, kind = value is None or type(value) is int, "one id, or null"
        else:
            fits, kind = value is default or (type(value) is int and value > 0), "a count"
        if not fits:
            raise self._unsupported(key, f"it must be {kind}")
        return value

    def _unsupported(self, key: str, why: str) -> InputError:
        return self._refusal(f"config.json sets {_show(key)} to {_show(self.settings[key])}; {why}")

    def tokenizer(self, vocabulary_size: int) -> Tokenizer:
        from tokenizers import Tokenizer

        path = self.folder.file("tokenizer.json")
        try:
            tokenizer = Tokenizer.from_file(str(path))
        except Exception as error:  # tokenizers raises nothing narrower
            raise self._refusal(f"tokenizer.json cannot be read: {error}") from error
        if (size := tokenizer.get_vocab_size()) > vocabulary_size:
            raise self._refusal(f"tokenizer.json has {size} tokens, the model {vocabulary_size}")
        tokenizer.no_truncation()  # some files ask for every text to be cut at 128 tokens
        tokenizer.no_padding()
        return tokenizer

    def weights(self, wanted: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """A value for each of a model's parameters. They are read one by one, so that loading
        takes little more memory than the model does."""
        stored = self._network()
        sources = {ours: self._sources(ours) for ours in wanted}
        expected = [name for names in sources.values() for name in names]
        # Of the names of a tied weight, one is enough.
        present = {ours: names for ours, names in sources.items() if set(names) <= stored.keys()}
        found = {wanted[ours] for ours in present}
        lacking = [name for ours in wanted if wanted[ours] not in found for name in sources[ours]]
        if missing := [name for name in lacking if name not in stored]:
            raise self._refusal(f"model.safetensors lacks {_some(missing)}")
        if unused := sorted(stored.keys() - expected):
            raise self._refusal(
                f"model.safetensors holds {_some(unused)}, for which the network in config.json "
                "has no place"
            )
        dtype = np.result_type(np.float32, *(array.dtype for array in stored.values()))
        values: dict[Tensor, Tensor] = {}
        for ours, names in present.items():
            rows, *rest = wanted[ours].shape
            parts = [self._read(name, stored[name], (rows // len(names), *rest)) for name in names]
            whole = np.concatenate(parts) if len(parts) > 1 else parts[0]
            value = npseq.from_numpy(np.ascontiguousarray(whole, dtype))
            first = values.setdefault(wanted[ours], value)
            if first is not value and not npseq.equal(first, value):
                raise self._refusal(f"{names[0]} differs from the weight that it is tied to")
        return {ours: values[parameter] for ours, parameter in wanted.items()}

    def _network(self) -> dict[str, StoredArray]:
        """The file's weights of the network, under the names that a bare network has today."""
        stored = {}
        for name, array in stored_arrays(self.folder.file("model.safetensors")).items():
            name = name.removeprefix(self.names.prefix)
            name = name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")
            if name in stored:
                raise self._refusal(f"model.safetensors holds {name} twice, under two names")
            if not re.fullmatch(self.names.beside, name):
                stored[name] = array
        return stored

    def _sources(self, ours: str) -> list[str]:
        """From "stack.layers.0.linear1.bias" to ["h.0.mlp.c_fc.bias"]."""
        kind = "bias" if ours.endswith("bias") else "weight"
        start, layer = ours.removesuffix(kind), re.findall(r"\.(\d+)\.", ours)
        theirs = self.names.weights[re.sub(r"\.\d+\.", ".{n}.", start)]
        return [name.format(n="".join(layer)) + kind for name in theirs.split()]

    def _read(self, name: str, stored: StoredArray, shape: tuple[int, ...]) -> Array:
        is_transposed = re.fullmatch(self.names.transposed, name)
        shape = shape[::-1] if is_transposed else shape
        if stored.shape != shape:
            raise self._refusal(f"{name} has shape {stored.shape}, but config.json needs {shape}")
        if stored.dtype.kind != "f":
            raise self._refusal(
                f"{name} is {stored.dtype}; npseq reads floating-point weights only"
            )
        return stored.read().T if is_transposed else stored.read()


def _show(value: object) -> str:
    """A value as JSON has it, on a short line."""
    text = json.dumps(value)
    return text if len(text) <= 60 else text[:59] + "…"


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - 1} more" if len(names) > 1 else ""
    return f"the weight {names[0]!r}{more}"

"""A model is one file, written by `npseq.save`. It holds a dict:

npseq_model   the version of this layout
settings      the fields of Settings
vocabularies  name → tokens or labels, in the order of their ids
subwords      name → the JSON of a `tokenizers` tokeniser                    (since version 2)
network       the arguments that build a GPT-2 or BERT, or None              (since version 3)
weights       the state_dict that scored best
finished      False in a checkpoint                                          (since version 2)
data          a checksum of the examples, so that a run resumes on the same ones
split         1 if the run began in version 1, which held out and summed its examples in another
              way, and otherwise 2                                           (since version 2)
validated     how many of the held-out examples are scored, or None for all  (since version 2)
training      the Trainer's state

Since version 3, a weight that is tied or frozen is stored once. Wherever it comes again, in
`weights` or among the Trainer's, its first name stands for it.
"""

from typing import NamedTuple

import npseq
from npseq import Tensor
from npseq.tasks.settings import Value
from npseq.tasks.trainer import TrainerState
from npseq.text.files import FilePath

VERSION = 3


class Contents(NamedTuple):
    settings: dict[str, Value]
    vocabularies: dict[str, list[str]]
    subwords: dict[str, str]
    network: dict[str, Value] | None
    weights: dict[str, Tensor]
    finished: bool
    data: int
    split: int
    validated: int | None
    training: TrainerState


def write(path: FilePath, contents: Contents) -> None:
    names = {_place(weight): name for name, weight in reversed(contents.weights.items())}
    best = {
        k: w if names[_place(w)] == k else names[_place(w)] for k, w in contents.weights.items()
    }
    training: dict[str, object] = dict(contents.training)
    if latest := contents.training.get("weights"):
        training["weights"] = {k: names.get(_place(w), w) for k, w in latest.items()}
    stored = contents._asdict() | {"weights": best, "training": training}
    npseq.save({"npseq_model": VERSION, **stored}, path)


def _place(weight: Tensor) -> tuple[int, tuple[int, ...]]:
    return weight.numpy().ctypes.data, weight.shape


def read(path: FilePath) -> Contents:
    try:
        stored = npseq.load(path)
    except ValueError as error:
        raise ValueError(f"{path} is not a model from `npseq train`, or it is damaged") from error
    version = stored.pop("npseq_model", None) if isinstance(stored, dict) else None
    if not isinstance(version, int):
        raise ValueError(f"{path} holds tensors, but is not a model from `npseq train`")
    if not 1 <= version <= VERSION:
        raise ValueError(
            f"{path} is a model of format {version}, and this npseq reads up to {VERSION}; "
            "upgrade npseq"
        )
    try:
        if version == 1:
            finished = stored["training"]["position"]["progress"] >= 1
            stored |= {"subwords": {}, "finished": finished, "split": 1, "validated": None}
        if version <= 2:
            stored["network"] = None
        best = stored["weights"]
        for weights in (best, stored["training"].get("weights", {})):
            weights |= {k: best[name] for k, name in weights.items() if isinstance(name, str)}
        return Contents(**stored | {"settings": {**stored["settings"]}})
    except (LookupError, TypeError, AttributeError) as error:
        raise damaged(path) from error


def damaged(path: FilePath) -> ValueError:
    return ValueError(f"{path} is damaged: its parts do not fit together")

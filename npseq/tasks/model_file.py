"""A model is one file, written by `npseq.save`. It holds a dict:

npseq_model   the version of this layout
settings      the fields of Settings
vocabularies  name → tokens or labels, in the order of their ids
subwords      name → the JSON of a `tokenizers` tokeniser                    (since version 2)
weights       the state_dict that scored best
finished      False in a checkpoint                                          (since version 2)
data          a checksum of the examples, so that a run resumes on the same ones
split         1 if the run began in version 1, which held out and summed its examples in another
              way, and otherwise 2                                           (since version 2)
validated     how many of the held-out examples are scored, or None for all  (since version 2)
training      the Trainer's state
"""

from typing import NamedTuple

import npseq
from npseq import Tensor
from npseq.tasks.settings import Value
from npseq.tasks.trainer import TrainerState
from npseq.text.files import FilePath

VERSION = 2


class Contents(NamedTuple):
    settings: dict[str, Value]
    vocabularies: dict[str, list[str]]
    subwords: dict[str, str]
    weights: dict[str, Tensor]
    finished: bool
    data: int
    split: int
    validated: int | None
    training: TrainerState


def write(path: FilePath, contents: Contents) -> None:
    npseq.save({"npseq_model": VERSION, **contents._asdict()}, path)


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
        return Contents(**stored | {"settings": {**stored["settings"]}})
    except (LookupError, TypeError) as error:
        raise damaged(path) from error


def damaged(path: FilePath) -> ValueError:
    return ValueError(f"{path} is damaged: its parts do not fit together")

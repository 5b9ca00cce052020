"""A model is one file, written by `npseq.save`. It holds a dict:

npseq_model   the version of this layout
settings      the fields of Settings
vocabularies  name → tokens or labels, in the order of their ids
weights       the state_dict that scored best
data          a checksum of the examples, so that a run resumes on the same ones
training      the Trainer's state
"""

import os
import tempfile
from pathlib import Path
from typing import Any

import npseq
from npseq.text.files import FilePath

VERSION = 1


def write(path: FilePath, **contents: Any) -> None:
    npseq.save({"npseq_model": VERSION, **contents}, path)


def read(path: FilePath) -> dict[str, Any]:
    try:
        contents = npseq.load(path)
    except ValueError as error:
        raise ValueError(f"{path} is not a model from `npseq train`, or it is damaged") from error
    version = contents.get("npseq_model") if isinstance(contents, dict) else None
    if not isinstance(version, int):
        raise ValueError(f"{path} holds tensors, but is not a model from `npseq train`")
    if version != VERSION:
        raise ValueError(
            f"{path} is a model of format {version}, and this npseq reads format {VERSION}; "
            "upgrade npseq"
        )
    return contents


def check_destination(path: FilePath) -> None:
    """Refuse, before any training, a path that holds something else or cannot be written."""
    if os.path.exists(path):
        if not os.path.isfile(path):
            raise ValueError(f"{path} is not a file; give --out a file name")
        try:
            read(path)
        except ValueError as error:
            raise ValueError(f"{error}, so it is not overwritten; choose another --out") from None
    check_folder(path)


def check_folder(path: FilePath) -> None:
    folder = Path(path).parent
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise ValueError(f"cannot write {path}: {folder}: {error.strerror}") from None

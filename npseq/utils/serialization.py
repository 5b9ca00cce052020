"""`save` and `load`. A checkpoint is a safetensors file, so opening one never runs code.

    8 bytes: the header's length │ JSON header: name → dtype, shape, offsets │ the arrays' bytes

The header's metadata carries the format version, the nesting (see `structure`) and a checksum.
"""

import io
import json
import math
import os
import shutil
import time
import zlib
from typing import IO, Any, NamedTuple

import numpy as np

from npseq.tensors import Tensor
from npseq.utils.structure import DAMAGED, MAX_DEPTH, Unreadable, flatten, from_bfloat16, unflatten

FORMAT_VERSION = 1
MAX_HEADER_BYTES = 100_000_000  # safetensors reads no more

File = str | os.PathLike[str] | IO[bytes]

_DTYPES = {"BOOL": "?", "BF16": "<u2"} | {
    f"{kind.upper()}{8 * size}": f"<{kind}{size}"
    for kind, sizes in {"f": (2, 4, 8), "i": (1, 2, 4, 8), "u": (1, 2, 4, 8)}.items()
    for size in sizes
}


def save(
    obj: object,
    f: File,
    pickle_module: object = None,
    pickle_protocol: int = 2,
    _use_new_zipfile_serialization: bool = True,
) -> None:
    """Write `obj` to a path, under exactly that name, or to a file open for binary writing.

    `obj` is a tensor, NumPy array, number, string, boolean or None, or dicts, lists and tuples of
    them, at most 100 levels deep. A path is written atomically: if the write fails, the earlier
    file is still whole. A flat `state_dict` gives a file for `safetensors.torch.load_file`.
    The arguments that tune PyTorch's pickles have nothing to do.
    """
    import safetensors.numpy

    _check_file("save", f, "write")
    structure, arrays = flatten(obj)
    text = json.dumps(structure, separators=(",", ":"))
    if len(json.dumps(text)) > MAX_HEADER_BYTES:
        raise ValueError(
            f"save: the strings and numbers outside tensors take over {MAX_HEADER_BYTES:,} bytes; "
            "turn long lists of numbers into tensors"
        )
    metadata = {
        "format": "pt",  # the layout of the weights, which some PyTorch tools ask for
        "npseq.version": str(FORMAT_VERSION),
        "npseq.structure": text,
        "npseq.crc32": _checksum(text, arrays),
    }
    content = _with_metadata(safetensors.numpy.save(arrays), metadata)
    if isinstance(f, (str, os.PathLike)):
        _write_atomically(os.fspath(f), content)
    else:
        f.write(content)


def load(
    f: File,
    map_location: object = None,
    pickle_module: object = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
) -> Any:
    """Read what `save` or `torch.save` wrote, or another safetensors file as a dict.

    A file that cannot be read raises ValueError. The other arguments change nothing: tensors
    always arrive in the CPU's memory, and no file can run code.
    """
    _check_file("load", f, "read")
    if isinstance(f, (str, os.PathLike)):
        with open(f, "rb") as file:
            return load(file)
    try:
        start = f.read(9)
        if start.startswith(b"PK\3\4") and start[8:] != b"{":
            from npseq.utils import pytorch_files

            return pytorch_files.read(start + f.read())
        metadata, arrays = _read(start, f)
        if any(key.startswith("npseq.") for key in metadata):
            return _restore(metadata, arrays)
        return _state_dict(metadata, arrays)
    except RecursionError:
        problem = f"is nested more than {MAX_DEPTH} levels deep; save it flatter"
    except Unreadable as error:
        problem = str(error)
    raise ValueError(f"load: {getattr(f, 'name', 'the file')} {problem}")


class StoredArray(NamedTuple):
    """An array in a safetensors file, which stays there until it is read."""

    path: str | os.PathLike[str]
    offset: int
    code: str
    shape: tuple[int, ...]

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float32 if self.code == "BF16" else _DTYPES[self.code])

    def read(self) -> np.ndarray:
        array = np.fromfile(
            self.path, _DTYPES[self.code], math.prod(self.shape), offset=self.offset
        )
        return (from_bfloat16(array) if self.code == "BF16" else array).reshape(self.shape)


def stored_arrays(path: str | os.PathLike[str]) -> dict[str, StoredArray]:
    """The arrays in a large file. safetensors checks it, but would hold each array twice."""
    import safetensors

    try:
        with safetensors.safe_open(path, "numpy"), open(path, "rb") as file:
            length = int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(length))
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} {DAMAGED}") from error
    header.pop("__metadata__", None)
    if unknown := {entry["dtype"] for entry in header.values()} - _DTYPES.keys():
        raise ValueError(f"{path} holds {min(unknown)}, which npseq lacks; save it as float32")
    return {
        name: StoredArray(path, 8 + length + e["data_offsets"][0], e["dtype"], tuple(e["shape"]))
        for name, e in header.items()
    }


def _with_metadata(content: bytes, metadata: dict[str, str]) -> bytes:
    """Add the metadata here, since safetensors writes its keys in another order each time."""
    end = 8 + int.from_bytes(content[:8], "little")
    entries = {"__metadata__": metadata} | json.loads(content[8:end])
    header = json.dumps(entries, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)  # so that the arrays are aligned
    return b"".join([len(header).to_bytes(8, "little"), header, memoryview(content)[end:]])


def _check_file(name: str, f: object, method: str) -> None:
    if isinstance(f, io.TextIOBase) or not (
        isinstance(f, (str, os.PathLike)) or hasattr(f, method)
    ):
        raise TypeError(
            f"{name}: f must be a path or a file opened with '{method[0]}b', "
            f"got {type(f).__name__}. The calls are save(obj, f) and load(f)"
        )


def _read(start: bytes, file: IO[bytes]) -> tuple[dict[str, str], dict[str, np.ndarray]]:
    """The metadata and the arrays, in the header's order."""
    import safetensors

    if len(start) < 9:
        raise Unreadable(DAMAGED)
    length = int.from_bytes(start[:8], "little")
    if start[8:] != b"{" or length > MAX_HEADER_BYTES:
        if start.startswith(b"\x80"):  # how a pickle begins
            raise Unreadable(
                "looks like a bare pickle, as torch.save wrote before PyTorch 1.6; load it in "
                "PyTorch, and write it again with torch.save or safetensors.torch.save_model"
            )
        raise Unreadable("is not a safetensors file; write it with npseq.save or safetensors")
    content = start + file.read()
    try:
        entries = dict(safetensors.deserialize(content))
        header = json.loads(content[8 : 8 + length])
        metadata = header.pop("__metadata__", None) or {}
        return metadata, {name: _array(name, **entries[name]) for name in header}
    except (safetensors.SafetensorError, ValueError) as error:
        raise Unreadable(DAMAGED) from error


def _array(name: str, dtype: str, shape: list[int], data: bytearray) -> np.ndarray:
    if dtype not in _DTYPES:
        raise Unreadable(f"holds {name!r} as {dtype}, which npseq lacks; save it as float32")
    array = np.frombuffer(data, _DTYPES[dtype])
    return (from_bfloat16(array) if dtype == "BF16" else array).reshape(shape)


def _restore(metadata: dict[str, str], arrays: dict[str, np.ndarray]) -> object:
    """The object in a file that `save` wrote."""
    try:
        version = int(metadata["npseq.version"])
        if version > FORMAT_VERSION:
            raise Unreadable(
                f"has format version {version}, but this npseq reads up to {FORMAT_VERSION}; "
                "upgrade npseq"
            )
        text = metadata["npseq.structure"]
        if version < 1 or metadata["npseq.crc32"] != _checksum(text, arrays):
            raise Unreadable(DAMAGED)
        return unflatten(json.loads(text), arrays)
    except RecursionError:
        raise
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise Unreadable(DAMAGED) from error


def _state_dict(metadata: dict[str, str], arrays: dict[str, np.ndarray]) -> dict[str, Tensor]:
    """The tensors in a file from another program, with half precision widened to float32."""
    arrays = {k: a.astype(np.float32) if a.dtype == np.float16 else a for k, a in arrays.items()}
    sources = {name: name for name in arrays}
    # `save_model` keeps one name of a tied weight, and notes "other name": "kept name" among the
    # user's own metadata. A note is surely of that kind only if the two names end alike.
    notes = {k: v for k, v in sorted(metadata.items()) if v in arrays and k not in arrays}
    sources |= {k: v for k, v in notes.items() if _last_part(k) == _last_part(v)}
    pairs = [[name, {"tensor": source}] for name, source in sources.items()]
    try:
        weights = _Weights(unflatten({"dict": pairs}, arrays))
    except TypeError as error:
        raise Unreadable(f"holds a tensor that npseq cannot represent: {error}") from error
    weights.aliases = notes
    return weights


class _Weights(dict[str, Tensor]):
    """`load_state_dict` fills a missing key from `aliases`, if the file noted one for it."""

    aliases: dict[str, str]


def _last_part(name: str) -> str:
    return name.rpartition(".")[2]


def _checksum(structure: str, arrays: dict[str, np.ndarray]) -> str:
    crc = zlib.crc32(structure.encode())
    for name, array in sorted(arrays.items()):
        crc = zlib.crc32(f"{name} {array.dtype.name} {list(array.shape)}".encode(), crc)
        crc = zlib.crc32(array.astype(array.dtype.newbyteorder("<"), copy=False).ravel().data, crc)
    return f"{crc:08x}"


def draft_prefix(path: str) -> str:
    """How the drafts of this path begin, so that those of a killed process can be found."""
    folder, name = os.path.split(os.path.realpath(path))
    return os.path.join(folder, f".npseq-{zlib.crc32(os.fsencode(name)):08x}-")


def _write_atomically(path: str, content: bytes) -> None:
    """Write beside the target, then rename: a rename happens wholly or not at all."""
    if not os.path.basename(path) or (os.path.exists(path) and not os.path.isfile(path)):
        # A pipe or a device must not be replaced, and a folder gets the usual error.
        with open(path, "wb") as file:
            file.write(content)
        return
    target = os.path.realpath(path)  # a link stays a link
    draft = f"{draft_prefix(path)}{os.urandom(8).hex()}.tmp"
    try:
        with open(draft, "xb") as file:
            if os.path.exists(target):
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        for pause in (0.02, 0.1, 0.3, 1.0):
            try:
                return os.replace(draft, target)
            except PermissionError:  # on Windows, while a virus scanner or a reader has it open
                time.sleep(pause)
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, f"save: {error.strerror or error}", path) from None
    finally:
        if os.path.exists(draft):
            os.remove(draft)

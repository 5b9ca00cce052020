"""Reading what `torch.save` wrote, without running anything that the file names.

The file is a zip archive: `data.pkl` is a pickle of the nesting, and `data/KEY` holds the bytes of
one storage, of which each tensor is a view. It is read in three steps:

1. `_screen` refuses a pickle that could exhaust Python's unpickler.
2. `_Unpickler` imports nothing. A name on the short list gives an inert `_Call`.
3. `_Builder` makes tensors and numbers of those records, checking each against the file.
"""

import io
import math
import pickle
import pickletools
import zipfile
from collections import Counter, OrderedDict
from collections.abc import Callable
from typing import Any

import numpy as np

from npseq import devices, dtypes
from npseq.autograd.graph import wrap
from npseq.functions.tensor_types import Size
from npseq.nn.parameter import Parameter
from npseq.tensors import Tensor
from npseq.utils.structure import DAMAGED, MAX_DEPTH, Unreadable, from_bfloat16

_STORAGES = {
    "torch.DoubleStorage": "f8", "torch.FloatStorage": "f4", "torch.HalfStorage": "f2",
    "torch.BFloat16Storage": "u2", "torch.LongStorage": "i8", "torch.IntStorage": "i4",
    "torch.ShortStorage": "i2", "torch.CharStorage": "i1", "torch.ByteStorage": "u1",
    "torch.BoolStorage": "b1",
}  # fmt: skip
_DTYPES = {f"torch.{kind.dtype}": kind for kind in dtypes.BY_NUMPY.values()}


def read(content: bytes) -> object:
    """The object in the archive. Anything wrong with it raises Unreadable."""
    try:
        entries = _entries(content)
        _screen(entries["data.pkl"])
        return _Builder(entries).build(_Unpickler(io.BytesIO(entries["data.pkl"])).load(), 0)
    except (Unreadable, RecursionError, MemoryError):
        raise
    except Exception as error:  # zipfile and pickle have no one error for bad bytes
        raise Unreadable(DAMAGED) from error


def _entries(content: bytes) -> dict[str, bytes]:
    """The archive's files, by their names under its one folder."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        infos = {info.filename.partition("/")[2]: info for info in archive.infolist()}
        if "data.pkl" not in infos:
            raise Unreadable("is a zip archive, but not one from torch.save; unpack it first")
        # As torch.save writes them: so they can never take more memory than the file does.
        if any(info.compress_type != zipfile.ZIP_STORED for info in infos.values()):
            raise Unreadable("is compressed, which torch.save never does; save it again in PyTorch")
        if sum(info.compress_size for info in infos.values()) > len(content):
            raise Unreadable(DAMAGED)
        return {name: archive.read(info) for name, info in infos.items()}


def _screen(data: bytes) -> None:
    """Follow the pickle's stack, with a (depth, size) of nested tuples in place of each value.

    Hashing a tuple that is very deep would crash Python, and one that repeats its parts at every
    level would never end. A length or a memo index beyond the data would ask for gigabytes.
    """
    stack: list[tuple[int, int]] = []
    marks: list[int] = []
    memo: dict[object, tuple[int, int]] = {}
    for op, argument, _ in pickletools.genops(data):
        if op.name == "MARK":
            marks.append(len(stack))
        elif op.name.endswith(("PUT", "MEMOIZE")):
            index = len(memo) if argument is None else argument
            if index > len(data):
                raise Unreadable(DAMAGED)
            memo[index] = stack[-1]
        elif op.name.endswith("GET"):
            stack.append(memo[argument])
        elif op.name.startswith(("EXT", "DUP", "POP")):  # nothing that is data needs these
            raise Unreadable(DAMAGED)
        else:
            if pickletools.markobject in op.stack_before:
                start = marks.pop() - op.stack_before.index(pickletools.markobject)
            else:
                start = len(stack) - len(op.stack_before)
            taken, made = stack[start:], (0, 1)
            if taken and op.name.startswith(("TUPLE", "FROZENSET")):
                made = 1 + max(d for d, _ in taken), 1 + sum(size for _, size in taken)
            elif op.name in ("BUILD", "APPENDS", "SETITEMS", "ADDITEMS"):
                made = taken[0]  # it stays on the stack, whatever it is
            if made[0] > MAX_DEPTH or made[1] > max(len(data), 10**4):
                raise RecursionError
            stack[start:] = [made] * len(op.stack_after)


class _Call:
    """A name that the pickle gives, and what it wants to call that name with."""

    __slots__ = ("name", "args", "state")

    def __init__(self, name: str, args: tuple | None = None) -> None:
        self.name, self.args, self.state = name, args, None

    def __call__(self, *args: object) -> object:
        # The pickle goes on to fill an OrderedDict, so that one has to be real.
        return OrderedDict() if self.name == _ORDERED and not args else _Call(self.name, args)

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> _Call:
        # These two modules go by other names in older files.
        module = module.replace("__builtin__", "builtins").replace("numpy.core", "numpy._core")
        if (full := f"{module}.{name}") not in _ALLOWED:
            raise Unreadable(
                f"names {full[:100]!r}, and npseq opens only tensors, numbers, strings and "
                "containers, so that no file can run code; in PyTorch, save a state_dict() instead"
            )
        return _Call(full)

    def persistent_load(self, pid: object) -> _Call:
        return _Call("storage", (pid,))


class _Builder:
    def __init__(self, entries: dict[str, bytes]) -> None:
        self.entries = entries
        self.byteorder = {b"little": "<", b"big": ">"}[entries.get("byteorder", b"little")]
        self.storages: dict[str, Tensor] = {}
        self.built: dict[int, object] = {}  # what the file shares stays shared, and is built once

    def build(self, node: Any, depth: int) -> Any:
        if node is None or type(node) in (bool, int, float, str, bytes):
            return node
        if depth >= MAX_DEPTH:
            raise RecursionError
        if id(node) not in self.built:
            self.built[id(node)] = self._new(node, depth + 1)
        return self.built[id(node)]

    def _new(self, node: Any, depth: int) -> object:
        kind = type(node)
        if kind in (list, tuple, set, frozenset):
            return kind(self.build(item, depth) for item in node)
        if kind in (dict, OrderedDict):
            return kind((self.build(k, depth), self.build(v, depth)) for k, v in dict.items(node))
        if node.args is None:
            return _DTYPES[node.name]
        if node.name == "storage":
            return self._storage(*_only(tuple, node.args[0]))
        if node.name == _ARRAY:  # its arguments are a blank array's, and the state is the real one
            return _array(*self.build(_only(tuple, node.state), depth))
        if node.name == "numpy.dtype":
            return _numpy_dtype(node.args[0], node.state[1])
        return _MAKERS[node.name](*self.build(node.args, depth))

    def _storage(self, _: str, kind: _Call, key: str, device: str, count: int) -> Tensor:
        if key not in self.storages:
            stored = np.dtype(self.byteorder + _STORAGES[kind.name])
            flat = np.frombuffer(self.entries[f"data/{key}"], stored)
            if len(flat) != count:
                raise Unreadable(DAMAGED)
            flat = flat.astype(stored.char)  # a copy that can be written, in this machine's order
            self.storages[key] = wrap(from_bfloat16(flat) if flat.dtype == np.uint16 else flat)
        return self.storages[key]


def _tensor(
    storage: Tensor,
    offset: int,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    requires_grad: bool,
    hooks: object,
    flags: dict[str, bool] | None = None,
) -> Tensor:
    flat, numbers = (
        _only(Tensor, storage)._array,
        (offset, *_only(tuple, shape), *_only(tuple, strides)),
    )
    if any(type(n) is not int or n < 0 for n in numbers) or any((flags or {}).values()):
        raise Unreadable(DAMAGED)
    last = offset + sum((n - 1) * step for n, step in zip(shape, strides, strict=True))
    if not math.prod(shape):
        return wrap(np.zeros(shape, flat.dtype)).requires_grad_(requires_grad)
    if last >= flat.size:
        raise Unreadable(DAMAGED)
    steps = [step * flat.itemsize for step in strides]
    view = np.ndarray(shape, flat.dtype, flat, offset * flat.itemsize, steps)
    if any(n > 1 and step == 0 for n, step in zip(shape, strides)):
        view.flags.writeable = False  # as for any expanded tensor
    return wrap(view, storage._writes).requires_grad_(requires_grad)


def _numpy_dtype(code: str, byteorder: str) -> np.dtype:
    if code not in (*_STORAGES.values(), "u4", "u8"):
        raise Unreadable("holds a NumPy value that is not of numbers; turn it into a list")
    return np.dtype(code).newbyteorder(">" if byteorder == ">" else "<")


def _numbers(kind: np.dtype, data: bytes) -> np.ndarray:
    if not (isinstance(kind, np.dtype) and isinstance(data, bytes)):
        raise Unreadable(DAMAGED)
    return np.frombuffer(data, kind).astype(kind.char)


def _array(_: int, shape: tuple, kind: np.dtype, by_columns: bool, data: bytes) -> np.ndarray:
    return _numbers(kind, data).reshape(_only(tuple, shape), order="F" if by_columns else "C")


def _only(kind: type, value: Any) -> Any:
    """The value, if it is of this type: a tensor in its place could be of any length."""
    if type(value) is not kind:
        raise Unreadable(DAMAGED)
    return value


_ORDERED, _ARRAY = "collections.OrderedDict", "numpy._core.multiarray._reconstruct"
_MAKERS: dict[str, Callable[..., object]] = {
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_parameter": lambda data, grad, _: Parameter(_only(Tensor, data), grad),
    "torch.Size": lambda lengths: Size(_only(int, n) for n in _only(tuple, lengths)),
    "torch.device": lambda name, *index: devices.device(_only(str, name), *index),
    "collections.Counter": lambda counts: Counter(_only(dict, counts)),
    "builtins.set": lambda items: set(_only(list, items)),
    "builtins.bytes": lambda: b"",
    "_codecs.encode": lambda text, _: text.encode("latin-1"),  # how old pickles spell bytes
    "numpy._core.multiarray.scalar": lambda kind, data: _numbers(kind, data).reshape(())[()],
}
_ALLOWED = {*_MAKERS, *_STORAGES, *_DTYPES, _ORDERED, _ARRAY, "numpy.dtype", "numpy.ndarray"}

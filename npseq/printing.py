"""How a tensor prints."""

from dataclasses import dataclass, replace

import numpy as np

from npseq import dtypes
from npseq.errors import InputError
from npseq.ops.operation import Array

_PREFIX = "tensor("


@dataclass
class _Style:
    precision: int = 4
    threshold: float = 1000
    edgeitems: int = 3
    linewidth: int = 80
    sci_mode: bool | None = None


_PROFILES = {
    "default": _Style(),
    "short": _Style(precision=2, edgeitems=2),
    "full": _Style(threshold=float("inf")),
}
_style = _Style()


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Choose how tensors print. NumPy's arrays are not affected.

    Args:
        precision: digits after the point (4).
        threshold: a tensor of more elements than this (1000) shows only its edges.
        edgeitems: elements at each such edge (3).
        linewidth: characters in a line (80).
        profile: "default", "short" or "full", for all of the above.
        sci_mode: whether to write 1e-05. None chooses by the values.
    """
    global _style
    if profile is not None and profile not in _PROFILES:
        raise InputError(f"set_printoptions: profile is {profile!r}; choose from {list(_PROFILES)}")
    _style = replace(_PROFILES[profile] if profile else _style, sci_mode=sci_mode)
    given = {"precision": precision, "threshold": threshold}
    given |= {"edgeitems": edgeitems, "linewidth": linewidth}
    vars(_style).update({name: value for name, value in given.items() if value is not None})


def describe(array: Array, notes: list[str]) -> str:
    """`tensor([...], notes)`, with the dtype unless the values already show it."""
    if array.dtype not in (dtypes.default(), np.int64, np.bool_) or (
        not array.size and array.dtype != dtypes.default()
    ):
        notes = [f"dtype={dtypes.BY_NUMPY[array.dtype]}", *notes]
    if not array.size and array.ndim > 1:
        notes = [f"size={array.shape}", *notes]
    indent = len(_PREFIX)
    text = _PREFIX + (_values(array, indent) if array.size else "[]")
    for note in notes:
        last_line = len(text) - text.rfind("\n") + (1 if note is notes[0] else -1)
        fits = last_line + len(note) + 2 <= _style.linewidth
        text += (", " if fits else ",\n" + " " * indent) + note
    return text + ")"


def _values(array: Array, indent: int) -> str:
    """The nested brackets. Only the elements that are shown are read."""
    edge = _style.edgeitems
    is_cut = [array.size > _style.threshold and n > 2 * edge for n in array.shape]
    for axis, n in enumerate(array.shape):
        if is_cut[axis]:
            array = array.take([*range(edge), *range(n - edge, n)], axis)
    texts, width = _texts(array)

    def bracket(part: Array, axis: int) -> str:
        margin = " " * (indent + axis + 1)
        items = part.tolist() if part.ndim == 1 else [bracket(row, axis + 1) for row in part]
        if is_cut[axis]:
            items.insert(edge, " ..." if part.ndim == 1 else "...")
        if part.ndim == 1:
            n = max(1, (_style.linewidth - indent - axis) // (width + 2))
            items = [", ".join(items[i : i + n]) for i in range(0, len(items), n)]
        return "[" + ("," + "\n" * max(1, part.ndim - 1) + margin).join(items) + "]"

    return bracket(np.array(texts, object).reshape(array.shape), 0) if array.ndim else texts[0]


def _texts(array: Array) -> tuple[list[str], int]:
    """The elements in one format (whole numbers, decimals or scientific), and their width."""
    values, style = array.ravel(), ""
    telling = np.ones(values.shape, bool)
    if array.dtype.kind == "f":
        telling = np.isfinite(values) & (values != 0)
        sizes = np.abs(values[telling]).astype(np.float64)
        style = "#.0f" if (sizes == np.ceil(sizes)).all() else f".{_style.precision}f"
        if sizes.size:
            low, high = sizes.min(), sizes.max()
            is_spread = high / 1000 > low or high > 1e8 or low < 1e-4
            if is_spread if _style.sci_mode is None else _style.sci_mode:
                style = f".{_style.precision}e"
    texts = [format(value, style) for value in values.tolist()]
    width = max((len(text) for text, tells in zip(texts, telling) if tells), default=1)
    return [text.rjust(width) for text in texts], width

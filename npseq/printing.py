"""How a tensor prints."""

import numpy as np

from npseq.ops.operation import Array

_PREFIX = "tensor("


def describe(array: Array, notes: list[str]) -> str:
    """`tensor([...], notes)`, with the dtype unless the values already show it."""
    if array.dtype not in (np.float32, np.int64, np.bool_) or (
        not array.size and array.dtype != "f"
    ):
        notes = [f"dtype=npseq.{array.dtype}", *notes]
    if not array.size and array.ndim > 1:
        notes = [f"size={array.shape}", *notes]
    formatter = {"float_kind": _float_format(array).format} if array.dtype.kind == "f" else None
    values = np.array2string(array, 80, separator=", ", prefix=_PREFIX, formatter=formatter)  # type: ignore[arg-type]
    return f"{_PREFIX}{', '.join([values, *notes])})"


def _float_format(array: Array) -> str:
    """One format for all elements: whole numbers, four decimals, or scientific."""
    finite = array[np.isfinite(array)].astype(np.float64)
    sizes = np.abs(finite[finite != 0])
    low, high = (sizes.min(), sizes.max()) if sizes.size else (1, 1)
    if high / 1000 > low or high > 1e8 or low < 1e-4:
        style = ".4e"
    else:
        style = "#.0f" if (finite == np.round(finite)).all() else ".4f"
    width = max(len(format(v, style)) for v in (finite.min(initial=0), finite.max(initial=0)))
    sign, dot, rest = style.partition(".")
    return f"{{:{sign}{width}{dot}{rest}}}"

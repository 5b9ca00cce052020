"""Devices. There is one, the CPU; the rest exists so that PyTorch programs can ask."""

import sys
from functools import cache
from typing import TypeAlias

from npseq.errors import InputError

stay_on_cpu = False  # `npseq run` sets this, so that a script written for a GPU runs unchanged

_KNOWN = ("cpu", "cuda", "mps", "xpu", "meta")


class device:
    """A name such as "cpu" or "cuda:0"."""

    def __init__(self, type: "str | int | device", index: int | None = None) -> None:
        name, _, number = (f"cuda:{type}" if isinstance(type, int) else str(type)).partition(":")
        if name not in _KNOWN:
            raise InputError(f"device: expected one of {', '.join(_KNOWN)}, got {name!r}")
        self.type, self.index = name, int(number) if number else index

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        index = "" if self.index is None else f", index={self.index}"
        return f"device(type={self.type!r}{index})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


Device: TypeAlias = str | int | device | None  # what a `device=` argument takes
CPU = device("cpu")


def require_cpu(where: Device) -> None:
    """Accept None or the CPU."""
    if where is None or (where if type(where) is device else device(where)).type == "cpu":
        return
    if not stay_on_cpu:
        raise InputError(
            f"cannot use the device {str(where)!r}: npseq is NumPy, and runs on the CPU only. "
            "Use 'cpu', or run the same script and weights in PyTorch for a GPU"
        )
    _notice()


@cache
def _notice() -> None:
    print("npseq: the script asks for a GPU; it runs on the CPU", file=sys.stderr)

"""A cell that the user wrote. A model file holds only its name, so opening one runs no code."""

from collections.abc import Mapping
from typing import TypeAlias

from npseq import models, nn
from npseq.nn.recurrent_base import Recurrent
from npseq.ops.recurrent.cell import Cell
from npseq.tasks.settings import Value
from npseq.text.files import FilePath

OwnCell: TypeAlias = type[Cell] | type[Recurrent]  # the step, or a layer or single cell made of it
_MARK = "own:"  # in the settings, before the name of the class


def is_own(name: str) -> bool:
    return name.startswith(_MARK)


def name_of(kind: OwnCell) -> str:
    """What the settings call it. One of npseq's own layers has its usual name."""
    usual = (name for name, layer in models.CELLS.items() if layer is kind)
    return next(usual, _MARK + kind.__name__)


def layer_of(kind: OwnCell) -> type[nn.RNNBase]:
    cell = getattr(kind, "cell", kind)
    if not (isinstance(cell, type) and issubclass(cell, Cell) and hasattr(cell, "gates")):
        raise ValueError(
            "model: expected a subclass of Cell with its `gates`, or a layer class whose `cell` is "
            f"one (see docs/extending.md); got {kind!r}"
        )
    if not isinstance(kind, type):
        raise ValueError(f"model: pass the class {type(kind).__name__}, and not an instance of it")
    if issubclass(kind, nn.RNNBase):
        return kind
    return type(kind.__name__, (nn.RNNBase,), {"cell": cell})


def by_name(
    task: str, options: Mapping[str, Value | OwnCell]
) -> tuple[dict[str, Value], OwnCell | None]:
    """`train`'s options with a name in place of any class, and that class."""
    named: dict[str, Value] = {}
    kind = None
    for key, value in options.items():
        if isinstance(value, type | nn.Module) and key in ("model", "cell"):
            layer_of(kind := value)  # refuses what is no cell
            # A translator's `model` is its kind of attention.
            key, value = "cell" if task == "translate" else key, name_of(value)
        elif isinstance(value, str) and key in ("model", "cell") and is_own(value):
            raise ValueError(f"{key}={value!r} is only a name; pass the class, from Python")
        if key in named:
            raise ValueError("`model` and `cell` both choose the cell; leave out one of the two")
        named[key] = value  # type: ignore[assignment]  # Settings checks the types
    return named, kind


def check_given(settings: Mapping[str, Value], kind: OwnCell | None, path: FilePath) -> None:
    """Another cell may have weights of the same shapes, and would answer with nonsense."""
    name = str(settings.get("cell" if settings.get("task") == "translate" else "model"))
    shown = name.removeprefix(_MARK)
    if kind is None and is_own(name):
        raise ValueError(
            f"{path} was trained with your own cell, {shown}, whose code it does not hold. Give "
            f"the class in Python, as in tasks.load(path, model={shown})"
        )
    if kind is not None and layer_of(kind) and name_of(kind) != name:
        raise ValueError(f"{path} was trained with {shown}, not with {kind.__name__}")

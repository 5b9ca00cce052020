"""What PyTorch has and npseq lacks: it can be imported and named, and using it says so."""

import difflib
import sys
from types import ModuleType
from typing import NoReturn


class Lacking(NotImplementedError):
    """The script used something that npseq does not have."""


def message(name: str, holder: object = None) -> str:
    """One line on a name under `torch`, with the nearest real one in case it is a slip."""
    place, _, last = name.rpartition(".")
    holder = sys.modules.get(place) if holder is None else holder
    absent = {k for k, v in getattr(holder, "__dict__", {}).items() if isinstance(v, Absent)}
    real = {k.lower(): k for k in sorted(dir(holder), reverse=True) if k[0] != "_"}
    near = difflib.get_close_matches(last.lower(), [k for k in real if real[k] not in absent], 1)
    mend = "rewrite this line without it, or run the script with PyTorch"
    hint = f". The nearest name is {place}.{real[near[0]]}" if near else ""
    return f"npseq has no {name}; {mend}{hint}"


class Absent(ModuleType):
    """A module, class or function that is missing. So is everything in it."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.__path__: list[str] = []

    def __getattr__(self, name: str) -> "Absent":
        if name.startswith("_") and name.endswith("_"):  # Python or IPython is probing
            raise AttributeError(name)
        return Absent(f"{self.__name__}.{name}")

    def _refuse(self, *args: object, **options: object) -> NoReturn:
        raise Lacking(message(self.__name__))

    __call__ = __mro_entries__ = __getitem__ = __iter__ = __enter__ = __exit__ = _refuse
    __index__ = __float__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse

    def __bool__(self) -> bool:
        # Tools test the entries of sys.modules for truth. Anything else may be a flag.
        return self.__name__ in sys.modules or self._refuse()

    def __instancecheck__(self, value: object) -> bool:
        return False

    __subclasscheck__ = __instancecheck__

    def __or__(self, other: object) -> "Absent":  # in an annotation
        return self

    __ror__ = __or__

    def __repr__(self) -> str:
        return f"<{self.__name__}, which npseq lacks>"

"""`npseq run SCRIPT [ARGS]`: run a PyTorch script as `python` would, with `torch` meaning npseq."""

import builtins
import os
import sys
import traceback
from collections.abc import Sequence
from importlib.machinery import SourceFileLoader
from types import ModuleType

import npseq
from npseq.runner.missing import Lacking, message
from npseq.runner.stand_in import install, torch_name


def run(script: str | os.PathLike[str], args: Sequence[str] = ()) -> int:
    """Make this process the script's, and return its exit status. `sys.exit` passes through."""
    path = os.path.abspath(script)
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError as error:
        print(f"npseq run: can't open file {path!r}: {error.strerror}", file=sys.stderr)
        return 2

    del sys.path[: 0 if sys.flags.safe_path else 1]  # the folder of the `npseq` command
    install()
    sys.argv = [os.fspath(script), *args]
    if not sys.flags.safe_path:
        sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    main = sys.modules["__main__"] = ModuleType("__main__")
    loader = SourceFileLoader("__main__", path)
    vars(main).update(__file__=path, __cached__=None, __loader__=loader, __builtins__=builtins)
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(main))
    except SystemExit:
        raise
    except BaseException as error:
        _report(error)
        return 130 if isinstance(error, KeyboardInterrupt) else 1
    return 0


def _report(error: BaseException) -> None:
    """One line for something that npseq lacks, and otherwise Python's traceback."""
    assert error.__traceback__ is not None
    error.__traceback__ = error.__traceback__.tb_next  # the script's frames, without `run`
    frames, inside = traceback.extract_tb(error.__traceback__), set()
    while frames and frames[-1].filename.startswith(os.path.dirname(npseq.__file__) + os.sep):
        inside.add(frames.pop().name)
    line = str(error) if isinstance(error, Lacking) else None
    if isinstance(error, AttributeError) and inside <= {"__getattr__"}:  # not a fault of npseq's
        name = f"{_torch_name_of(error.obj)}.{error.name}"
        line = message(name, error.obj) if name.startswith("torch.") else None
    if line and frames:
        print(f"{frames[-1].filename}:{frames[-1].lineno}: {line}", file=sys.stderr)
    else:
        sys.excepthook(type(error), error, error.__traceback__)


def _torch_name_of(thing: object) -> str | None:
    """A module's name, or that of the class that `thing` is or has if `torch` exports it."""
    if isinstance(thing, ModuleType):
        return torch_name(thing.__name__)
    kind = thing if isinstance(thing, type) else type(thing)
    for holder in ("torch", "torch.nn", "torch.optim", "torch.utils.data", "torch.distributions"):
        if vars(sys.modules[holder]).get(kind.__name__) is kind:
            return f"{holder}.{kind.__name__}"
    return None

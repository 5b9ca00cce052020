"""`npseq run SCRIPT [ARGS]`: run a PyTorch script as `python` would, with `torch` meaning npseq."""

import builtins
import importlib
import os
import re
import sys
import traceback
from collections.abc import Sequence
from importlib.machinery import SourceFileLoader
from types import ModuleType

import npseq
from npseq import devices

# Programs import names from the files in which PyTorch defines them. npseq divides its files
# differently, so each of these stands for the public module that holds it.
_INNER_MODULES = {
    "torch.nn": "parameter modules",
    "torch.nn.modules": "activation container conv dropout linear loss module normalization "
    "pooling rnn sparse transformer",
    "torch.nn.utils": "clip_grad",
    "torch.autograd": "function variable",
    "torch.optim": "adam adamw sgd",
    "torch.utils.data": "dataloader dataset sampler",
}

# Scripts set these or ask about them before they choose the CPU.
_GPU_SETTINGS: dict[str, dict[str, object]] = {
    "torch.backends": {},
    "torch.backends.cudnn": {"enabled": False, "benchmark": False, "deterministic": False},
    "torch.backends.mps": {"is_available": npseq.cuda.is_available},
}


def run(script: str | os.PathLike[str], args: Sequence[str] = ()) -> int:
    """Make this process the script's, and return its exit status. `sys.exit` passes through."""
    path = os.path.abspath(script)
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError as error:
        print(f"npseq run: can't open file {path!r}: {error.strerror}", file=sys.stderr)
        return 2

    _stand_in_for_torch()
    devices.stay_on_cpu = True
    sys.argv = [os.fspath(script), *args]
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(path))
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


def _stand_in_for_torch() -> None:
    """`import` looks in `sys.modules` first, so it never reaches an installed PyTorch."""
    sys.modules["torch"] = npseq
    for public in ("autograd", "cuda", "nn", "optim", "utils"):
        importlib.import_module(f"npseq.{public}")
    for name, module in list(sys.modules.items()):
        if name.startswith("npseq."):
            sys.modules[_torch_name(name)] = module
    for parent, children in _INNER_MODULES.items():
        holder = sys.modules[parent]
        for child in children.split():
            sys.modules[f"{parent}.{child}"] = holder
            vars(holder).setdefault(child, holder)
    for name, members in _GPU_SETTINGS.items():
        parent, _, child = name.rpartition(".")
        sys.modules[name] = settings = ModuleType(name)
        vars(settings).update(members)
        setattr(sys.modules[parent], child, settings)


def _report(error: BaseException) -> None:
    assert error.__traceback__ is not None
    error.__traceback__ = error.__traceback__.tb_next  # the script's frames, without `run`
    frames = traceback.extract_tb(error.__traceback__)
    name = _missing_name(error)
    if name and not frames[-1].filename.startswith(os.path.dirname(__file__) + os.sep):
        print(
            f"{frames[-1].filename}:{frames[-1].lineno}: npseq has no {name}; "
            "rewrite this line without it, or run the script with PyTorch",
            file=sys.stderr,
        )
    else:
        sys.excepthook(type(error), error, error.__traceback__)


def _missing_name(error: BaseException) -> str | None:
    """The name under `torch` whose absence raised `error`, if that is what happened."""
    name = ""
    if isinstance(error, ModuleNotFoundError):
        name = error.name or ""
    elif isinstance(error, ImportError):
        if wanted := re.match(r"cannot import name '(\w+)'", str(error)):
            name = f"{error.name}.{wanted[1]}"
    elif isinstance(error, AttributeError):
        if isinstance(error.obj, ModuleType):
            name = f"{error.obj.__name__}.{error.name}"
        else:
            kind = error.obj if isinstance(error.obj, type) else type(error.obj)
            for holder in ("torch", "torch.nn", "torch.optim", "torch.utils.data"):
                if vars(sys.modules[holder]).get(kind.__name__) is kind:
                    return f"{holder}.{kind.__name__}.{error.name}"
    name = _torch_name(name)
    return name if name.startswith("torch.") else None


def _torch_name(name: str) -> str:
    return re.sub(r"^npseq\.", "torch.", name)

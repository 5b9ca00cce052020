"""Making `torch` mean npseq, in this process and in those that `multiprocessing` starts from it."""

import importlib
import importlib.metadata
import multiprocessing.forkserver
import operator
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

import npseq
from npseq import devices
from npseq.functions.tensor_types import TensorType
from npseq.runner import gpu
from npseq.runner.missing import Absent

PYTORCH_VERSION = "2.13.0"  # whose API npseq follows

# Programs import names from the files in which PyTorch defines them. npseq divides its files
# differently, so each of these stands for the public module that holds it.
_INNER_MODULES = {
    "torch": "random serialization",
    "torch.nn": "parameter modules",
    "torch.nn.modules": "activation batchnorm container conv dropout flatten linear loss module "
    "normalization padding pooling rnn sparse transformer",
    "torch.nn.utils": "clip_grad",
    "torch.autograd": "function variable",
    "torch.optim": "adadelta adagrad adam adamw rmsprop sgd",
    "torch.utils.data": "dataloader dataset sampler",
    "torch.distributions": "categorical",
    "torch.amp": "autocast_mode grad_scaler",
    "torch.cuda.amp": "autocast_mode grad_scaler",
}
# PyTorch loads these by itself, so scripts name them with no import of their own.
_ABSENT = """torch.multiprocessing torch.onnx torch.jit torch._dynamo torch.nn.parallel
    torch.nn.DataParallel torch.utils.data.distributed torch.utils.data.DistributedSampler"""
_ELSEWHERE = dict.fromkeys(["utils.tensorboard", "utils.tensorboard.writer"], "runner.tensorboard")


def install() -> None:
    """From now on `import torch` gives npseq, and requests for a GPU stay on the CPU."""
    if sys.modules.get("torch") is npseq:
        return
    if "torch._C" in sys.modules:
        raise ImportError("PyTorch is imported already. Restart, and load npseq before it")
    devices.stay_on_cpu = True
    _name_the_modules()
    _answer_as_pytorch()
    sys.meta_path.insert(0, _Importer())
    sys.path.insert(0, str(Path(__file__).with_name("children")))
    # A fork server may import the modules that it preloads before it has been given that path.
    preload = multiprocessing.forkserver.set_forkserver_preload
    multiprocessing.forkserver.set_forkserver_preload = lambda modules_names: preload(
        ["npseq.runner.children.torch", *modules_names]
    )


def torch_name(name: str) -> str:
    return re.sub(r"^npseq\b", "torch", name)


def _name_the_modules() -> None:
    """`import` looks in `sys.modules` first, so it never reaches an installed PyTorch."""
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "npseq":
            sys.modules[torch_name(name)] = module
            vars(module).setdefault("__path__", [])  # so that anything can be imported from it
    for name in [*gpu.MEMBERS, *_ABSENT.split()]:
        parent, _, child = name.rpartition(".")
        if name not in sys.modules:
            is_absent = name == "torch.distributed" or name not in gpu.MEMBERS
            sys.modules[name] = Absent(name) if is_absent else ModuleType(name)
            setattr(sys.modules[parent], child, sys.modules[name])
        vars(sys.modules[name]).update(gpu.MEMBERS.get(name, {}))
        vars(sys.modules[name]).setdefault("__path__", [])
    for parent, children in _INNER_MODULES.items():
        holder = sys.modules[parent]
        for child in children.split():
            sys.modules[f"{parent}.{child}"] = holder
            vars(holder).setdefault(child, holder)
    for kind, methods in gpu.METHODS.items():
        for name, method in methods.items():
            setattr(kind, name, method)


def _answer_as_pytorch() -> None:
    """Scripts and libraries test these strings."""
    npseq.__version__ = vars(sys.modules["torch.version"])["__version__"] = _Version(
        PYTORCH_VERSION
    )
    for kind in (npseq.Tensor, npseq.Size, npseq.dtype, npseq.device, npseq.Generator):
        kind.__module__ = "torch"
    npseq.nn.Parameter.__module__ = "torch.nn.parameter"
    for named in (npseq.Size, npseq.dtype, TensorType):
        named.__repr__ = lambda self, own=named.__repr__: torch_name(own(self))  # type: ignore[method-assign]


def _by_numbers(compare: Callable[[list[int], list[int]], bool]) -> Callable[[str, object], bool]:
    def numbers(version: object) -> list[int]:
        return [*map(int, re.findall(r"\d+", str(version).partition("+")[0])), 0, 0, 0][:3]

    return lambda self, other: compare(numbers(self), numbers(other))


class _Version(str):
    """Ordered by its numbers, as PyTorch's is. As plain text, "2.13" would come before "2.2"."""

    __lt__, __le__ = _by_numbers(operator.lt), _by_numbers(operator.le)
    __gt__, __ge__ = _by_numbers(operator.gt), _by_numbers(operator.ge)


class _Installed(importlib.metadata.Distribution):
    """What `importlib.metadata.version("torch")` reads."""

    def read_text(self, filename: str) -> str | None:
        return f"Name: torch\nVersion: {PYTORCH_VERSION}\n" if filename == "METADATA" else None

    def locate_file(self, path):  # type: ignore[no-untyped-def]
        return Path(npseq.__file__).parents[1] / path


class _Importer:
    """Answers for every module under `torch` that is not loaded: npseq's own, or an `Absent`.

    `from torch.optim import X` asks for X under the module's real name, npseq.optim.
    """

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        root, dot, rest = name.partition(".")
        if not dot or root not in ("torch", "npseq"):
            return None
        exists = PathFinder.find_spec(name, path) is not None
        if exists and root == "npseq":
            return None
        own = rest if exists else _ELSEWHERE.get(rest)
        return ModuleSpec(name, self, loader_state=own)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return Absent(torch_name(spec.name))

    def exec_module(self, module: ModuleType) -> None:
        spec = module.__spec__
        if spec is not None and spec.loader_state:
            sys.modules[spec.name] = own = importlib.import_module(f"npseq.{spec.loader_state}")
            vars(own).setdefault("__path__", [])

    def find_distributions(
        self, context: importlib.metadata.DistributionFinder.Context
    ) -> Iterator[_Installed]:
        if context.name == "torch":
            yield _Installed()

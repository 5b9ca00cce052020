"""Make `npseq` mean PyTorch in this process, so that both sides run the same source."""

import importlib.util
import sys
from types import ModuleType
from typing import Any

import loops
import torch


def stand_in_for_npseq() -> None:
    """The core becomes PyTorch's. What is built on it still loads from npseq's folder."""
    spec = importlib.util.find_spec("npseq")
    assert spec is not None
    cells = [loops.SimpleGRU, loops.FullGRU, loops.PeepholeLSTM]
    cells += [layer.kind for layer in cells]
    functional = _copy(torch.nn.functional, "npseq.nn.functional")
    nn = _copy(torch.nn, "npseq.nn", functional=functional, **{c.__name__: c for c in cells})
    _copy(torch.nn.utils.rnn, "npseq.nn.utils.rnn")
    _copy(torch, "npseq", nn=nn, __path__=spec.submodule_search_locations)


def _copy(module: ModuleType, name: str, **additions: Any) -> ModuleType:
    sys.modules[name] = copy = ModuleType(name)
    vars(copy).update({k: v for k, v in vars(module).items() if not k.startswith("_")}, **additions)
    copy.__version__ = torch.__version__
    return copy

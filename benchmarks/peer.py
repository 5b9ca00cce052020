"""Make `npseq` mean PyTorch in this process, so that both sides run the same source."""

import importlib
import importlib.util
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import loops
import torch
from torch import Tensor

# Layers that are made of other public operations, so that PyTorch can run their source too.
COMPOSED = {
    "positional": ["PositionalEncoding"],
    "rnn_attention": ["SoftAttention", "LocalAttention", "HardAttention"],
}


def stand_in_for_npseq() -> None:
    """The core becomes PyTorch's. What is built on it still loads from npseq's folder."""
    folder = Path(importlib.util.find_spec("npseq").origin).parent
    functional = _stand_in("npseq.nn.functional", torch.nn.functional)
    nn = _stand_in("npseq.nn", torch.nn, functional=functional, __path__=[str(folder / "nn")])
    _stand_in("npseq", torch, nn=nn, __path__=[str(folder)], __version__=torch.__version__)
    for name in ("functions", "functions.creation", "functions.random", "tensors", "autograd"):
        _stand_in(f"npseq.{name}", torch)
    for name in ("dropout", "linear", "module"):
        _stand_in(f"npseq.nn.{name}", torch.nn)
    sys.modules["npseq.functions"].__path__ = [str(folder / "functions")]
    _stand_in("npseq.nn.utils.rnn", torch.nn.utils.rnn)
    _stand_in("npseq.functions.arguments", torch, array_of=_array_of, float_array_of=_array_of)

    # GPT-2 and BERT have `transformers` for their peer, in pretrained.py.
    for name in ("bert", "gpt2", "pretrained"):
        _stand_in(f"npseq.models.{name}", torch, BERT=None, GPT2=None, from_pretrained=None)

    for file, names in COMPOSED.items():
        module = importlib.import_module(f"npseq.nn.{file}")
        vars(nn).update({name: getattr(module, name) for name in names})
    for layer in (loops.SimpleGRU, loops.FullGRU, loops.PeepholeLSTM):
        vars(nn).update({layer.__name__: layer, layer.kind.__name__: layer.kind})

    warnings.filterwarnings("ignore", ".*nested.tensor")  # its notes on its own fast path
    nn.KeyValueCache = type(None)  # the models name it in their types; calling it gives no cache
    nn.RNN.cell = nn.GRU.cell = SimpleNamespace(states=("a",))
    nn.LSTM.cell = SimpleNamespace(states=("a", "c"))
    _make_causal_masks(nn.TransformerEncoder, "is_causal", "mask")
    _make_causal_masks(nn.TransformerDecoder, "tgt_is_causal", "tgt_mask")


def _stand_in(name: str, original: ModuleType, **additions: Any) -> Any:
    sys.modules[name] = module = ModuleType(name)
    public = {key: value for key, value in vars(original).items() if not key.startswith("_")}
    vars(module).update(public, **additions)
    return module


def _array_of(name: str, x: Tensor) -> Any:
    return x.detach().numpy()


def _make_causal_masks(stack: type, flag: str, mask: str) -> None:
    """npseq takes the flag alone, and PyTorch wants the mask beside it. It has no `cache`."""
    original: Callable[..., Tensor] = stack.forward

    def forward(self: Any, x: Tensor, *memory: Tensor, cache: None = None, **options: Any) -> Any:
        if options.get(flag) and options.get(mask) is None:
            options[mask] = torch.nn.Transformer.generate_square_subsequent_mask(x.size(1))
        return original(self, x, *memory, **options)

    stack.forward = forward

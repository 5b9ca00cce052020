"""The layers and cells. Each case gives a module and the call whose result is differentiated."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from sizes import Size, Step

import npseq
from npseq import Tensor, nn
from npseq.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

Call = tuple[nn.Module, Callable[..., Tensor], *tuple[Any, ...]]  # module, function, its inputs


def step_of(build: Callable[[Size], Call], size: Size, training: bool) -> Step:
    # npseq tells glibc to keep freed memory. PyTorch does not, and a layer alone would fault its
    # pages in at every step. A real program has freed a large block, which has much that effect.
    if "torch" in sys.modules:
        npseq.empty(2_000_000)
    module, function, *inputs = build(size)
    module.train(training)
    if not training:
        return lambda: function(*inputs)
    leaves = [x for x in (*module.parameters(), *inputs) if x.requires_grad]
    with npseq.no_grad():
        dy = npseq.randn(function(*inputs).shape)

    def step() -> None:
        for leaf in leaves:
            leaf.grad = None
        function(*inputs).backward(dy)

    return step


def called(module: nn.Module, *inputs: Tensor) -> Call:
    return module, module, *inputs


def variable(*shape: int) -> Tensor:
    return npseq.randn(*shape, requires_grad=True)


def scores_and_ids(s: Size) -> tuple[Tensor, Tensor]:
    return variable(s.batch * s.steps, s.words), s.ids().flatten()


def probabilities(s: Size) -> Tensor:
    return npseq.rand(s.batch, s.steps, s.width) * 0.98 + 0.01


def recurrent(name: str, s: Size) -> Call:
    layer = getattr(nn, name)(s.width, s.width)
    return layer, lambda x: layer(x)[0], variable(s.steps, s.batch, s.width)


def packed(name: str, s: Size) -> Call:
    """Two layers, both directions and ragged lengths."""
    layer, lengths = getattr(nn, name)(s.width, s.width, 2, bidirectional=True), s.lengths()

    def run(x: Tensor) -> Tensor:
        x = pack_padded_sequence(x, lengths, enforce_sorted=False)
        return pad_packed_sequence(layer(x)[0])[0]

    return layer, run, variable(s.steps, s.batch, s.width)


def stepped(name: str, s: Size) -> Call:
    """A cell in a Python loop over the steps."""
    cell = getattr(nn, name)(s.width, s.width)

    def run(x: Tensor) -> Tensor:
        state = None
        for x_t in x.unbind():
            state = cell(x_t, state)
        return state[0] if isinstance(state, tuple) else state

    return cell, run, variable(s.steps, s.batch, s.width)


def self_attention(s: Size) -> Call:
    layer = nn.MultiheadAttention(s.width, s.heads, batch_first=True)
    return layer, lambda x: layer(x, x, x, need_weights=False)[0], s.vectors()


def encoder_layer(s: Size) -> nn.Module:
    return nn.TransformerEncoderLayer(s.width, s.heads, 4 * s.width, batch_first=True)


def decoder_layer(s: Size) -> nn.Module:
    return nn.TransformerDecoderLayer(s.width, s.heads, 4 * s.width, batch_first=True)


def causal(module: nn.Module, s: Size) -> Call:
    mask = nn.Transformer.generate_square_subsequent_mask(s.steps)
    return module, partial(module, tgt_mask=mask), s.vectors(), s.vectors()


LAYERS: dict[str, Callable[[Size], Call]] = {
    "Linear": lambda s: called(nn.Linear(s.width, s.width), s.vectors()),
    "Embedding": lambda s: called(nn.Embedding(s.words, s.width), s.ids()),
    "Dropout": lambda s: called(nn.Dropout(0.1), s.vectors()),
    "LayerNorm": lambda s: called(nn.LayerNorm(s.width), s.vectors()),
    "Conv1d": lambda s: called(nn.Conv1d(s.width, s.width, 3), variable(s.batch, s.width, s.steps)),
    "Conv2d": lambda s: called(
        nn.Conv2d(1, s.width, (3, s.width)), variable(s.batch, 1, s.steps, s.width)
    ),
    "MaxPool1d": lambda s: called(nn.MaxPool1d(s.steps), variable(s.batch, s.width, s.steps)),
    "MaxPool2d": lambda s: called(nn.MaxPool2d(2), variable(s.batch, 4, s.steps, s.width // 4)),
    "ReLU": lambda s: called(nn.ReLU(), s.vectors()),
    "GELU": lambda s: called(nn.GELU(), s.vectors()),
    "Tanh": lambda s: called(nn.Tanh(), s.vectors()),
    "Sigmoid": lambda s: called(nn.Sigmoid(), s.vectors()),
    "Softmax": lambda s: called(nn.Softmax(-1), s.vectors()),
    "LogSoftmax": lambda s: called(nn.LogSoftmax(-1), s.vectors()),
    "CrossEntropyLoss": lambda s: called(nn.CrossEntropyLoss(), *scores_and_ids(s)),
    "NLLLoss": lambda s: called(nn.NLLLoss(), *scores_and_ids(s)),
    "BCELoss": lambda s: called(nn.BCELoss(), probabilities(s).requires_grad_(), probabilities(s)),
    "BCEWithLogitsLoss": lambda s: called(nn.BCEWithLogitsLoss(), s.vectors(), probabilities(s)),
    "MSELoss": lambda s: called(nn.MSELoss(), s.vectors(), probabilities(s)),
    "L1Loss": lambda s: called(nn.L1Loss(), s.vectors(), probabilities(s)),
    "KLDivLoss": lambda s: called(nn.KLDivLoss(reduction="sum"), s.vectors(), probabilities(s)),
}

_KINDS = ("RNN", "GRU", "LSTM", "SimpleGRU", "FullGRU", "PeepholeLSTM")
RECURRENT: dict[str, Callable[[Size], Call]] = {
    **{kind: partial(recurrent, kind) for kind in _KINDS},
    **{f"{kind}-deep-packed": partial(packed, kind) for kind in ("GRU", "LSTM")},
    **{f"{kind}Cell": partial(stepped, f"{kind}Cell") for kind in _KINDS},
}

ATTENTION: dict[str, Callable[[Size], Call]] = {
    "MultiheadAttention": self_attention,
    "TransformerEncoderLayer": lambda s: called(encoder_layer(s), s.vectors()),
    "TransformerDecoderLayer": lambda s: causal(decoder_layer(s), s),
    "Transformer": lambda s: causal(
        nn.Transformer(s.width, s.heads, 2, 2, 4 * s.width, batch_first=True), s
    ),
}

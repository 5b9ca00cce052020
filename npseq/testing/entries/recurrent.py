"""Recurrent layers and cells. All that `nn` exports are entered, so a new one needs no line."""

from collections.abc import Callable
from typing import Any

from npseq import Tensor, nn, zeros
from npseq.nn.utils.rnn import pack_padded_sequence
from npseq.ops.operation import Shape
from npseq.ops.recurrent.timeline import STRETCH
from npseq.testing.draw import Draw
from npseq.testing.registry import Case, register, some_results


def _kinds_of(base: type) -> list[str]:
    exported = vars(nn).items()
    return [k for k, v in exported if isinstance(v, type) and issubclass(v, base) and v is not base]


def _built(draw: Draw, name: str, hidden: int, **options: Any) -> Any:
    kind: Callable[..., nn.Module] = getattr(nn, name)
    if kind in (nn.RNN, nn.RNNCell):
        options["nonlinearity"] = draw.choice("tanh", "relu")
    return draw.module(kind(draw.size(False), hidden, bias=not draw.rarely(), **options))


def _state(draw: Draw, layer: Any, shape: Shape) -> Tensor | tuple[Tensor, ...] | None:
    if not draw.flag():
        return None
    states = tuple(draw.tensor(shape, -1, 1) for _ in layer.cell.states)
    return states if len(states) > 1 else states[0]


@register(*_kinds_of(nn.RNNBase))
def _layer(draw: Draw, name: str) -> Case:
    # A long sequence is scanned in stretches, with a sweep for vanished gradients between them.
    hidden, steps = draw.size(False), STRETCH + 2 if draw.rarely() else draw.size(False)
    layers, both, batch_first = draw.choice(1, 2), draw.flag(), draw.flag()
    layer = _built(
        draw, name, hidden,
        num_layers=layers, bidirectional=both, batch_first=batch_first,
        dropout=draw.dropout() * (layers > 1),
    )  # fmt: skip
    form = draw.choice("padded", "packed", "unbatched")
    batch: Shape = () if form == "unbatched" else (draw.size(empty=form == "padded"),)
    shape = (*batch, steps) if batch_first else (steps, *batch)
    x: Any
    if form == "packed":
        x = pack_padded_sequence(zeros(shape), draw.lengths(batch[0], steps), batch_first, False)
        x = x._replace(data=draw.tensor((len(x.data), layer.input_size)))
    else:
        x = draw.tensor((*shape, layer.input_size))
    state = _state(draw, layer, (layers * (1 + both), *batch, hidden))
    return some_results(draw, Case(layer, x, state))


@register(*_kinds_of(nn.RNNCellBase))
def _cell(draw: Draw, name: str) -> Case:
    cell, batch = _built(draw, name, draw.size(False)), draw.shape(0, 1)
    x = draw.tensor((*batch, cell.input_size))
    return some_results(draw, Case(cell, x, _state(draw, cell, (*batch, cell.hidden_size))))

"""The choice of cell that every recurrent model offers, and the handling of its state."""

from typing import Any, TypeAlias

from npseq import Tensor, cat, nn
from npseq.errors import InputError

CELLS: dict[str, type[nn.RNNBase]] = {
    "rnn": nn.RNN,
    "gru": nn.GRU,
    "lstm": nn.LSTM,
    "full-gru": nn.FullGRU,
    "simple-gru": nn.SimpleGRU,
    "peephole": nn.PeepholeLSTM,
}
CellChoice: TypeAlias = str | type[nn.RNNBase]
State: TypeAlias = Tensor | tuple[Tensor, ...]  # (layers · directions, batch, hidden), or several


def recurrent(
    cell: CellChoice, inputs: int, hidden: int, layers: int, dropout: float, both_ways: bool = False
) -> nn.RNNBase:
    """A batch-first layer of this name, or of a layer class of your own."""
    kind = CELLS.get(cell.lower()) if isinstance(cell, str) else cell
    if not (isinstance(kind, type) and issubclass(kind, nn.RNNBase)):
        raise InputError(
            f"cell must be one of {', '.join(CELLS)}, or a layer class such as nn.GRU; got {cell!r}"
        )
    between = dropout if layers > 1 else 0.0
    return kind(inputs, hidden, layers, batch_first=True, dropout=between, bidirectional=both_ways)


def batch_first(state: State) -> Any:
    """Swap a state between (layers, batch, hidden) and the decoders' batch-first form."""
    return tuple(map(batch_first, state)) if isinstance(state, tuple) else state.transpose(0, 1)


def initial_state(rnn: nn.RNNBase, vector: Tensor) -> Any:
    """A state that starts every layer, and an LSTM's memory too, at this (batch, hidden) vector."""
    state, count = vector.expand(rnn.num_layers, -1, -1), len(rnn.cell.states)
    return state if count == 1 else (state,) * count


def top_activations(rnn: nn.RNNBase, state: State) -> Tensor:
    """The last layer's hidden state, (batch, directions · hidden), without an LSTM's memory."""
    h = state[0] if isinstance(state, tuple) else state
    return cat([h[-2], h[-1]], 1) if rnn.bidirectional else h[-1]

"""The choice of cell that every recurrent model offers."""

from typing import TypeAlias

from npseq import nn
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


def layer_class(cell: CellChoice) -> type[nn.RNNBase]:
    """The layer of this name. A layer class of your own stands for itself."""
    if isinstance(cell, type) and issubclass(cell, nn.RNNBase):
        return cell
    if not isinstance(cell, str) or cell.lower() not in CELLS:
        raise InputError(
            f"cell must be one of {', '.join(CELLS)}, or a layer class such as nn.GRU; got {cell!r}"
        )
    return CELLS[cell.lower()]

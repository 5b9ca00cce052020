"""The cells that PyTorch lacks, as its users would write them: a step, and a loop over time.

The gates share one product where they can, and a layer multiplies all its inputs before the loop.
The parameters have npseq's names, so the same weights give the same results on both sides.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Cell(nn.Module):
    gates: int

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.hidden_size, rows = hidden_size, self.gates * hidden_size
        self.weight_ih = self.parameter(rows, input_size)
        self.weight_hh = self.parameter(rows, hidden_size)
        self.bias_ih, self.bias_hh = self.parameter(rows), self.parameter(rows)

    def parameter(self, *shape: int) -> nn.Parameter:
        bound = self.hidden_size**-0.5
        return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))

    def project(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight_ih, self.bias_ih + self.bias_hh)

    def first_state(self, batch: int) -> Any:
        return torch.zeros(batch, self.hidden_size)

    def step(self, z: Tensor, state: Any) -> Any:
        raise NotImplementedError

    def forward(self, x: Tensor, state: Any = None) -> Any:
        return self.step(self.project(x), self.first_state(len(x)) if state is None else state)


class SimpleGRUCell(Cell):
    gates = 2

    def step(self, z: Tensor, a: Tensor) -> Tensor:
        u, g = torch.addmm(z, a, self.weight_hh.T).chunk(2, 1)
        return torch.lerp(a, g.tanh(), u.sigmoid())


class FullGRUCell(Cell):
    gates = 3

    def step(self, z: Tensor, a: Tensor) -> Tensor:
        z_gates, z_c = z.split(2 * self.hidden_size, 1)
        W_gates, W_c = self.weight_hh.split(2 * self.hidden_size)
        r, u = torch.addmm(z_gates, a, W_gates.T).sigmoid().chunk(2, 1)
        return torch.lerp(a, torch.addmm(z_c, r * a, W_c.T).tanh(), u)


class PeepholeLSTMCell(Cell):
    gates = 4

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__(input_size, hidden_size)
        self.weight_ch = self.parameter(3 * hidden_size)

    def first_state(self, batch: int) -> tuple[Tensor, Tensor]:
        return super().first_state(batch), super().first_state(batch)

    def step(self, z: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        a, c = state
        u, f, g, o = torch.addmm(z, a, self.weight_hh.T).chunk(4, 1)
        u, f, o = (
            torch.addcmul(z, p, c).sigmoid() for z, p in zip((u, f, o), self.weight_ch.chunk(3))
        )
        c = f * c + u * g.tanh()
        return o * c.tanh(), c


class Layer(nn.Module):
    """One layer and one direction, on (time, batch, features)."""

    kind: type[Cell]

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.cell = self.kind(input_size, hidden_size)

    def forward(self, x: Tensor) -> tuple[Tensor, Any]:
        state, outputs = self.cell.first_state(x.size(1)), []
        for z in self.cell.project(x).unbind():
            state = self.cell.step(z, state)
            outputs.append(state[0] if isinstance(state, tuple) else state)
        return torch.stack(outputs), state


class SimpleGRU(Layer):
    kind = SimpleGRUCell


class FullGRU(Layer):
    kind = FullGRUCell


class PeepholeLSTM(Layer):
    kind = PeepholeLSTMCell

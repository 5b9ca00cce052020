"""A gated linear recurrence after a depthwise convolution recalls the symbol two steps back.

hₜ = (1 − zₜ) hₜ₋₁ + zₜ uₜ  is trained as one scan in logarithms, and then run step by step.
"""

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(2)
SYMBOLS, WIDTH, KERNEL = 6, 24, 4


def scan(k, u):
    log_kept = F.logsigmoid(-k).cumsum(1)
    return (log_kept + torch.logcumsumexp(F.logsigmoid(k) + u.log() - log_kept, 1)).exp()


def step_by_step(k, u):
    states = [u.new_zeros(len(u), WIDTH)]
    for t in range(u.size(1)):
        states.append(torch.lerp(states[-1], u[:, t], k[:, t].sigmoid()))
    return torch.stack(states[1:], 1)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.widen = nn.Embedding(SYMBOLS, WIDTH), nn.Linear(WIDTH, 2 * WIDTH)
        self.convolution = nn.Conv1d(WIDTH, WIDTH, KERNEL, padding=KERNEL - 1, groups=WIDTH)
        self.gates, self.head = nn.Linear(WIDTH, 2 * WIDTH), nn.Linear(WIDTH, SYMBOLS)
        self.extra = nn.ParameterDict(
            {"skip": torch.ones(WIDTH), "pace": torch.rand(WIDTH).expm1()}
        )

    def forward(self, ids, recurrence):
        x, gate = self.widen(self.embedding(ids)).chunk(2, -1)
        x = F.silu(self.convolution(x.mT)[..., : ids.size(1)].mT)
        k, u = self.gates(x).chunk(2, -1)
        h = recurrence(k + self.extra["pace"], F.softplus(u))
        return self.head(F.glu(torch.cat([h + self.extra["skip"] * x, gate], -1)))


def loss_of(recurrence):
    ids = torch.randint(SYMBOLS, (16, 14))
    return F.cross_entropy(model(ids, recurrence)[:, 2:].mT, ids[:, :-2])


model = Model()
optimizer = torch.optim.RMSprop(model.parameters(), 0.003, eps=1e-5, momentum=0.5)
for _ in range(40):
    loss = loss_of(scan)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print("loss", loss.item())
with torch.no_grad():
    print("loss", loss_of(step_by_step).item())

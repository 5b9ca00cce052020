"""A Transformer with RMSNorm, rotary positions and SwiGLU learns to count in steps."""

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(7)
NUMBERS, WIDTH, HEADS, LENGTH = 11, 32, 4, 10


def rotate(x):
    """Turn each pair of features by an angle that grows with the position."""
    speeds = 100 ** -torch.linspace(0, 1, x.size(-1) // 2)
    angles = torch.outer(torch.arange(x.size(-2)).float(), speeds).tile(2)
    first, second = x.chunk(2, -1)
    return x * angles.cos() + torch.concat([-second, first], -1) * angles.sin()


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.norms = nn.ModuleList(nn.RMSNorm(WIDTH, eps=1e-5) for _ in range(2))
        self.maps = nn.ModuleDict({name: nn.Linear(WIDTH, WIDTH, bias=False) for name in "qkvo"})
        self.gate, self.up = (nn.Linear(WIDTH, 48, bias=False) for _ in range(2))
        self.down = nn.Linear(48, WIDTH, bias=False)
        self.register_buffer("future", torch.ones(LENGTH, LENGTH).triu(1).bool(), persistent=False)

    def forward(self, x):
        h = self.norms[0](x)
        q, k, v = (self.maps[name](h).unflatten(-1, (HEADS, -1)).movedim(2, 1) for name in "qkv")
        q = q * torch.rsqrt(q.square().mean(-1, keepdim=True) + 1e-5)
        scores = (rotate(q) @ rotate(k).mT).masked_fill(self.future, -torch.inf)
        x = x + self.maps["o"]((scores.softmax(-1) @ v).movedim(1, 2).flatten(2))
        h = self.norms[1](x)
        return x + self.down(F.silu(self.gate(h)) * self.up(h))


model = nn.Sequential(
    nn.Embedding(NUMBERS, WIDTH), Layer(), Layer(), nn.RMSNorm(WIDTH), nn.Linear(WIDTH, NUMBERS)
)
optimizer = torch.optim.AdamW(model.parameters(), 0.01, eps=1e-6)
schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.98)
for _ in range(40):
    start, stride = torch.randint(NUMBERS, (16, 1)), torch.randint(1, 4, (16, 1))
    rows = torch.remainder(start + stride * torch.arange(LENGTH + 1), NUMBERS)
    loss = F.cross_entropy(model(rows[:, :-1]).flatten(0, 1), rows[:, 1:].flatten())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    schedule.step()
    print("loss", loss.item())

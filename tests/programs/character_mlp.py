"""Spells made-up names with an MLP and batch norm, and watches its gradients with hooks."""

import itertools

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(11)
CONTEXT = 3
names = ["".join(parts) for parts in itertools.product(["ka", "mi", "tor", "el"], repeat=3)]
letters = sorted({".", *"".join(names)})
spelt = [torch.tensor([letters.index(c) for c in "." * CONTEXT + name + "."]) for name in names]
windows = torch.cat([ids.unfold(0, CONTEXT + 1, 1) for ids in spelt])
X, Y = windows[:, :-1], windows[:, -1]

model = nn.Sequential(
    nn.Embedding(len(letters), 6),
    nn.Flatten(),
    nn.Linear(6 * CONTEXT, 32, bias=False),
    nn.BatchNorm1d(32),
    nn.Tanh(),
    nn.Linear(32, len(letters)),
)
nn.init.kaiming_normal_(model[2].weight, nonlinearity="tanh")
for parameter in model.parameters():
    parameter.register_hook(lambda grad: grad.clamp(-0.05, 0.05))

spreads = []


def watch(module, inputs, output):
    if output.requires_grad:
        output.register_hook(lambda grad: spreads.append(grad.std().log10().item()))


model.get_submodule("4").register_forward_hook(watch)
generator = torch.Generator().manual_seed(5)
for _ in range(40):
    batch = torch.randint(len(X), (32,), generator=generator)
    loss = F.cross_entropy(model(X[batch]), Y[batch])
    model.zero_grad()
    loss.backward()
    for parameter in model.parameters():
        parameter.data -= 0.5 * parameter.grad
    print("loss", loss.item(), "gradient", spreads[-1])

model.eval()
with torch.no_grad():
    print("loss", F.cross_entropy(model(X), Y).item())
    ids = [0] * CONTEXT
    for _ in range(30):
        chances = model(torch.tensor([ids[-CONTEXT:]])).softmax(-1)
        ids.append(torch.multinomial(chances, 1, generator=generator).item())
print("".join(letters[i] for i in ids))

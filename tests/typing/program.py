"""A user's program, for `mypy --strict`. `test_program.py` also runs it.

A line that ends in `type: ignore` must be rejected: --strict reports an ignore that is not needed.
"""

from typing import assert_type

import numpy as np

import npseq
from npseq import Tensor, nn, optim, study
from npseq.nn import functional as F


class Tagger(nn.Module):
    def __init__(self, words: int, tags: int, width: int = 8) -> None:
        super().__init__()
        self.embed = nn.Embedding(words, width, padding_idx=0)
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, tags)

    def forward(self, ids: Tensor) -> Tensor:
        states, (h, c) = self.lstm(self.embed(ids))
        scores = states @ states.transpose(1, 2) / np.sqrt(states.size(-1))
        weights = scores.masked_fill((ids == 0).unsqueeze(1), -npseq.inf).softmax(dim=-1)
        return self.head(F.dropout(self.norm(states + weights @ states), 0.1, self.training))


def train(model: Tagger, ids: Tensor, tags: Tensor) -> float:
    optimizer = optim.Adam(model.parameters(), lr=0.01)
    losses = []
    for _ in range(3):
        optimizer.zero_grad()
        logits = model(ids)
        loss = F.cross_entropy(logits.view(-1, logits.shape[-1]), tags.flatten())
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        losses.append(loss.item())
    return min(losses)


@npseq.no_grad()
def accuracy(model: Tagger, ids: Tensor, tags: Tensor) -> float:
    return (model.eval()(ids).argmax(-1) == tags).float().mean().item()


@npseq.no_grad
def results_have_types(x: Tensor) -> None:
    assert_type(x.grad, Tensor | None)
    assert_type(x.shape[0], int)
    assert_type(x.size(1), int)
    assert_type(x.shape[1:], npseq.Size)
    assert_type(x.max(), Tensor)
    assert_type(x.max(1).indices, Tensor)
    assert_type(npseq.min(x, dim=0, keepdim=True)[0], Tensor)
    assert_type(npseq.max(x, x), Tensor)
    assert_type(x.topk(2).values, Tensor)
    assert_type(x.std(0, correction=0) + npseq.var(x), Tensor)
    assert_type(1 - 2 * x**3 / x % 2 + -x // 2, Tensor)
    assert_type((x > 0) & ~(x == 1), Tensor)
    assert_type(x[0, 1:].tanh().exp().detach().mul_(2), Tensor)
    assert_type(x.chunk(2), tuple[Tensor, ...])
    assert_type(list(x), list[Tensor])
    assert_type(npseq.where(x > 0, x, 0.0), Tensor)
    assert_type(x.nonzero(as_tuple=True), tuple[Tensor, ...])
    assert_type(x.to("cpu", npseq.float64).long().type(npseq.FloatTensor), Tensor)
    assert_type(npseq.tensor([1.0], dtype=npseq.double, device="cpu"), Tensor)
    assert_type(npseq.zeros(2, 3) + npseq.randn(x.shape) + npseq.ones_like(x), Tensor)
    assert_type(x.new_zeros((2, 3), dtype=npseq.long) + npseq.arange(3), Tensor)
    assert_type(npseq.finfo(x.dtype).min, float)
    assert_type(npseq.cat([x, x], axis=1).sum(axis=0, keepdims=True), Tensor)
    assert_type(F.pad(F.relu(x), (1, 0)).log_softmax(-1), Tensor)
    assert_type(nn.Linear(3, 2)(x), Tensor)
    assert_type(study.explain("view").source, str)


def slips_are_caught(x: Tensor, model: Tagger) -> None:
    x.sum(dims=1)  # type: ignore[call-arg]
    x.std(unbaised=False)  # type: ignore[call-arg]
    x.max(1, keep_dim=True)  # type: ignore[call-overload]
    x.max(1).mean()  # type: ignore[attr-defined]
    x.grad.zero_()  # type: ignore[union-attr]
    x.view(2, x.shape[0] / 2)  # type: ignore[arg-type]
    x.to(dtpye=npseq.long)  # type: ignore[call-arg]
    x.clamp_(minimum=0)  # type: ignore[call-arg]
    _ = x + "1"  # type: ignore[arg-type]
    npseq.zeros(2, require_grad=True)  # type: ignore[call-arg]
    npseq.randn(2, dtype="float32")  # type: ignore[arg-type]
    npseq.tensor([1], devise="cpu")  # type: ignore[call-arg]
    npseq.cat(x, x)  # type: ignore[arg-type]
    npseq.tanh([1.0])  # type: ignore[arg-type]
    npseq.sofmax(x, 1)  # type: ignore[attr-defined]
    nn.Linear(2, 3, biases=False)  # type: ignore[call-arg]
    accuracy(model, x)  # type: ignore[call-arg]
    results_have_types("x")  # type: ignore[arg-type]
    model(x, x)  # type: ignore[call-arg]

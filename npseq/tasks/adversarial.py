"""Adversarial training (Miyato, Dai and Goodfellow 2017): learn from a text at its worst."""

from collections.abc import Callable

import npseq
from npseq import Tensor, nn


def adversarial_loss(loss: Callable[[], Tensor], embedding: nn.Module, epsilon: float) -> Tensor:
    """L(x + r),  where x is a text's word vectors and r the small move that raises L the most.

    To first order  L(x + r) = L(x) + gᵀr,  with g = ∂L/∂x.  Among the moves of length ε s,  that is
    largest at  r = ε s g / ‖g‖.  s is the root mean square length of a word's vector, or the model
    could escape by making them all longer. A model cannot then rest an answer on one rare word.
    """
    seen: list[Tensor] = []
    draws = npseq.get_rng_state()
    with embedding.register_forward_hook(lambda _, __, x: seen.append(x)):
        L = loss()
    (x,) = seen  # (texts, words, width)
    (g,) = npseq.autograd.grad(L, x)

    s = x.detach().square().sum(2).mean().sqrt()
    r = epsilon * s * g / g.square().sum((1, 2), keepdim=True).sqrt().clamp(min=1e-12)

    npseq.set_rng_state(draws)  # g holds only for the same dropout
    with embedding.register_forward_hook(lambda _, __, x: x + r):
        return loss()

import pytest

import npseq
from npseq import models, nn
from npseq.nn import functional as F
from npseq.tasks.adversarial import adversarial_loss

IDS = [[4, 5, 6], [7, 5, 4]]


def test_a_linear_loss_rises_by_the_most_that_the_move_allows():
    npseq.manual_seed(0)
    embedding, w, ids = (
        nn.Embedding(8, 5).double(),
        npseq.randn(2, 3, 5).double(),
        npseq.tensor(IDS),
    )
    w[1] *= 100  # each text moves equally far, whatever its gradient

    def loss():
        return (w * embedding(ids)).sum()

    s = (embedding(ids).norm(dim=2) ** 2).mean().sqrt()
    expected = loss() + 0.3 * s * (w[0].norm() + w[1].norm())
    worst = adversarial_loss(loss, embedding, 0.3)
    assert worst.item() == pytest.approx(expected.item())
    assert embedding.weight.grad is None  # finding the move teaches nothing
    assert npseq.allclose(*(npseq.autograd.grad(L, embedding.weight)[0] for L in (worst, loss())))


@pytest.mark.parametrize("seed", range(5))
def test_the_move_is_against_the_same_dropout(seed):
    npseq.manual_seed(seed)
    model, ids = models.RNNClassifier(8, 2, dropout=0.5).double(), npseq.tensor(IDS)
    losses = []

    def loss():
        losses.append(F.cross_entropy(model(ids), npseq.tensor([0, 1])))
        return losses[-1]

    adversarial_loss(loss, model.embedding, 1e-4)
    assert 0 < (losses[1] - losses[0]).item() < 1e-3


def test_a_text_with_no_gradient_stays_where_it_is():
    embedding, ids = nn.Embedding(8, 5), npseq.tensor(IDS)
    assert adversarial_loss(lambda: (0 * embedding(ids)).sum(), embedding, 0.3).item() == 0

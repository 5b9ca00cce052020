"""A float32 gradient that is a long sum does not drift, and a copy stands alone."""

import copy
import pickle

import numpy as np
import pytest

import npseq
from npseq import nn
from npseq.nn import functional as F

N = 500_000


@pytest.mark.parametrize(
    "spread",
    [
        lambda b: npseq.zeros(N, 2) + b,
        lambda b: npseq.zeros(N // 10, 2, 10) + b[:, None],
        lambda b: b.expand(N, 2),
        lambda b: b.repeat(N, 1),
        lambda b: F.linear(npseq.zeros(N, 1), npseq.zeros(2, 1), b),
        lambda b: F.layer_norm(npseq.zeros(N, 2), (2,), None, b),
        lambda b: F.conv1d(npseq.zeros(1, 1, N), npseq.zeros(2, 1, 1), b),
    ],
)
def test_the_gradient_of_a_much_used_value_does_not_drift(spread):
    b = npseq.zeros(2, requires_grad=True)
    spread(b).mean().backward()
    np.testing.assert_allclose(b.grad.numpy(), 0.5, rtol=1e-4)


def test_a_pickled_view_leaves_its_base_behind():
    saved = pickle.dumps(npseq.zeros(1000, 4)[1])
    assert len(saved) < 1000
    row, x = pickle.loads(saved), npseq.ones(4, requires_grad=True)
    row += 2 * x
    row.sum().backward()
    assert row.tolist() == x.grad.tolist() == [2, 2, 2, 2]


def test_a_pickled_result_is_a_leaf():
    loss = pickle.loads(pickle.dumps(npseq.ones(3, requires_grad=True).sum()))
    assert (loss.item(), loss.is_leaf, loss.requires_grad) == (3, True, True)


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copied_model_starts_without_gradients(copied):
    model = nn.Linear(2, 1)
    model(npseq.ones(2)).backward()
    twin = copied(model)
    twin(npseq.ones(2)).backward()
    assert twin.weight.grad.tolist() == model.weight.grad.tolist() == [[1, 1]]

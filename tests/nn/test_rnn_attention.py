"""Attention over an encoder's states, against its equations, one position at a time."""

import numpy as np
import pytest

import npseq
from npseq import nn

LENGTHS = [6, 2]
FORMS = {
    "soft": lambda score: nn.SoftAttention(3, 3, score),
    "monotonic": lambda score: nn.LocalAttention(3, 3, score, window=2, position="monotonic"),
    "predicted": lambda score: nn.LocalAttention(3, 3, score, window=2),
    "hard": lambda score: nn.HardAttention(3, 3, score),
}


def score_of(score, w, s, a):
    if score == "additive":
        W = np.hstack([w["query.weight"], w["key.weight"]])
        return w["v.weight"][0] @ np.tanh(W @ np.concatenate([s, a]) + w["key.bias"])
    return s @ a if score == "dot" else s @ w["key.weight"] @ a


@pytest.mark.parametrize("score", ["additive", "dot", "general"])
@pytest.mark.parametrize("form", FORMS)
def test_weights_and_context_follow_the_equations(form, score):
    npseq.manual_seed(0)
    layer = FORMS[form](score).double().eval()
    w = {name: value.numpy() for name, value in layer.state_dict().items()}
    query, memory = npseq.randn(2, 4, 3).double(), npseq.randn(2, 6, 3).double()
    with npseq.no_grad():
        context, weights, _ = layer(query, memory, npseq.tensor(LENGTHS), start=1)
    for b, n in enumerate(LENGTHS):
        states = memory[b, :n].numpy()
        for t, s in enumerate(query[b].numpy()):
            alpha, gaussian = np.exp([score_of(score, w, s, a) for a in states]), 1
            if form in ("monotonic", "predicted"):
                p = min(t + 1, n - 1)
                if form == "predicted":
                    p = (n - 1) / (1 + np.exp(-w["v_p.weight"][0] @ np.tanh(w["W_p.weight"] @ s)))
                alpha *= abs(np.arange(n) - p) <= 2
                gaussian = np.exp(-((np.arange(n) - p) ** 2) / 2)
            alpha = np.eye(n)[alpha.argmax()] if form == "hard" else alpha / alpha.sum() * gaussian
            np.testing.assert_allclose(weights[b, t], np.pad(alpha, (0, 6 - n)), atol=1e-12)
            np.testing.assert_allclose(context[b, t], alpha @ states, atol=1e-12)


def test_hard_attention_draws_in_proportion_to_the_soft_weights():
    npseq.manual_seed(0)
    memory = npseq.tensor([[[0.2], [0.8], [5.0]]]).log()
    _, weights, log_p = nn.HardAttention(1, 1, "dot")(npseq.ones(1, 4000, 1), memory, [2])
    np.testing.assert_allclose(weights.mean(1), [[0.2, 0.8, 0]], atol=0.03)
    assert npseq.allclose(log_p, (weights @ memory).squeeze(2), atol=1e-6)


@pytest.mark.parametrize("lengths", [[0, 2], [7, 2], [2]])
def test_impossible_lengths_are_refused(lengths):
    with pytest.raises(ValueError, match="needs a length from 1 to 6"):
        nn.SoftAttention(3, 3)(npseq.zeros(2, 1, 3), npseq.zeros(2, 6, 3), lengths)

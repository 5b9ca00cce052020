"""The scan and Adam drop what is about to become subnormal, and nothing else."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support.parity import assert_parity

import npseq
from npseq import nn, testing
from npseq.autograd.gradcheck import GradcheckError
from npseq.ops.recurrent import packing
from npseq.optim import elementwise

LONG_SCAN = "layer(nn.LSTM(2, 3))(randn(70, 2, 2))"
LONG_RUN = """
p = nn.Parameter(x.detach()); optimizer = torch.optim.Adam([p], 0.01)
for _ in range(140):
    p.grad = p.detach().sin(); optimizer.step()
p.detach()
"""


@pytest.mark.parametrize(
    "module, case", [(packing, LONG_SCAN), (elementwise, LONG_RUN)], ids=["scan", "adam"]
)
def test_pytorch_agrees_and_would_not_if_all_were_dropped(module, case, monkeypatch):
    assert_parity(case)
    monkeypatch.setattr(module, "without_tiny", np.zeros_like)
    with pytest.raises(AssertionError):
        assert_parity(case)


def test_the_registrys_cases_are_long_enough_to_see_the_flush(monkeypatch):
    @settings(
        max_examples=100, derandomize=True, phases=[Phase.generate], report_multiple_bugs=False
    )
    @given(st.data())
    def check(data):
        data.draw(testing.cases("LSTM")).check()

    monkeypatch.setattr(packing, "without_tiny", np.zeros_like)
    with pytest.raises(GradcheckError):
        check()


def test_a_vanishing_gradient_is_exact_down_to_1e_minus_30_and_then_is_dropped():
    rnn, x = nn.RNN(1, 1, bias=False), npseq.zeros(200, 1, 1, requires_grad=True)
    nn.init.ones_(rnn.weight_ih_l0), nn.init.constant_(rnn.weight_hh_l0, 0.5)
    rnn(x)[1].sum().backward()
    dx = x.grad.numpy().ravel()[::-1]
    assert dx[:100].tolist() == [0.5**k for k in range(100)]
    assert dx[dx != 0].min() >= np.finfo(np.float32).tiny

import numpy as np
import pytest

import npseq
from npseq import nn, study


def test_the_stacked_matrix_acts_on_a_then_x():
    rnn = nn.RNN(1, 1)
    study.set_weights(rnn, W_a=[[0.5, 2.0]], b_a=-1)
    y, _ = rnn(npseq.tensor([[3.0]]), npseq.tensor([[0.2]]))
    assert y.item() == pytest.approx(np.tanh(0.5 * 0.2 + 2 * 3 - 1))


@pytest.mark.parametrize("kind", [nn.GRU, nn.FullGRU, nn.SimpleGRU])
def test_a_closed_update_gate_keeps_the_state(kind):
    rnn, a = kind(2, 3), npseq.randn(1, 3)
    study.set_weights(rnn, W_u=0, b_u=-40)
    assert npseq.allclose(rnn(npseq.randn(9, 2), a)[1], a, atol=1e-5)


@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.PeepholeLSTM])
@pytest.mark.parametrize("bias", [True, False])
def test_setting_one_weight_leaves_the_others(kind, bias):
    rnn, place = kind(2, 3, 2, bias=bias, bidirectional=True), {"layer": 1, "direction": 1}
    expected, first = study.get_weights(rnn, **place), rnn.weight_hh_l1.clone()
    for name in expected:
        expected[name] = npseq.randn(expected[name].shape).numpy()
        study.set_weights(rnn, **place, **{name: expected[name]})
        np.testing.assert_equal(study.get_weights(rnn, **place), expected)
    assert npseq.equal(rnn.weight_hh_l1, first)
    assert {w.dtype for w in study.get_weights(rnn).values()} == {np.dtype("float32")}


def test_a_refused_call_changes_nothing():
    rnn = nn.LSTM(2, 3)
    before = study.get_weights(rnn)
    with pytest.raises(ValueError, match=r"W_f has shape \(3, 5\)"):
        study.set_weights(rnn, b_f=1, W_f=np.ones(5))
    with pytest.raises(ValueError, match="no W_r"):
        study.set_weights(rnn, b_f=1, W_r=0)
    with pytest.raises(ValueError, match="layers"):
        study.set_weights(rnn, layer=-1, b_f=1)
    np.testing.assert_equal(study.get_weights(rnn), before)


def test_backward_is_refused_after_the_weights_changed():
    rnn = nn.RNN(2, 3)
    y, _ = rnn(npseq.randn(4, 2))
    study.set_weights(rnn, W_a=0)
    with pytest.raises(RuntimeError):
        y.sum().backward()

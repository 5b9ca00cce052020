"""`gradcheck` and `gradient_error`."""

import math

import pytest

import npseq
from npseq import nn
from npseq.autograd import GradcheckError, gradcheck, gradient_error
from npseq.nn import functional as F


def leaf(scale=1):
    return (scale * npseq.tensor([[0.5, -1.0, 2.0]], dtype=npseq.float64)).requires_grad_()


def scaled(y, factor):
    """y, with a gradient that is `factor` times the true one."""
    return y.detach() + (y - y.detach()) * factor


@pytest.mark.parametrize("fast_mode", [False, True])
def test_an_error_of_a_ten_thousandth_names_its_input_and_index(fast_mode):
    factor = npseq.tensor([1, 1, 1.0001], dtype=npseq.float64)
    inputs = leaf(), 3, leaf()
    assert gradcheck(lambda a, k, b: a * k * b, inputs, fast_mode=fast_mode)
    with pytest.raises(GradcheckError, match=r"input 2 at index \(0, 2\).*analytic.*numeric"):
        gradcheck(lambda a, k, b: a * k * scaled(b, factor), inputs, fast_mode=fast_mode)


@pytest.mark.parametrize(
    "wrong",
    [
        lambda x: scaled(x.softmax(1), 0),  # right for the sum of its results
        lambda x: x.detach() * 2,
        lambda x: (x, x.detach().exp()),
        lambda x: x * math.nan,
        lambda x: (x - 0.5).sqrt(),
    ],
)
def test_wrong_gradients_fail(wrong):
    assert not gradcheck(wrong, leaf(), raise_exception=False)


@pytest.mark.parametrize("scale", [1e-3, 1, 1e4])
def test_right_gradients_pass_at_any_scale(scale):
    assert gradcheck(lambda x: {"cube": x**3, "shifted": [x + 1e4, x.argmax()]}, leaf(scale))


def test_random_layers_repeat_and_nothing_is_left_changed():
    x, state = leaf(), npseq.get_rng_state()
    with npseq.no_grad():
        assert gradcheck(lambda x: F.dropout(x.expand(9, 3)), x)
    assert npseq.equal(npseq.get_rng_state(), state) and npseq.equal(x, leaf()) and x.grad is None


def test_an_input_is_put_back_when_the_function_fails():
    x = leaf()
    with pytest.raises(KeyError):
        gradcheck(lambda x: {0.5: x * 1}[x[0, 0].item()], x)
    assert npseq.equal(x, leaf())


@pytest.mark.parametrize("size", [1, 1e-9])
def test_gradient_error_measures_the_error(size):
    layer = nn.Linear(3, 4).double()
    for factor in (1, 1.001, 1.25):
        error = gradient_error(
            lambda *_, factor=factor: scaled(size * layer(leaf()), factor),
            layer.parameters(),
            sample=2,
        )
        assert error == pytest.approx(1 - 1 / factor, abs=1e-7)


@pytest.mark.parametrize(
    "function, x, message",
    [
        (npseq.exp, leaf().float(), "float32"),
        (npseq.exp, leaf().detach(), "requires_grad"),
        (npseq.exp, leaf().expand(2, 3), "expanded"),
        (npseq.argmax, leaf(), "no floating-point"),
        (npseq.neg, leaf(1e12), "too large"),
    ],
)
def test_what_cannot_be_checked_is_refused(function, x, message):
    with pytest.raises(ValueError, match=message):
        gradcheck(function, x)

"""`detect_anomaly` names the operation and the user's line."""

import math

import pytest

import npseq
from npseq import nn
from npseq.autograd import Function, detect_anomaly, set_detect_anomaly
from npseq.nn import functional as F


def leaf(*values):
    return npseq.tensor(values, requires_grad=True)


@pytest.mark.parametrize(
    "program, message",
    [
        (lambda x: (x - 1).log().exp(), "`log` made a NaN"),
        (lambda x: (1 / x).tanh(), "`div` made an infinity"),
        (lambda x: (x.detach() * 99).exp(), "`exp` made an infinity"),
        (lambda x: x.clone().div_(0), "`div` made a NaN"),
        (lambda x: x.detach().clone().div_(0), "`div` made a NaN"),
        (lambda x: (x + npseq.tensor([-math.inf, 99])).exp(), "`exp` made an inf"),
        (lambda x: nn.GRU(2, 2)(npseq.full((1, 2), math.nan)), "`scan` was given a NaN"),
    ],
)
def test_forward(program, message):
    program(leaf(0.0, 1.0))
    with pytest.raises(RuntimeError, match=message) as caught, detect_anomaly():
        program(leaf(0.0, 1.0))
    assert f"{__file__}, line {program.__code__.co_firstlineno}," in str(caught.value)


def test_backward_names_the_line_of_the_forward():
    with detect_anomaly():
        root = leaf(0.0, 1.0).sqrt()
        with pytest.raises(RuntimeError, match=r"`sqrt` made an infinity in the back.*root = leaf"):
            (2 * root).sum().backward()


def test_a_sum_of_gradients_that_overflows():
    with pytest.raises(RuntimeError, match="infinity in the backward pass"), detect_anomaly():
        x = leaf(0.0)
        (x * 3e38 + x * 3e38).backward()


def test_a_users_function_is_named():
    class Broken(Function):
        forward = staticmethod(lambda ctx, x: x + 1)
        backward = staticmethod(lambda ctx, dy: npseq.tensor([math.nan]))

    with pytest.raises(RuntimeError, match="`Broken` made a NaN in the backward"), detect_anomaly():
        Broken.apply(leaf(1.0)).backward()


def test_masks_of_minus_infinity_pass():
    x, hidden = npseq.randn(3, 4, requires_grad=True), npseq.ones(3, 3).triu(1).bool()
    with detect_anomaly():
        causal = nn.Transformer.generate_square_subsequent_mask(3)
        scores = (x @ x.T).masked_fill(hidden, -math.inf) / 2 + causal
        loss = F.cross_entropy(scores, npseq.arange(3)) + scores.log_softmax(1)[:, 0].sum()
        (loss + nn.TransformerEncoderLayer(4, 2, 4)(x, causal).sum()).backward()
    assert not x.grad.isnan().any()


def test_the_switch_ends():
    with set_detect_anomaly(True), pytest.raises(RuntimeError):
        leaf(-1.0).log()
    assert leaf(-1.0).log().isnan()

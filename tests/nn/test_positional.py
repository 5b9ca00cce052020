import math

import numpy as np
import pytest

import npseq
from npseq import nn
from npseq.errors import InputError


def table(length, d, start=0):
    def element(pos, j):
        return (math.cos if j % 2 else math.sin)(pos / 10000 ** (2 * (j // 2) / d))

    return np.array([[element(pos, j) for j in range(d)] for pos in range(start, start + length)])


@pytest.mark.parametrize("d", [1, 2, 5, 8])
@pytest.mark.parametrize("start", [0, 3, 100_000])
def test_equals_the_formula_in_every_layout(d, start):
    x = np.random.default_rng(0).standard_normal((2, 3, d))
    expected, x = npseq.tensor(x + table(3, d, start)), npseq.tensor(x)
    batch_first, time_first = nn.PositionalEncoding(d, batch_first=True), nn.PositionalEncoding(d)
    for got in (
        batch_first(x, start),
        time_first(x.transpose(0, 1), start).transpose(0, 1),
        npseq.stack([time_first(x[0], start), batch_first(x[1], start)]),
    ):
        assert got.shape == x.shape and npseq.allclose(got, expected, 0, 1e-10)


@pytest.mark.parametrize("batch_first", [False, True])
def test_each_sequence_may_have_its_own_start(batch_first):
    y = nn.PositionalEncoding(4, 0, batch_first)(npseq.zeros(2, 2, 4), npseq.tensor([5, 1]))
    y = y if batch_first else y.transpose(0, 1)
    np.testing.assert_allclose(y.numpy(), [table(2, 4, 5), table(2, 4, 1)], atol=1e-7)


def test_a_long_input_stays_float32_and_exact():
    layer = nn.PositionalEncoding(6)
    y = layer(npseq.zeros(20_000, 6))
    assert y.dtype == npseq.float32 and not layer.state_dict()
    np.testing.assert_allclose(y[-1:].numpy(), table(1, 6, 19_999), atol=1e-7)


def test_dropout_acts_on_the_sum_in_training_only():
    layer, x = nn.PositionalEncoding(4, dropout=1.0), npseq.ones(3, 4)
    assert not layer(x).any() and layer.eval()(x).all()


@pytest.mark.parametrize(
    "arguments",
    [
        (npseq.zeros(3, 2, 1),),
        (npseq.zeros(4),),
        (npseq.zeros(3, 2, 4).long(),),
        (npseq.zeros(3, 2, 4), npseq.arange(3)),
    ],
)
def test_bad_input_is_refused(arguments):
    with pytest.raises(InputError, match="PositionalEncoding"):
        nn.PositionalEncoding(4)(*arguments)

"""Kinds of numerical fault that other libraries' users met, wherever each could arise here."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import npseq
from npseq import models, nn
from npseq.nn import functional as F
from npseq.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

INF = math.inf
LAYERS = pytest.mark.parametrize("kind", models.CELLS.values())


def leaf(values):
    return npseq.tensor(values, dtype=npseq.float32, requires_grad=True)


def ids(*values):
    return npseq.tensor(values)


def value_and_gradient(function, values):
    y = function(x := leaf(values))
    y.sum().backward()
    assert y.dtype == x.grad.dtype == npseq.float32
    return y.detach().numpy(), x.grad.numpy()


@pytest.mark.parametrize(
    "read",
    [
        lambda x, at: x[at],
        lambda x, at: x[at.tolist(), 0],
        lambda x, at: x.gather(0, at[:, None]),
        lambda x, at: x.index_select(0, at),
        lambda x, at: F.embedding(at, x),
        lambda x, at: x.repeat_interleave(ids(1, 0, 3) * (len(at) // 4), 0),
    ],
)
@pytest.mark.parametrize("copies", [1, 100])
def test_a_repeated_index_gets_every_gradient(read, copies):
    _, dx = value_and_gradient(lambda x: read(x, ids(2, 0, 2, 2).repeat(copies)), [[1], [2], [3]])
    assert dx.ravel().tolist() == [copies, 0, 3 * copies]


@pytest.mark.parametrize(
    "write",
    [
        lambda out, at, x: out.__setitem__(at, x),
        lambda out, at, x: out.view(2, 2).T.__setitem__((at - 1, at), x),
        lambda out, at, x: out.scatter_(0, at, x),
    ],
)
def test_of_writes_to_one_place_only_the_survivor_gets_a_gradient(write):
    out, x = npseq.zeros(4), leaf([1, 10, 100])
    write(out, ids(1, 1, 1), x)
    out.sum().backward()
    assert x.grad.tolist() == (x == out.sum()).float().tolist()


@pytest.mark.parametrize(
    "choose",
    [
        npseq.max,
        lambda x: x.max(0)[0],
        lambda x: -(-x).min(),
        lambda x: -(-x).min(0)[0],
        lambda x: x.topk(1)[0],
        lambda x: x.sort()[0][-1],
        lambda x: x.norm(INF),
        lambda x: npseq.maximum(x[0], x[2]),
        lambda x: npseq.minimum(x[0], x[2]),
        lambda x: x[0].clamp(min=x[2]),
        lambda x: x[1].clamp(x[0], x[2]),
        lambda x: F.max_pool1d(x[None], 4),
        lambda x: F.max_pool2d(x.view(1, 2, 2), 2),
    ],
)
def test_ties_share_one_gradient(choose):
    y, dx = value_and_gradient(choose, [4, 1, 4, 4])
    assert y == 4 and dx[1] == 0 and dx.min() >= 0 and dx.sum() == pytest.approx(1)


@pytest.mark.parametrize("number", [np.float64(2), np.sqrt(4), np.int64(2), np.float32(2), 2])
def test_a_numpy_number_on_either_side_keeps_float32_and_the_graph(number):
    def program(x):
        y = (number * x + number - x / number) + (number - x) + number / x + number**x + x**number
        return y.clamp(max=number * 50).masked_fill(x > number, number)

    assert_allclose(value_and_gradient(program, [1])[1], [0.5 + 2 * math.log(2)], rtol=1e-6)


@pytest.mark.parametrize("size", [1e3, 1e30])
@pytest.mark.parametrize(
    "function, y, dx",
    [
        (npseq.sigmoid, [0, 1], [0, 0]),
        (npseq.tanh, [-1, 1], [0, 0]),
        (npseq.erf, [-1, 1], [0, 0]),
        (lambda x: x.softmax(0), [0, 1], [0, 0]),
        (lambda x: x.log_softmax(0)[1], 0, [0, 0]),
        (lambda x: x.logsumexp(0) - x[1].detach(), 0, [0, 1]),
        (lambda x: F.gelu(x) - x.detach().relu(), [0, 0], [0, 1]),
        (lambda x: F.gelu(x, "tanh") - x.detach().relu(), [0, 0], [0, 1]),
        (lambda x: F.binary_cross_entropy_with_logits(x, npseq.tensor([0.0, 1])), 0, [0, 0]),
        (lambda x: F.binary_cross_entropy(x.sigmoid(), npseq.tensor([0.0, 1])), 0, [0, 0]),
    ],
)
def test_saturation_is_clean(function, y, dx, size):
    got = value_and_gradient(function, [-size, size])
    assert_allclose(got[0], y, atol=1e-7)
    assert_allclose(got[1], dx, atol=1e-7)


@LAYERS
def test_saturated_gates_are_clean(kind):
    layer = kind(1, 3)
    for parameter in layer.parameters():
        nn.init.constant_(parameter, 0.5)
    y, dx = value_and_gradient(lambda x: layer(x)[0], [[1e6], [-1e6], [1e6]])
    assert np.abs(y).max() <= 1 and not dx.any()


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.softmax(0)[0],
        lambda x: x.log_softmax(0)[0],
        lambda x: x.logsumexp(0) * 0 + F.cross_entropy(x, ids(1)[0], label_smoothing=0.1),
        lambda x: F.cross_entropy(x, npseq.tensor([0.5, 0.25, 0.25])),
        lambda x: F.layer_norm(x, (3,))[0],
        npseq.var,
        npseq.std,
    ],
)
def test_a_large_common_offset_changes_nothing(function):
    expected = value_and_gradient(function, [0, 1, 3])
    for got, want in zip(value_and_gradient(function, [8e6, 8e6 + 1, 8e6 + 3]), expected):
        assert_allclose(got, want, atol=1e-5)


@pytest.mark.parametrize("function", [npseq.std, npseq.var, lambda x: (x - x[0]).norm()])
def test_equal_values_have_no_spread_and_no_gradient(function):
    y, dx = value_and_gradient(function, [0.1] * 7)
    assert y == 0 and not dx.any()


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.softmax(0)[0],
        lambda x: x.log_softmax(0)[0],
        lambda x: x.logsumexp(0),
        lambda x: F.cross_entropy(x, ids(0)[0]),
        lambda x: F.cross_entropy(x, npseq.eye(len(x))[0]),
        lambda x: F.nll_loss(x.log_softmax(0), ids(0)[0]),
    ],
)
def test_a_banned_logit_is_as_good_as_absent(function):
    y, dx = value_and_gradient(function, [1, 2, -INF])
    expected, slope = value_and_gradient(function, [1, 2])
    assert_allclose([y, *dx], [expected, *slope, 0], rtol=1e-6)


@pytest.mark.parametrize("loss", [F.cross_entropy, F.nll_loss])
@pytest.mark.parametrize("weight", [None, npseq.tensor([1.0, 3.0])])
def test_ignored_targets_count_for_nothing(loss, weight):
    rows = [[1, 2], [math.nan, INF], [3, 1]]
    y, dx = value_and_gradient(lambda x: loss(x, ids(1, -100, 0), weight), rows)
    kept, slope = value_and_gradient(lambda x: loss(x, ids(1, 0), weight), rows[::2])
    assert y == kept and (dx[::2] == slope).all() and not dx[1].any()
    y, dx = value_and_gradient(lambda x: loss(x, ids(-100, -100, -100), weight), rows)
    assert y == 0 and not dx.any()


@pytest.mark.parametrize("additive", [False, True])
@pytest.mark.parametrize(
    "attend",
    [
        lambda x, hidden: F.attention(x, x, x, ~hidden if hidden.dtype == npseq.bool else hidden)[
            0
        ],
        lambda x, hidden: nn.MultiheadAttention(4, 2)(x, x, x, attn_mask=hidden)[0],
        lambda x, hidden: nn.MultiheadAttention(4, 2)(x, x, x, hidden[0])[0],
        lambda x, hidden: nn.TransformerEncoderLayer(4, 2, 4)(x, hidden),
        lambda x, hidden: nn.TransformerDecoderLayer(4, 2, 4)(x, x, hidden, hidden),
    ],
)
def test_a_wholly_masked_row_makes_no_nan(attend, additive):
    hidden = npseq.tensor([[True, True], [True, False]])
    hidden = npseq.zeros(2, 2).masked_fill(hidden, -INF) if additive else hidden
    y, dx = value_and_gradient(lambda x: attend(x, hidden), [[1, 2, 3, 5], [0, 1, 0, 2]])
    assert np.isfinite(y).all() and np.isfinite(dx).all()


@LAYERS
def test_padding_never_reaches_a_packed_sequence(kind):
    npseq.manual_seed(0)
    layer, lengths = kind(2, 3, num_layers=2, bidirectional=True), [2, 4, 1]
    x = npseq.randn(4, 3, 2)
    x[npseq.arange(4)[:, None] >= ids(*lengths)] = math.nan
    packed, state = layer(pack_padded_sequence(x.requires_grad_(), lengths, enforce_sorted=False))
    y, h = pad_packed_sequence(packed)[0], state[0] if isinstance(state, tuple) else state
    y.sum().backward()
    for i, n in enumerate(lengths):
        alone, dx = value_and_gradient(lambda x: layer(x)[0], x[:n, i].tolist())
        assert_allclose(y[:n, i].tolist(), alone, atol=1e-6)
        assert_allclose(h[-2:, i].tolist(), [alone[-1, :3], alone[0, 3:]], atol=1e-6)
        assert_allclose(x.grad[:n, i].tolist(), dx, atol=1e-6)
        assert not x.grad[n:, i].any()


@pytest.mark.parametrize("bad", [-1, 3])
@pytest.mark.parametrize(
    "use",
    [
        lambda at: nn.Embedding(3, 2)(at),
        lambda at: F.cross_entropy(npseq.zeros(2, 3), at),
        lambda at: F.nll_loss(npseq.zeros(1, 3, 2), at[None]),
        lambda at: F.one_hot(at, 3),
        lambda at: npseq.zeros(3).gather(0, at),
        lambda at: npseq.zeros(3).scatter_(0, at, 1),
        lambda at: npseq.zeros(3).index_select(0, at),
        lambda at: models.TextRNN(3, 2)(at[None]),
        lambda at: models.TextCNN(3, 2)(at[None]),
        lambda at: models.RecurrentLanguageModel(3, 2, 2).loss(at[None]),
    ],
)
def test_an_id_out_of_range_is_refused(use, bad):
    use(ids(1, 2))
    with pytest.raises((IndexError, ValueError), match=str(bad)):
        use(ids(1, bad))


@pytest.mark.parametrize(
    "loss", [F.mse_loss, F.binary_cross_entropy, F.binary_cross_entropy_with_logits]
)
def test_a_column_is_not_broadcast_against_a_vector(loss):
    with pytest.raises(ValueError, match=r"\(3, 1\).*\(3,\)"):
        loss(npseq.rand(3, 1), npseq.rand(3))


@pytest.mark.parametrize("lengths", [[3, 1], [2, 0], [2, -1], [1.5, 1], [2]])
def test_impossible_lengths_are_refused(lengths):
    with pytest.raises(ValueError, match="length"):
        pack_padded_sequence(npseq.zeros(2, 2, 1), lengths)

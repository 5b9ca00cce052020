"""float16 is rounded once, huge and tiny values keep their statistics, and ∞ and NaN stay put."""

import math

import numpy as np
import pytest
from support.blocks import forced_blocks

import npseq
from npseq import nn
from npseq.nn import functional as F

IDS = npseq.arange(3000) % 3


@pytest.fixture(params=["whole", "in blocks"], autouse=True)
def _both_ways(request):
    if request.param == "whole":
        yield
    else:
        with forced_blocks():
            yield


def observed(function, arrays, dtype):
    """The result and the gradients, for an upstream gradient that every dtype holds exactly."""
    npseq.manual_seed(0)
    xs = [npseq.tensor(x.astype(dtype), requires_grad=True) for x in arrays]
    y = function(*xs)
    dy = np.random.default_rng(1).integers(1, 9, tuple(y.shape)) / 8
    y.backward(npseq.tensor(np.asarray(dy, dtype)))
    return [y.detach().numpy(), *[x.grad.numpy() for x in xs]]


HALF_CASES = {
    "sum": (lambda x: x.sum(0), (3000, 2)),
    "mean of a sum that would overflow": (lambda x: x.abs().mean(), (100_000,)),
    "cumsum": (lambda x: x.cumsum(0), (3000,)),
    "std": (lambda x: x.std(0), (3000, 2)),
    "norm": (lambda x: x.norm(dim=0), (3000, 2)),
    "softmax": (lambda x: x.softmax(-1), (4, 3000)),
    "logsumexp": (lambda x: x.logsumexp(0), (3000, 2)),
    "gelu": (F.gelu, (50,)),
    "layer_norm": (lambda x, w, b: F.layer_norm(x, (4,), w, b), (3000, 4), (4,), (4,)),
    "linear": (F.linear, (3000, 4), (2, 4), (2,)),
    "convolution": (F.conv1d, (4, 2, 800), (2, 2, 3), (2,)),
    "broadcast": (lambda x, w: x * w, (3000, 2), (2,)),
    "expand": (lambda w: w.expand(3000, 2), (2,)),
    "where": (lambda w: npseq.where(IDS[:, None] > 0, w, 0), (2,)),
    "many uses": (lambda w: npseq.stack([w] * 3000), (2,)),
    "many uses of a result": (lambda w: npseq.stack([-w] * 3000), (2,)),
    "repeated index": (lambda w: w[IDS], (3, 2)),
    "embedding": (lambda w: F.embedding(IDS, w), (3, 2)),
    "cross_entropy": (lambda x: F.cross_entropy(x, IDS), (3000, 3)),
    "smoothing": (lambda x: F.cross_entropy(x, IDS, label_smoothing=0.1), (3000, 3)),
    "attention with dropout": (
        lambda *qkv: F.scaled_dot_product_attention(*qkv, dropout_p=0.3),
        *[(4, 40, 8)] * 3,
    ),
}


@pytest.mark.parametrize("name", HALF_CASES)
def test_float16_is_rounded_once(name):
    function, *shapes = HALF_CASES[name]
    arrays = [np.random.default_rng(0).normal(size=shape).astype(np.float16) for shape in shapes]
    exact = observed(function, arrays, np.float32)
    for got, expected in zip(observed(function, arrays, np.float16), exact, strict=True):
        np.testing.assert_array_equal(got, expected.astype(np.float16), strict=True)


@pytest.mark.parametrize("loss", [F.mse_loss, F.binary_cross_entropy_with_logits])
def test_a_float16_loss_that_fits_is_not_lost_on_the_way(loss):
    x = np.zeros(1000)
    x[0] = 300  # its square is beyond float16
    got, expected = (
        observed(lambda x: loss(x, npseq.zeros_like(x)), [x], dtype)
        for dtype in (np.float16, np.float32)
    )
    for a, b in zip(got, expected):
        np.testing.assert_allclose(a, b, rtol=1e-3)


@pytest.mark.parametrize("size, limit", [(300, 1), (30_000, 0.01)])
def test_float16_gradients_are_clipped_in_float32(size, limit):
    p = nn.Parameter(npseq.zeros(400, dtype=npseq.float16))
    p.grad = npseq.full_like(p, size)
    nn.utils.clip_grad_norm_(p, limit)
    assert p.grad.tolist() == [np.float16(limit / 20)] * 400


# Each function, and the power of the scale in its result.
STATISTICS = {
    "std": (lambda x: x.std(1), 1),
    "norm": (lambda x: x.norm(dim=1), 1),
    "3-norm": (lambda x: x.norm(3, dim=1), 1),
    "200-norm": (lambda x: x.norm(200, dim=1), 1),
    "layer_norm": (lambda x: F.layer_norm(x, (6,), eps=0), 0),
}


@pytest.mark.parametrize("name", STATISTICS)
@pytest.mark.parametrize("dtype, scale", [(np.float32, 1e30), (np.float64, 1e250)])
def test_exploded_and_vanished_rows_keep_their_statistics(name, dtype, scale):
    function, degree = STATISTICS[name]
    x = np.random.default_rng(0).normal(size=(4, 6))
    scales = np.array([[scale], [1], [1 / scale], [1]])
    (y, dx), (plain_y, plain_dx) = (observed(function, [v], dtype) for v in (x * scales, x))
    assert np.isfinite(y).all() and np.isfinite(dx).all()
    close = {"rtol": 1e-4, "atol": 1e-5}
    np.testing.assert_allclose(y.reshape(4, -1) / scales**degree, plain_y.reshape(4, -1), **close)
    np.testing.assert_allclose(dx / scales ** (degree - 1), plain_dx, **close)


def test_a_variance_that_fits_is_found_though_the_sum_of_squares_does_not():
    x = npseq.tensor([1e19, -1e19] * 50)
    assert x.var(correction=0).item() == pytest.approx(1e38, rel=1e-6)


def test_layer_norm_with_its_usual_eps_scales_exploded_values_down():
    y = F.layer_norm(npseq.tensor([[1e30, -1e30], [1, -1]]), (2,))
    np.testing.assert_allclose(y.numpy(), [[1, -1]] * 2, rtol=1e-5)


ROW_BY_ROW = {
    "sum": lambda x: x.sum(1),
    "std": lambda x: x.std(1),
    "norm": lambda x: x.norm(dim=1),
    "max": lambda x: x.max(1).values,
    "cumsum": lambda x: x.cumsum(1),
    "softmax": lambda x: x.softmax(1),
    "logsumexp": lambda x: x.logsumexp(1),
    "layer_norm": lambda x: F.layer_norm(x, (8,)),
    "product": lambda x: x @ npseq.ones(8, 3),
    "attention": lambda x: F.scaled_dot_product_attention(*[x.view(-1, 2, 4)] * 3),
    "convolution": lambda x: F.conv1d(x[:, None], npseq.ones(2, 1, 3), padding=1),
    "pooling": lambda x: F.max_pool1d(x[:, None], 3, 1),
    "cross_entropy": lambda x: F.cross_entropy(x, IDS[: len(x)], reduction="none"),
    "scan": lambda x: nn.GRU(2, 3, batch_first=True, bidirectional=True)(x.view(-1, 4, 2))[0],
}


@pytest.mark.parametrize("name", ROW_BY_ROW)
@pytest.mark.parametrize("rows, bad", [(5, math.inf), (600, -math.inf), (600, math.nan)])
def test_a_bad_value_stays_in_its_row(name, rows, bad):
    x = np.random.default_rng(0).normal(size=(rows, 8))
    clean = observed(ROW_BY_ROW[name], [x], np.float32)
    x[0, 1] = bad
    for got, expected in zip(observed(ROW_BY_ROW[name], [x], np.float32), clean):
        np.testing.assert_allclose(got[1:], expected[1:], rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("count", [2, 3000])
@pytest.mark.parametrize(
    "choose",
    [
        F.relu,
        lambda x: x.clamp(min=0),
        lambda x: npseq.maximum(x, npseq.zeros(())),
        lambda x: x.masked_fill(x < 0, 0),
        lambda x: x.max(1).values,
        lambda x: F.max_pool1d(x[:, None], 2),
    ],
)
def test_an_infinite_gradient_reaches_only_what_was_chosen(choose, count):
    x = npseq.tensor([[-1.0, 1]] * count, requires_grad=True)
    y = choose(x)
    y.backward(npseq.full_like(y, math.inf))
    assert x.grad.tolist() == [[0, math.inf]] * count


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("weight", [None, npseq.tensor([1.0, 2, 3])])
@pytest.mark.parametrize(
    "loss",
    [
        F.nll_loss,
        F.cross_entropy,
        lambda *xs, **kw: F.cross_entropy(*xs, **kw, label_smoothing=0.2),
    ],
)
def test_an_ignored_row_may_hold_anything(loss, weight, reduction):
    x, target = (
        np.random.default_rng(0).normal(size=(6, 3)),
        npseq.tensor([-100, -100, 1, 0, -100, 2]),
    )

    def results():
        return observed(lambda x: loss(x, target, weight, reduction=reduction), [x], np.float32)

    clean = results()
    x[0], x[1], x[4] = math.nan, math.inf, -math.inf
    for got, expected in zip(results(), clean):
        assert np.isfinite(got).all() and np.array_equal(got, expected)

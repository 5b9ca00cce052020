"""Numbers that would wrap round, infinities that would spread, and slips that draw a warning."""

import math
import warnings

import pytest
from support.parity import assert_parity, assert_refused, cases

import npseq
from npseq import nn
from npseq.nn import functional as F


@cases("""
u8 + 300
300 - u8
u8 * -1
u8 // 300
u8 % 300
u8 ** 256
u8 & 256
u8 + torch.tensor(300)
u8.add(2, alpha=200)
u8.add(u8, alpha=300)
u8.add_(300)
i32 + 2**31
i * 2**70
u8.clamp(0, 300)
u8.clamp_(min=-1)
torch.maximum(u8, torch.tensor(300))
torch.where(u8 > 7, u8, 300)
u8.masked_fill(u8 > 7, -1)
u8.masked_fill(u8 > 7, torch.tensor(300))
i.masked_fill(mask, -inf)
u8.fill_(300)
u8.fill_(torch.tensor(300))
u8.copy_(300.0)
u8[0] = 300
i[mask] = nan
u8.scatter(0, labels, 300)
u8.scatter(0, labels, 300, reduce='add')
F.pad(u8, (1, 1), value=300)
torch.full((1,), 300, dtype=torch.uint8)
torch.full_like(u8, -1)
u8.new_tensor([300])
torch.arange(300, dtype=torch.uint8)
torch.arange(0, -200, -1, dtype=torch.int8)
torch.linspace(0, 300, 3, dtype=torch.uint8)
""")
def test_a_number_that_would_wrap_round_is_refused(case):
    assert_refused(case, "cannot hold|out of bounds")


@pytest.mark.parametrize("make", [int, npseq.tensor])
def test_a_comparison_with_a_number_beyond_the_dtype_is_right(make):
    x = npseq.tensor([44, 255], dtype=npseq.uint8)
    assert not (x == make(300)).any() and not (x == make(-1)).any()
    assert (x < make(300)).all() and (x > make(-1)).all()


@cases("""
u8 + -1, u8 - 1, u8.add(1, alpha=-1), u8.add(u8, alpha=-1), u8 + 255, u8 * 300.0, u8 / 300
u8.clamp(0, 255), u8.clamp(0, 300.0), torch.arange(256, dtype=torch.uint8), u8.fill_(255)
i % 4, i % -4, 7 % i, u8 % 7, i32 % i, i // 4, torch.div(i, -4, rounding_mode='trunc')
x % 0.7, x % -0.7, 5.0 % pos.detach(), x % pos, x.remainder(y), i % 1.5
torch.tensor([1e8, 123456792.0, -1e8]) % 7, torch.tensor([1.0, -1.0]) % inf, f.detach() % 0
x.detach().scatter(1, ids, -inf, reduce='add'), x.detach().scatter(1, ids, inf, reduce='multiply')
x.detach().scatter(1, ids, nan, reduce='add'), i.scatter(1, ids, 3, reduce='multiply')
torch.full((2, 2), inf).tril(), torch.tensor([inf, 1.5]).round(), torch.tensor([inf, 3.0]) // 2
x.new((4,) + x.shape[1:]).shape, x.new(x.shape[:1] * 2).shape, x.new(2 * x.shape[:1]).shape
[getattr(torch.finfo(kind), name) for kind in (torch.float16, torch.float32, torch.float64)
    for name in ('bits', 'eps', 'max', 'min', 'tiny', 'smallest_normal', 'dtype')]
x.unsqueeze(axis=1), col.squeeze(axis=1), x.softmax(axis=0), x.cumsum(axis=1), x.max(axis=1)
x.std(axis=1, keepdims=True), mask.any(axis=0, keepdims=True), torch.stack([x, y], axis=2)
""")
def test_numbers_at_the_edges_are_pytorchs(case):
    assert_parity(case)


def test_an_infinity_stays_where_it_is_scattered():
    y = npseq.zeros(3).scatter(0, npseq.tensor([1]), value=-math.inf, reduce="add")
    assert y.tolist() == [0, -math.inf, 0]


def test_the_remainder_of_a_large_float_is_exact():
    assert (npseq.tensor([1e8, 123456792.0]) % 7).tolist() == [10**8 % 7, 123456792 % 7]


def test_limits_are_python_numbers():
    limits = npseq.finfo(npseq.float16)
    assert type(limits.max) is float and limits.max * 2 == 131008


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda x: (2 * x).grad, "not a leaf"),
        (lambda x: x.view(1, 2, 3).T, "reverses all 3 axes"),
        (npseq.tensor, "cuts off the gradient"),
        (lambda x: x[:1].std(0), "no degree of freedom"),
        (lambda x: x.var(1, correction=3), "no degree of freedom"),
        (lambda x: F.mse_loss(x, x[0]), "one is repeated"),
        (lambda x: nn.MSELoss()(x, x[0]), "one is repeated"),
        (lambda x: nn.utils.clip_grad_norm_(iter([]), 1), "used up"),
        (lambda x: nn.utils.clip_grad_value_(iter([]), 1), "used up"),
        (lambda x: nn.GRU(2, 2, dropout=0.5), "between layers"),
        (lambda x: nn.LSTM(2, 2, dropout=0.5), "between layers"),
        (lambda x: nn.RNN(2, 2, dropout=0.5), "between layers"),
        (lambda x: npseq.autograd.Function(), "on the class itself"),
    ],
)
def test_a_slip_draws_a_warning_at_the_users_line(slip, message):
    with pytest.warns(UserWarning, match=message) as caught:
        slip(npseq.ones(2, 3, requires_grad=True))
    assert [warning.filename for warning in caught] == [__file__]


@cases("""
torch.tensor(x)
one.detach().std()
layer(nn.GRU(4, 2, dropout=0.9))(cube)
F.mse_loss(x, v)
""")
def test_after_the_warning_the_result_is_pytorchs(case):
    with pytest.warns(UserWarning):
        assert_parity(case)


def test_the_right_forms_draw_none():
    x = npseq.ones(2, 3, requires_grad=True)
    with warnings.catch_warnings(action="error"):
        F.mse_loss(x, x), nn.GRU(2, 2, 2, dropout=0.5), nn.utils.clip_grad_norm_(iter([x]), 1)
        (kept := 2 * x).retain_grad()
        assert kept.grad is None and x.grad is None and x.T.shape == (3, 2)
        assert npseq.tensor(x.detach())[:1].std(0, correction=0).tolist() == [0, 0, 0]

"""`study.compare`: gradients worked out by hand."""

import pytest

import npseq
from npseq import study
from npseq.errors import InputError

STEPS = """
dz = (z.softmax(1) - npseq.eye(4)[labels]) / 5
dW = h.T @ dz
db = dz.sum(0)
dh = dz @ W.T
de = dh * (1 - h**2)
dE = npseq.eye(6)[ids].to(E.dtype).T @ de
"""
NAMES = ["E", "e", "h", "W", "b", "z"]


def judged(old="", new="", dtype=npseq.float32):
    npseq.manual_seed(0)
    E, W, b = (npseq.randn(s, dtype=dtype, requires_grad=True) for s in [(6, 3), (3, 4), (4,)])
    ids, labels = npseq.tensor([1, 4, 1, 0, 4]), npseq.tensor([0, 3, 2, 2, 1])
    h = (e := E[ids]).tanh()
    loss = npseq.nn.functional.cross_entropy(z := h @ W + b, labels)
    assert old in STEPS
    exec(STEPS.replace(old, new), space := {"npseq": npseq, **locals()})
    report = study.compare(loss, **{name: (space[name], space[f"d{name}"]) for name in NAMES})
    assert E.grad is None
    loss.backward()
    return report


@pytest.mark.parametrize("dtype", [npseq.float32, npseq.float64])
def test_right_gradients_pass(dtype):
    report = judged(dtype=dtype)
    assert report and str(report).startswith("compare: every gradient is right")


@pytest.mark.parametrize(
    "old, new, line, consequences",
    [
        (" / 5", "", "z is 5 times too large", 5),
        ("dh = dz", "dh = -dz", "h has the wrong sign", 2),
        ("dh = dz", "dh = 0 * dz", "h is all zero", 2),
        ("dh = dz", "dh = 1.001 * dz", "h is 1.001 times too large", 2),
        ("h**2", "h", "e is wrong\nnpseq cannot tell", 1),
        ("h.T @ dz", "dz.T @ h", "W is transposed (the others are right)", 0),
        ("dz.sum(0)", "dz", "b is missing a sum over a broadcast", 0),
        ("dz.sum(0)", "dz[0]", "b is missing a sum over a broadcast", 0),
        ("dz.sum(0)", "dz.mean(0).detach().numpy()", "b is 5 times too small", 0),
        ("dz.sum(0)", "dz.sum(1)", "b is wrong", 0),
        ("dE = ", "dE = npseq.zeros(6, 3); dE[ids] += de #", "E is overwritten where an index", 0),
    ],
)
def test_the_slip_is_told_from_its_consequences(old, new, line, consequences):
    report = judged(old, new)
    assert not report and str(report).startswith(f"compare: the gradient of {line}")
    assert str(report).count(f"because the gradient of {line[0]} is") == consequences


def test_a_second_slip_is_judged_by_what_it_was_given():
    text = str(judged("dh = dz @ W.T\nde = dh", "dh = 2 * dz @ W.T\nde = -dh"))
    assert text.startswith("compare: the gradients of e and h are wrong")
    assert "e  has the wrong sign (" in text and "h  is 2 times too large" in text


def test_a_gradient_that_cancels_may_be_given_as_zero():
    npseq.manual_seed(0)
    x, b = npseq.randn(50, 7), npseq.zeros((), requires_grad=True)
    assert study.compare(((x + b).softmax(1) * x).sum(), b=(b, 0.0))


def test_a_tiny_gradient_is_still_judged():
    x = npseq.randn(5, requires_grad=True)
    assert "wrong sign" in str(study.compare((1e-9 * x).sum(), x=(x, [-1e-9] * 5)))


def test_a_state_of_a_layer_and_a_name_with_markup():
    x = npseq.randn(3, 2, 2, requires_grad=True)
    y, _ = npseq.nn.GRU(2, 2)(x)
    page = study.compare((y**2).sum(), **{"<i>y": (y, y), "x": (x, x)})._repr_html_()
    assert "&lt;i&gt;y" in page and "<i>" not in page and "2 times too small" in page


def test_bad_input_is_refused():
    x, other = npseq.ones(2, requires_grad=True), npseq.ones(2, requires_grad=True)
    for loss, pair, message in [
        (x * 2, (x, x), "scalar loss"),
        (x.sum(), x, "must be a pair"),
        (x.sum(), (x, None), "array of numbers"),
        (x.sum(), (x.detach(), x), "h has no gradient"),
        (x.sum(), (other, x), "not computed from h"),
    ]:
        with pytest.raises(InputError, match=message):
            study.compare(loss, h=pair)

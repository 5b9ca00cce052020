"""Whatever a learner's backward rule returns, the gradient is right or the error says why not."""

import traceback
from contextlib import nullcontext

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.blocks import forced_blocks

import npseq
from npseq.autograd import Function
from npseq.autograd.record import apply
from npseq.errors import InputError
from npseq.ops.operation import Operation, Outer, Scatter


def as_operation(rule, rows=""):
    def blend(left, right):
        return left + right, lambda dy: rule(dy)

    return lambda *xs: apply(Operation(blend, rows=rows), *xs)


def as_function(rule):
    def tensors(dx):
        if type(dx) in (tuple, list):
            return type(dx)(map(tensors, dx))
        return npseq.from_numpy(dx) if isinstance(dx, np.ndarray) else dx

    class blend(Function):
        @staticmethod
        def forward(ctx, left, right):
            return left + right

        @staticmethod
        def backward(ctx, dy):
            return tensors(rule(dy.numpy()))

    return blend.apply


def gradients(add, shape):
    """The sum's arguments and results are used again, so a shared array would be added into."""
    rng = np.random.default_rng(0)
    a, b, w = (npseq.tensor(rng.normal(size=shape), requires_grad=True) for _ in range(3))
    early, (left, right) = a * b, (2 * a, 3 * b)
    y = add(add(left, right), left) + w
    loss = (y * w + add(a, b) * early + right * left).sum()
    loss.backward(retain_graph=True)
    loss.backward()
    return [x.grad.numpy() for x in (a, b, w)]


def spoiling(dy):
    dx = dy.copy()
    dy *= 0
    return dx, dx


def refilling(dy, kept={}):  # noqa: B006
    buffer = kept.setdefault(dy.shape, np.empty_like(dy))
    buffer[...] = dy
    return buffer, buffer


def scattering(dy):
    twice = np.tile(np.arange(len(dy)), 2)
    return Scatter(..., dy), Scatter(twice.tolist(), dy[twice] / 2)


HARMLESS = [
    lambda dy: (dy, dy),
    lambda dy: (dy.copy(),) * 2,
    lambda dy: [dy, np.repeat(dy, 2, 0)[::2]],
    lambda dy: (np.asfortranarray(dy), dy, None),
    spoiling,
]
ONLY_ON_ARRAYS = [
    lambda dy: (np.broadcast_to(dy, dy.shape),) * 2,
    lambda dy: (lambda: dy, lambda: dy),
    lambda dy: (dy, Outer(np.eye(len(dy)), dy) if dy.ndim == 2 else dy),
    scattering,
]
shapes = st.lists(st.integers(2, 5), min_size=1, max_size=3).map(tuple)
rules = st.one_of(
    st.sampled_from([*HARMLESS, refilling]).map(as_function),
    st.sampled_from([*HARMLESS, refilling, *ONLY_ON_ARRAYS]).map(as_operation),
)


@given(rules, shapes)
def test_a_right_gradient_may_come_in_any_form(add, shape):
    for got, expected in zip(gradients(add, shape), gradients(npseq.add, shape)):
        np.testing.assert_allclose(got, expected, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("rule", HARMLESS + ONLY_ON_ARRAYS)
def test_so_it_may_from_an_operation_that_runs_in_blocks(rule):
    with forced_blocks():
        got = gradients(as_operation(rule, "left right"), (6, 4))
    np.testing.assert_allclose(got, gradients(npseq.add, (6, 4)), rtol=1e-12, atol=1e-12)


MISSHAPEN = [
    np.transpose,
    np.ravel,
    lambda dy: dy[1:],
    lambda dy: dy[..., :1],
    lambda dy: dy[..., None],
    lambda dy: np.array(dy.sum(0)),
    lambda dy: np.array(dy.sum()),
    lambda dy: np.concatenate([dy, dy], -1),
]


@settings(max_examples=200)
@given(st.sampled_from([as_operation, as_function]), st.sampled_from(MISSHAPEN), shapes, st.data())
def test_a_gradient_of_another_shape_is_named(style, change, shape, data):
    place, wrong = data.draw(st.integers(0, 1)), change(np.ones(shape)).shape
    add = style(lambda dy: [change(dy) if i == place else dy for i in (0, 1)])
    x = npseq.ones(shape, requires_grad=True)
    y = add(x, data.draw(st.sampled_from([x, 2 * x]))).sum()
    with nullcontext() if wrong == shape else pytest.raises(InputError) as caught:
        y.backward()
    if caught:
        parts = "blend", ("left", "right")[place], shape, wrong
        assert all(str(part) in str(caught.value) for part in parts) and x.grad is None


@pytest.mark.parametrize(
    "rule, message",
    [
        (lambda dy: None, "returned [01] gradients for 2"),
        (lambda dy: dy, "returned 1 gradients for 2"),
        (lambda dy: (dy, dy, dy), "returned 3 gradients for 2"),
        (lambda dy: (dy, dy.tolist()), "gradient of right .* list"),
        (lambda dy: ("dy", dy), "gradient of left .* str"),
    ],
)
@pytest.mark.parametrize("style", [as_operation, as_function])
def test_what_is_not_a_gradient_for_each_argument_is_named(style, rule, message):
    with pytest.raises((InputError, TypeError), match=f"blend.*{message}"):
        gradients(style(rule), (2, 3))


@pytest.mark.parametrize(
    "gradient, message",
    [
        (lambda dy: np.stack([dy] * 7), r"\(7, 2, 3\), but the argument \(2, 3\)"),
        (lambda dy: dy * 1j, "complex"),
        (npseq.from_numpy, "Tensor"),
        (lambda dy: Scatter([0, 2], dy), r"outside \(2, 3\)"),
        (lambda dy: Scatter(0, dy), r"shape \(2, 3\), .* has \(3,\)"),
        (lambda dy: Outer(dy, dy), r"\(3, 3\), but the argument \(2, 3\)"),
        (lambda dy: Outer(dy, dy.T), r"\(2, 3\) and \(3, 2\)"),
    ],
)
def test_so_are_the_slips_that_only_an_operation_can_make(gradient, message):
    with pytest.raises((InputError, TypeError), match=f"blend: the gradient of right .*{message}"):
        gradients(as_operation(lambda dy: (dy, gradient(dy))), (2, 3))


@pytest.mark.parametrize("style", [as_operation, as_function])
@pytest.mark.parametrize("shape", [(), (3,), (2, 1), (1, 1, 1)])
def test_the_engine_undoes_broadcasting(style, shape):
    x = npseq.ones(shape, requires_grad=True)
    style(lambda dy: (dy, dy))(npseq.ones(4, 2, 3), x).sum().backward()
    assert x.grad.shape == shape and (x.grad == 24 / x.numel()).all()


def test_a_forgotten_return_is_not_taken_for_no_gradient():
    y = apply(Operation(lambda x: (x, lambda dy: None)), npseq.ones((), requires_grad=True))
    with pytest.raises(InputError, match="gradient of x is missing"):
        y.backward()


def test_an_argument_at_its_default_may_have_a_gradient():
    x = npseq.ones((), requires_grad=True)
    apply(Operation(lambda x, w=3: (w * x, lambda dy: (w * dy, x * dy))), x).backward()
    assert x.grad == 3


@pytest.mark.parametrize("reads", ["", "y", "x y", "*"])
@pytest.mark.parametrize("victim", [0, 1, 2])
def test_after_an_overwrite_backward_is_refused_or_right(reads, victim):
    def scaled(x, y):
        result = x * y
        return result, lambda dy: (dy * y, dy * result / y * (x == x))

    leaves = [npseq.tensor([value], requires_grad=True) for value in (2.0, 3.0)]
    tensors = [leaf * 1 for leaf in leaves]
    tensors.append(apply(Operation(scaled, reads), *tensors))
    tensors[victim].detach().fill_(7)
    try:
        tensors[2].backward()
    except RuntimeError as error:
        assert "`scaled` needs" in str(error)
    else:
        assert [leaf.grad.item() for leaf in leaves] == [3, 2]


def writes_its_argument(x):
    x += 1  # the slip


def fails_forward(x):
    return x @ x  # the slip


def fails_backward(x):
    return x, lambda dy: (dy @ x,)  # the slip


def writes_its_argument_in_backward(x):
    return x, lambda dy: (np.multiply(x, dy, x),)  # the slip


@pytest.mark.parametrize(
    "rule", [writes_its_argument, fails_forward, fails_backward, writes_its_argument_in_backward]
)
def test_a_traceback_ends_at_the_learners_line(rule):
    x = npseq.ones(2, 3, requires_grad=True)
    with pytest.raises(ValueError) as caught:
        apply(Operation(rule), x).sum().backward()
    assert traceback.extract_tb(caught.tb)[-1].line.endswith("# the slip") and (x == 1).all()


@pytest.mark.parametrize(
    "rule", [lambda x: x, lambda x: (x, x), lambda x: (None, print), lambda x: (1j * x, print)]
)
def test_a_forward_that_returns_something_else_is_named(rule):
    with pytest.raises(TypeError, match="<lambda>: .*result"):
        apply(Operation(rule), npseq.ones(2))


def test_a_result_that_is_the_argument_is_a_tensor_of_its_own():
    x = npseq.ones(2)
    apply(Operation(lambda x: (x, lambda dy: (dy,))), x).zero_()
    assert x.tolist() == [1, 1]


def test_a_tensor_by_keyword_and_an_unknown_name_in_reads_are_refused():
    with pytest.raises(TypeError, match="by position"):
        apply(Operation(fails_forward), x=npseq.ones(2))
    with pytest.raises(InputError, match="fails_forward: there is no argument 'w'"):
        Operation(fails_forward, reads="w")

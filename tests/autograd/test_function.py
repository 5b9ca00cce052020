"""Operations that users define."""

import gc
import weakref

import pytest

import npseq
from npseq import testing
from npseq.autograd import Function


def define(forward, backward):
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Mine", (Function,), methods).apply


def leaf():
    return npseq.tensor([0.5, -1.5], dtype=npseq.float64, requires_grad=True)


class SumAndProduct(Function):
    @staticmethod
    def forward(a, b, scale):
        return a + b, a * b * scale, (a > b).long(), "not a tensor"

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*inputs[:2])
        ctx.scale = inputs[2]

    @staticmethod
    def backward(ctx, dsum, dproduct, *_):
        a, b = ctx.saved_tensors
        dproduct *= ctx.scale  # what it is given is its own to change
        return dsum + dproduct * b, dsum + dproduct * a, None


@pytest.mark.parametrize("used", [slice(None), 0, 1])
def test_several_results_of_which_some_are_used(used):
    x = leaf()
    for other in (x, leaf()[:1].detach().requires_grad_()):
        testing.check_gradients(lambda a, b: SumAndProduct.apply(a, b, 3)[used], x, other)


def test_overwriting_a_saved_input_or_result_is_refused():
    def forward(ctx, x):
        ctx.save_for_backward(x, y := x.exp())
        return y

    exp = define(forward, lambda ctx, dy: dy * ctx.saved_tensors[1])
    for victim in (0, 1):
        y = exp(x := leaf() * 1)
        (x, y)[victim].add_(1)
        with pytest.raises(RuntimeError, match="`Mine`.*inplace"):
            y.sum().backward()


def test_returning_the_argument_leaves_its_history_alone():
    x = leaf()
    y = define(lambda ctx, x: x, lambda ctx, dy: -dy)(x)
    (y + 3 * x).sum().backward()
    assert x.is_leaf and x.grad.tolist() == [2, 2]


def test_mark_dirty_and_mark_non_differentiable():
    def forward(ctx, x):
        ctx.mark_dirty(x.mul_(2))
        ctx.mark_non_differentiable(constant := x + 1)
        return x, constant

    x = leaf()
    h = x * 1
    view = h[:1]
    y, constant = define(forward, lambda ctx, dy, _: 2 * dy)(h)
    assert y is h and not constant.requires_grad
    (h.sum() + view).backward()
    assert x.grad.tolist() == [4, 2]


def test_a_result_that_is_a_constants_memory_does_not_rewrite_it():
    table = npseq.ones(2).double()
    y = define(lambda ctx, x: table, lambda ctx, dy: dy)(leaf())
    assert y.requires_grad and not table.requires_grad


def test_a_gradient_that_the_function_keeps_is_not_added_into():
    kept, x = npseq.ones(2).double(), leaf()
    f = define(lambda ctx, x: x + 0, lambda ctx, dy: kept)
    (f(x) + f(x)).sum().backward()
    assert x.grad.tolist() == [2, 2] and kept.tolist() == [1, 1]


def test_saving_the_result_makes_no_cycle():
    def forward(ctx, x):
        ctx.y = x.exp()
        ctx.save_for_backward(ctx.y)
        return ctx.y

    gc.disable()
    try:
        result = weakref.ref(define(forward, None)(leaf())._array)
        assert result() is None
    finally:
        gc.enable()


@pytest.mark.parametrize(
    "backward, message",
    [
        (lambda ctx, dy: dy, "returned 1 gradients for 2 arguments"),
        (lambda ctx, dy: (dy, None, dy), "returned 3 gradients"),
        (lambda ctx, dy: (dy.numpy(), None), "gradient of x is a ndarray"),
        (lambda ctx, dy: (dy.sum(), None), r"of x has shape \(\), but the argument \(2,\)"),
    ],
)
def test_a_malformed_backward_is_named(backward, message):
    with pytest.raises(RuntimeError, match=f"Mine.*{message}"):
        define(lambda ctx, x, k: x * k, backward)(leaf(), 2).sum().backward()

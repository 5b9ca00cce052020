"""What a user gets from `npseq.testing`: each clause of the property fails when it should."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import npseq
from npseq import nn, testing
from npseq.autograd import Function, GradcheckError
from npseq.autograd.record import apply
from npseq.autograd.sums import Sums
from npseq.nn.utils.rnn import pack_padded_sequence
from npseq.ops.operation import Operation


def cube(slope):
    class Cube(Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x**3

        @staticmethod
        def backward(ctx, dy):
            return dy * slope(*ctx.saved_tensors)

    return Cube.apply


def vector():
    return npseq.tensor([0.5, -1.0, 1.5], dtype=npseq.float64, requires_grad=True)


@given(testing.tensors())
def test_a_right_function_passes(x):
    assert testing.check_gradients(cube(lambda x: 3 * x**2), x) < 1e-6


def test_a_failure_shrinks_and_names_the_place():
    tried = []

    @given(testing.tensors(testing.shapes(min_dims=1)))
    def wrong(x):
        tried.append(x.shape)
        testing.check_gradients(cube(lambda x: 3.003 * x**2), x)

    with pytest.raises(
        GradcheckError, match=r"input 0 at index \(0,\) is wrong: analytic .*numeric"
    ):
        wrong()
    assert tried[-1] == (1,)


def test_one_wrong_element_among_many_is_found():
    x = npseq.linspace(1, 2, 600).double().view(20, 30).requires_grad_()
    error = npseq.ones(20, 30).double()
    error[7, 11] = 1.001
    with pytest.raises(GradcheckError, match=r"index \(7, 11\)"):
        testing.check_gradients(cube(lambda x: 3 * x**2 * error), x)


@given(testing.tensors((3,)), testing.tensors((3,)))
def test_two_tensors_never_tie(a, b):
    testing.check_gradients(npseq.maximum, a, b)


@given(st.data(), st.booleans())
def test_ragged_sequences(data, batch_first):
    x, lengths = data.draw(testing.sequences(2, batch_first))
    assert x.shape[not batch_first] == len(lengths) and lengths.max() <= x.shape[batch_first]
    testing.check_gradients(pack_padded_sequence, x, lengths, batch_first, False)


class Cubed(nn.Linear):
    def forward(self, x, *, slope):
        return x @ cube(slope)(self.weight).T + self.bias


def test_a_modules_parameters_are_checked_on_a_copy():
    module = Cubed(3, 2)
    testing.check_gradients(module, vector(), slope=lambda w: 3 * w**2)
    for function, inputs, name in (
        (module, [], "weight"),
        (module.forward, [], "weight"),
        (lambda m, x, slope: m(x, slope=slope), [module], "input 0's weight"),
    ):
        with pytest.raises(GradcheckError, match=f"gradient of {name} at index"):
            testing.check_gradients(function, *inputs, vector(), slope=lambda w: 2 * w**2)
    assert module.weight.dtype == npseq.float32 and module.weight.grad is None


def test_a_kink_is_not_blamed_on_backward():
    with pytest.raises(testing.KinkError, match=r"input 0 at index \(1,\)"):
        testing.check_gradients(lambda x: (x + 1 + 3e-7).relu(), vector())


def doubles_its_upstream(x):
    return 2 * x, lambda dy: (np.multiply(dy, 2, dy),)


def spoils_what_it_saved(x):
    slope = 2 * x
    return x * x, lambda dy: (np.multiply(slope, dy, slope).copy(),)


def spoils_its_input(x):
    def backward(dy):
        x[...] = np.nextafter(x, 9)
        return (dy,)

    return x.copy(), backward


def shares_a_gradient(a, b):
    return 2 * (a + b), lambda dy: (2 * dy,) * 2


def widens(x):
    return x * np.float64(2), lambda dy: (2 * dy,)


def cancels_in_float32(x):
    return x + (x.dtype.type(1e6) + x.dtype.type(0.01) - x.dtype.type(1e6)), lambda dy: (dy,)


@pytest.mark.parametrize(
    "rule, message",
    [
        (doubles_its_upstream, "backward changed upstream gradient 0"),
        (spoils_what_it_saved, "in a second backward"),
        (spoils_its_input, "backward changed input 1"),
        (shares_a_gradient, "input 2 shares memory with the gradient of input 1"),
        (widens, "result 0 is float64, but the inputs are float32"),
        (cancels_in_float32, "in float32, but"),
    ],
)
def test_each_clause_can_fail(rule, message, monkeypatch):
    op = Operation(rule, "", "pointwise", saves=True)
    op.is_own = True  # the engine would keep a learner's rule from doing most of this harm
    if rule is shares_a_gradient:  # and only a fault of the engine could let this through
        monkeypatch.setattr(Sums, "of_leaves", lambda sums: list(sums.items()))
    with pytest.raises(GradcheckError, match=message):
        testing.check_gradients(apply, op, *[vector() for _ in range(rule.__code__.co_argcount)])


def test_a_graph_that_is_kept_is_reported():
    kept = []
    with pytest.raises(GradcheckError, match="`exp` outlives its results"):
        testing.check_gradients(lambda x: kept.append(x.exp()) or kept[-1], vector())


def test_another_result_under_no_grad_is_reported():
    with pytest.raises(GradcheckError, match="under no_grad"):
        testing.check_gradients(lambda x: x * (1 + npseq.is_grad_enabled()), vector())


def test_float32_can_be_left_out():
    w = vector().detach()
    with pytest.raises(GradcheckError, match="pass float32=False"):
        testing.check_gradients(lambda x: x * w, vector())
    assert testing.check_gradients(lambda x: x * w, vector(), float32=False) < 1e-6

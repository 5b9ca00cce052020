"""A learner's cell gives the right gradients and traces, or an error that says what is wrong."""

import traceback

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import own_cells
from support.own_cells import layer_of, step_of

import npseq
from npseq import nn, study, testing
from npseq.errors import InputError
from npseq.nn.utils.rnn import pack_padded_sequence
from npseq.ops.kernels import sigmoid, sigmoid_
from npseq.ops.recurrent.cell import Cell
from npseq.ops.recurrent.lstm import LSTM
from npseq.ops.recurrent.original_gru import SimpleGRU


def observed(make, shape=(4, 2, 3), trace=()):
    """A seeded layer's output, gradients and traces."""
    npseq.manual_seed(0)
    layer, x = make().double(), npseq.randn(*shape).double().requires_grad_()
    with study.trace(layer) as traced:
        y = layer(x)[0]
    (y * npseq.randn_like(y)).sum().backward()
    tensors = [y.detach(), x.grad, *[p.grad for p in layer.parameters()]]
    return [t.numpy() for t in tensors] + [traced[name] for name in trace]


def assert_same(got, expected):
    for a, b in zip(got, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-12, atol=1e-12, strict=True)


@pytest.mark.parametrize("name", ["GRU", "FullGRU", "PeepholeLSTM", "MinGRU", "HalfRecurrent"])
@pytest.mark.parametrize("bias", [True, False])
def test_a_cell_passes_the_gradient_check_as_it_is(name, bias):
    npseq.manual_seed(0)
    cell, x = getattr(own_cells, name), npseq.randn(4, 2, 3, requires_grad=True)
    layer = layer_of(cell, 3, 2, num_layers=2, bias=bias, bidirectional=True)
    testing.check_gradients(layer, pack_padded_sequence(x, [4, 2]))
    testing.check_gradients(step_of(cell, 3, 2, bias=bias), npseq.randn(2, 3, requires_grad=True))


@pytest.mark.parametrize("name", ["GRU", "FullGRU", "PeepholeLSTM"])
def test_a_cell_that_works_in_place_equals_the_one_that_does_not(name):
    ours = getattr(nn, name)
    with study.trace(ours(3, 5)) as trace:
        names = trace.names
    expected = observed(lambda: ours(3, 5, bidirectional=True), trace=names)
    theirs = getattr(own_cells, name)
    if name == "GRU":  # its z is 1 − Γu, which is known only of npseq's own
        names = [n for n in names if n != "Gamma_u"]
        expected = observed(lambda: ours(3, 5, bidirectional=True), trace=names)
    got = observed(lambda: layer_of(theirs, 3, 5, bidirectional=True), trace=names)
    assert_same(got, expected)


def in_place(cell, z, h):
    z += h
    return sigmoid_(z[0]), np.tanh(z[1], z[1])


def copied_back(cell, z, h):
    z[0], z[1] = gates = apart(cell, z, h)
    return gates


def declared(cell, z, h):
    cell.traced = apart(cell, z, h)
    return cell.traced


def declared_as_one_array(cell, z, h):
    cell.traced = np.array(apart(cell, z, h))
    return cell.traced


def apart(cell, z, h):
    return sigmoid(z[0] + h[0]), np.tanh(z[1] + h[1])


def summed_in_place(cell, z, h):
    z += h
    return apart(cell, z, 0 * h)


def scaled_in_place(cell, z, h):
    z[...] = 2 * (z + h)
    return apart(cell, z / 2, 0 * h)


def used_as_scratch(cell, z, h):
    u, g = apart(cell, z, h)
    z[0], z[1] = 1 - u, u * g
    return u, g


def declared_in_part(cell, z, h):
    cell.traced = apart(cell, z, h)[:1]
    return apart(cell, z, h)


def simple_gru(gates_from):
    class Simple(Cell):
        gates = ("u", "c")

        def step(self, z, state):
            (a_prev,) = state
            u, g = gates_from(self, z, self.W.times(a_prev))

            def backward(da):
                dz = np.empty_like(z)
                dz[0], dz[1] = da * (g - a_prev) * u * (1 - u), da * u * (1 - g**2)
                return (da * (1 - u) + self.W.transposed_times(dz),), (dz,)

            return (u * g + (1 - u) * a_prev,), backward

    return Simple


@pytest.mark.parametrize("style", [in_place, copied_back, declared, declared_as_one_array])
@pytest.mark.parametrize("hidden", [1, 5])
def test_gates_that_a_cell_shows_are_traced(style, hidden):
    names = ["Gamma_u", "c_tilde", "a", "da"]
    got = observed(lambda: layer_of(simple_gru(style), 3, hidden), trace=names)
    assert_same(got, observed(lambda: nn.SimpleGRU(3, hidden), trace=names))


@pytest.mark.parametrize(
    "style", [apart, summed_in_place, scaled_in_place, used_as_scratch, declared_in_part]
)
@pytest.mark.parametrize("gate", ["Gamma_u", "c_tilde"])
@pytest.mark.parametrize("hidden, batch", [(1, 1), (5, 2)])
def test_gates_that_a_cell_hides_are_refused(style, gate, hidden, batch):
    with pytest.raises(InputError, match="traced"):
        observed(lambda: layer_of(simple_gru(style), 3, hidden), (4, batch, 3), [gate])


def test_the_states_of_such_a_cell_are_still_traced():
    got = observed(lambda: layer_of(simple_gru(apart), 3, 5), trace=["a", "da"])
    assert_same(got, observed(lambda: nn.SimpleGRU(3, 5), trace=["a", "da"]))


def refilled(x, kept={}):  # noqa: B006
    buffer = kept.setdefault(x.shape, np.empty_like(x))
    buffer[...] = x
    return buffer


# What may be done to an array that a cell returns, and whether the cell is then still right.
SLIPS = {
    "column-major": (np.asfortranarray, True),
    "read-only": (lambda x: np.broadcast_to(x, x.shape), True),
    "one buffer": (refilled, True),
    "transposed": (lambda x: x.T, False),
    "flat": (np.ravel, False),
    "an axis short": (lambda x: x[0], False),
    "an axis more": (lambda x: x[None], False),
    "summed": (lambda x: x.sum(-1, keepdims=True), False),
    "none": (lambda x: None, False),
}
PLACES = [
    "c",
    "dc_prev",
    "dz",
    "the gradient of weight_hh",
    "the gradient of bias_hh",
    "input_bias",
]


@settings(max_examples=150)
@given(st.sampled_from(list(SLIPS)), st.sampled_from(PLACES), st.booleans(), st.booleans())
def test_whatever_a_cell_returns_is_right_or_named(slip, place, is_layer, bidirectional):
    (change, is_right), shapes = SLIPS[slip], []

    def at(here, x):
        if here != place:
            return x
        shapes.append((x.shape, np.shape(change(x))))
        return change(x)

    class Mine(LSTM):
        def step(self, z, state):
            (a, c), rule = super().step(z, state)

            def backward(da, dc):
                (da_prev, dc_prev), (dz,) = rule(da, dc)
                da *= 0  # the cell's own to spoil
                return (da_prev, at("dc_prev", dc_prev)), (at("dz", dz),)

            return (a, at("c", c)), backward

        def parameter_gradients(self, a_prev, dz):
            return (at("the gradient of weight_hh", dz.T @ a_prev),)

        def hidden_bias_gradient(self, db):
            return at("the gradient of bias_hh", db)

        @staticmethod
        def input_bias(b_ih, b_hh):
            return at("input_bias", b_ih + b_hh)

    def run(cell):
        if is_layer:
            return observed(lambda: layer_of(cell, 3, 5, bidirectional=bidirectional))
        return observed(lambda: step_of(cell, 3, 5), (2, 3))

    try:
        got = run(Mine)
    except InputError as error:
        assert not is_right
        assert all(str(part) in str(error) for part in ("Mine", place, *shapes[0]))
    else:
        assert all(before == after for before, after in shapes)
        assert_same(got, run(LSTM))


@pytest.mark.parametrize(
    "answer, message",
    [
        (lambda state, rule: None, "step must return"),
        (lambda state, rule: state, "step must return"),
        (lambda state, rule: (state[0], rule), r"expected a tuple \(a,\)"),
        (lambda state, rule: (state * 2, rule), "got 2 of them"),
        (lambda state, rule: (state, lambda da: None), "backward must return"),
        (lambda state, rule: (state, lambda da: (rule(da)[0], rule(da)[1][0])), "backward must"),
        (lambda state, rule: (state, lambda da: (da, rule(da)[1])), r"tuple \(da_prev,\)"),
        (lambda state, rule: (state, lambda da: ((da,), (*rule(da)[1], da))), "term 0 has shape"),
    ],
)
def test_a_cell_that_returns_the_wrong_form_is_told_the_right_one(answer, message):
    class Mine(SimpleGRU):
        def step(self, z, state):
            return answer(*super().step(z, state))

    with pytest.raises(InputError, match=f"Mine: .*{message}"):
        observed(lambda: layer_of(Mine, 3, 5))


class WritesItsState(SimpleGRU):
    def step(self, z, state):
        state[0][...] = 0  # the slip


class WritesItsWeights(SimpleGRU):
    def __init__(self, W_hh, b_hh):
        W_hh *= 2  # the slip


class WritesItsBias(SimpleGRU):
    @staticmethod
    def input_bias(b_ih, b_hh):
        b_ih += b_hh  # the slip


class MixesUpShapes(SimpleGRU):
    def step(self, z, state):
        return super().step(z, state)[0], lambda da: da @ da  # the slip


@pytest.mark.parametrize("cell", [WritesItsState, WritesItsWeights, WritesItsBias, MixesUpShapes])
def test_a_traceback_ends_at_the_learners_line(cell):
    with pytest.raises(ValueError) as caught:
        observed(lambda: layer_of(cell, 3, 5))
    assert traceback.extract_tb(caught.tb)[-1].line.endswith("# the slip")


def test_a_cell_without_a_step_is_told_so():
    with pytest.raises(NotImplementedError, match="Mine must define step"):
        observed(lambda: layer_of(type("Mine", (Cell,), {"gates": ("u",)}), 3, 5))

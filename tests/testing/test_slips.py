"""Each kind of slip, planted in each gradient: the first line names the term and the kind."""

import inspect
import re
import sys

import numpy as np
import pytest

import npseq
from npseq import models, nn, testing
from npseq.autograd import Function, GradcheckError, gradcheck
from npseq.autograd.record import apply
from npseq.autograd.slips.rule import dense
from npseq.nn.cells import RNNCellBase
from npseq.nn.recurrent import RNNBase
from npseq.nn.utils.rnn import pack_padded_sequence
from npseq.ops import activations, arithmetic, attention, indexing, normalization, products, softmax
from npseq.ops.kernels import sum_to
from npseq.ops.operation import Operation
from npseq.ops.recurrent import gru, lstm, original_gru, peephole, rnn
from npseq.ops.recurrent.cell import Cell

# What a slip does to a gradient, and what the report must call it. No kind fits the last two.
SLIPS = {
    "sign": (lambda dx: -dx, "has the wrong sign"),
    "large": (lambda dx: 2 * dx, "is 2 times too large"),
    "small": (lambda dx: dx / 3, "is 3 times too small"),
    "zero": (lambda dx: 0 * dx, "is all zero"),
    "transposed": (lambda dx: dx.swapaxes(-min(dx.ndim, 3), -1), "is transposed"),
    "shifted": (lambda dx: dx + 0.1, "is wrong"),
    "bent": (lambda dx: dx * np.abs(dx), "is wrong"),
}
UNSUMMED = "is missing a sum over a broadcast"
OVERWRITTEN = "is overwritten where an index repeats, and should be added up"


@pytest.fixture(autouse=True)
def seeded():
    npseq.manual_seed(0)


def leaf(*shape):
    return npseq.randn(shape, dtype=npseq.float64, requires_grad=True)


def report(function, *inputs, check=testing.check_gradients):
    with pytest.raises(GradcheckError) as failure:
        check(function, *inputs)
    return str(failure.value)


def headline(*args, **options):
    return report(*args, **options).splitlines()[0].removesuffix(" (the others are right)")


def by_gradcheck(function, *inputs):
    gradcheck(function, inputs)


# Each operation's arguments (a tuple is a shape), and those whose gradient is a sum over axis 0.
IDS = np.array([2, 0, 2, 1, 0])
OPERATIONS = {
    arithmetic.add: ([(3, 4), (4,)], [1]),
    arithmetic.mul: ([(4,), (3, 4)], [0]),
    arithmetic.div: ([(3, 3), (1, 3)], [1]),
    activations.tanh: ([(3, 3)], []),
    softmax.softmax: ([(3, 4), -1], []),
    products.matmul: ([(3, 3), (3, 4)], [1]),
    products.linear: ([(5, 3), (3, 3), (3,)], [1, 2]),
    normalization.layer_norm: ([(3, 4), (4,), (4,), 1e-5], [1, 2]),
    attention.attention: ([(3, 4), (4, 4), (4, 2), (3, 4), None, 0.5, False], [1, 2]),
    indexing.embedding: ([(4, 3), IDS, None], []),
    indexing.take: ([(3, 3), [(IDS,)]], []),
}


def operation_slips():
    for op, (arguments, summed) in OPERATIONS.items():
        for i, shape in enumerate(arguments):
            if type(shape) is tuple:
                kinds = [kind for kind in SLIPS if kind != "transposed" or len(shape) > 1]
                kinds += ["first row", "last row"] * (i in summed)
                kinds += ["overwritten"] * (op in (indexing.embedding, indexing.take))
                yield from (pytest.param(op, i, k, id=f"{op.name}-{i}-{k}") for k in kinds)


def planted(right, i, kind):
    def forward(*arrays):
        y, backward = right(*arrays)

        def wrong(dy):
            shape, dxs = arrays[i].shape, list(backward(dy))
            if kind == "overwritten":
                (dx := np.zeros(shape))[dxs[i].where] += dxs[i].values
            elif kind in SLIPS:
                dx = SLIPS[kind][0](sum_to(dense(dxs[i], shape), shape))
            else:
                row = 0 if kind == "first row" else -1
                (one := np.zeros_like(dy))[row] = dy[row]
                dx = sum_to(dense(backward(one)[i], shape), shape)
            return *dxs[:i], dx, *dxs[i + 1 :]

        return y, wrong

    return forward


def as_function(op, rule):
    class Mine(Function):
        @staticmethod
        def forward(ctx, *args):
            ctx.arrays = [x.detach().numpy() if npseq.is_tensor(x) else x for x in args]
            y, ctx.rule = rule(*ctx.arrays)
            return npseq.from_numpy(y)

        @staticmethod
        def backward(ctx, dy):
            dxs = dict(enumerate(ctx.rule(dy.numpy())))
            return tuple(
                npseq.from_numpy(dense(dxs[i], ctx.arrays[i].shape)) if is_wanted else None
                for i, is_wanted in enumerate(ctx.needs_input_grad)
            )

    Mine.__name__ = op.name
    return Mine.apply


@pytest.mark.parametrize("form", ["npseq's", "operation", "Function"])
@pytest.mark.parametrize("op, i, kind", list(operation_slips()))
def test_a_slip_in_an_operation(op, i, kind, form, monkeypatch):
    rule, name = planted(op.forward, i, kind), op.arguments[i]
    if form == "npseq's":
        monkeypatch.setattr(op, "forward", rule)
        run = lambda *xs: apply(op, *xs)  # noqa: E731
    elif form == "operation":
        mine = Operation(rule, "*")
        mine.name, mine.arguments = op.name, op.arguments
        run = lambda *xs: apply(mine, *xs)  # noqa: E731
    else:
        run, name = as_function(op, rule), f"argument {i}"
    arguments = OPERATIONS[op][0]
    places = [j for j, x in enumerate(arguments) if type(x) is tuple]

    def model(*leaves):
        args = [x[0] if type(x) is list else x for x in arguments]
        for j, x in zip(places, leaves):
            args[j] = x.exp()
        return run(*args).sin()

    check = by_gradcheck if form == "Function" else testing.check_gradients
    finding = SLIPS[kind][1] if kind in SLIPS else OVERWRITTEN if kind[0] == "o" else UNSUMMED
    line = headline(model, *[leaf(*arguments[j]) for j in places], check=check)
    assert line == f"{op.name}: the gradient of {name} {finding}"


CELLS = {
    "TanhRNN": [rnn], "ReluRNN": [rnn], "LSTM": [lstm], "PeepholeLSTM": [lstm, peephole],
    "GRU": [gru], "SimpleGRU": [original_gru], "FullGRU": [original_gru],
}  # fmt: skip
VARIABLES = {"dz_a": "dz", "dz_z": "dz_k"}  # where the code has another name than the gate


def rewritten(name, old="", new="", **names):
    """A learner's copy of one of npseq's cells, with a slip in its source."""
    source = "".join(map(inspect.getsource, CELLS[name]))
    source = source.replace("from npseq.ops.recurrent.lstm import LSTM", "")
    if name == "PeepholeLSTM" and "dc_prev" in old:
        old = old.replace("dc_prev = (", "dc_prev = (?=dc_prev)(")  # of its two lines, the last
    source, count = re.subn(old, new, source)
    assert count
    exec(source, space := {"__name__": "mine", **names})
    return space[name]


def layer_of(cell, base=RNNBase):
    return type("Mine", (base,), {"cell": cell})


def cell_slips():
    for name in CELLS:
        cell = rewritten(name)
        for term in [f"dz_{g}" for g in cell.gates] + [f"d{s}_prev" for s in cell.states]:
            yield from ((name, term, kind) for kind in SLIPS)


def run_packed(layer, x):
    return layer(pack_padded_sequence(x, [3, 2, 1]))


def test_every_cell_is_tried():
    def family(base):
        return [kind for child in base.__subclasses__() for kind in (child, *family(child))]

    assert {c.__name__ for c in family(Cell) if c.__module__.startswith("npseq.ops")} == set(CELLS)


@pytest.mark.parametrize("number, slip", list(enumerate(cell_slips())), ids=str)
def test_a_slip_in_a_step(number, slip):
    """It is in the source, so the terms that are computed from it go wrong too."""
    name, term, kind = slip
    variable = VARIABLES.get(term, term)
    line = rf"(?m)^( +){variable} = (\(\n.*\n +\)|.*)$"
    cell = rewritten(name, line, rf"\1{variable} = slip(\2)", slip=SLIPS[kind][0])
    call = [
        lambda: (layer_of(cell)(2, 3), leaf(3, 2, 2)),
        lambda: (run_packed, layer_of(cell)(2, 3, 2, bidirectional=True), leaf(3, 3, 2)),
        lambda: (lambda m, x: m(x, m(x)), layer_of(cell, RNNCellBase)(2, 5, False), leaf(4, 2)),
    ][number % 3]
    assert headline(*call()) == f"{name}: {term} {SLIPS[kind][1]}"


def parameter_slips():
    for name in CELLS:
        for parameter in ["weight_hh", "bias_hh", *rewritten(name).extra_parameters(1)]:
            kinds = [kind for kind in SLIPS if kind != "transposed" or parameter == "weight_hh"]
            yield from ((name, parameter, kind) for kind in [*kinds, "last row"])


@pytest.mark.parametrize("name, parameter, kind", list(parameter_slips()))
def test_a_slip_in_a_cells_parameters(name, parameter, kind):
    class Mine(rewritten(name)):
        def parameter_gradients(self, *rows):
            right = super().parameter_gradients
            dxs, i = [dense(dx, ()) for dx in right(*rows)], int(parameter == "weight_ch")
            self.last_dz = rows[1][-1]
            if parameter != "bias_hh":
                last = dense(right(*[x[-1:] for x in rows])[i], ())
                dxs[i] = SLIPS[kind][0](dxs[i]) if kind in SLIPS else last
            return tuple(dxs)

        def hidden_bias_gradient(self, db, *terms):
            right = super().hidden_bias_gradient
            if parameter != "bias_hh":
                return right(db, *terms)
            last = right(self.last_dz, *[x[-1:] for x in terms])
            return SLIPS[kind][0](right(db, *terms)) if kind in SLIPS else last

    finding = SLIPS[kind][1] if kind in SLIPS else UNSUMMED
    line = headline(layer_of(Mine)(2, 3, bidirectional=kind == "sign"), leaf(3, 2, 2))
    assert line == f"Mine: the gradient of {parameter} {finding}"


@pytest.mark.parametrize(
    "name, old, new, line",
    [
        ("LSTM", "da * tanh_c * o", "da * c * o", "dz_o is wrong"),
        ("LSTM", "(1 - g**2)", "g * (1 - g)", "dz_c is wrong"),
        ("LSTM", "dc_prev = dc * f", "dc_prev = dc", "dc_prev is wrong"),
        ("LSTM", "[dz_u, dz_f,", "[dz_f, dz_u,", "dz_u and dz_f are swapped"),
        ("LSTM", "dc = dc + da", "dc = da", "dz_u, dz_f, dz_c and dc_prev are wrong"),
        ("TanhRNN", "da * (1 - a**2)", "da[None]", "dz_a is wrong"),
        ("TanhRNN", "transposed_times(dz)", "times(*dz)[0]", "da_prev uses a transposed matrix"),
        ("GRU", "da * k + self", "self", "da_prev is wrong"),
        ("FullGRU", "dz_c.T, m)", "dz_c.T, a_prev)", "the gradient of weight_hh is wrong"),
        ("PeepholeLSTM", "sum_rows(dp)", "dp", f"the gradient of weight_ch {UNSUMMED}"),
    ],
)
def test_slips_that_students_make_in_a_cell_inside_a_model(name, old, new, line):
    layer = layer_of(rewritten(name, re.escape(old), new))
    model = models.Tagger(6, 3, embedding_size=3, hidden_size=5, cell=layer)
    assert headline(model, npseq.randint(1, 6, (2, 3))) == f"{name}: {line}"


def test_a_cells_whole_report():
    cell = rewritten("GRU", r"dz_c = da \*", "dz_c = -da *")
    text = report(layer_of(cell)(2, 3), leaf(3, 2, 2))
    assert re.search(r"dz_r +is wrong as a consequence, because dz_c is", text)
    assert re.search(r"dz_z +is right", text) and "cannot tell" not in text
    got, true = re.search(r"comes out as +(\S+)\n +and should be (\S+)", text).groups()
    assert float(got) == -float(true) != 0


def test_what_several_wrong_terms_share_is_named():
    cell = rewritten("LSTM", r"o \* \(1 - tanh_c\*\*2\)", "o")
    text = report(layer_of(cell)(2, 3), leaf(3, 2, 2))
    assert "cannot tell" in text and "is computed from dc." in text


def test_two_slips_are_not_taken_for_one():
    cell = rewritten("LSTM", r"(dz_o|da_prev) = (da|self)", r"\1 = 2 * \2")
    assert headline(layer_of(cell)(2, 3), leaf(3, 2, 2)).startswith("LSTM: dz_o and da_prev are")


ATTEND = """
def attend(Q, K, V):
    E = np.exp(Q @ K.T / 2)
    A = E / E.sum(1, keepdims=True)

    def backward(dy):
        dA = dy @ V.T
        dS = A * (dA - (dA * A).sum(1, keepdims=True))
        return dS @ K / 2, dS.T @ Q / 2, A.T @ dy

    return A @ V, backward
"""


@pytest.mark.parametrize(
    "old, new, line",
    [
        ("@ Q / 2", "@ Q", "gradient of K is 2 times too large (the others are right)"),
        ("dS.T @ Q", "dS @ Q", "gradient of K uses a transposed matrix: transpose dS there"),
        ("A.T @ dy", "A @ dy", "gradient of V uses a transposed matrix: transpose A there"),
        ("dS = A", "dS = -A", "gradients of Q and K are wrong: each has the wrong sign"),
        ("A).sum(1", "A).sum(0", "gradients of Q and K are wrong (the others are right)\nnpseq"),
    ],
)
def test_slips_that_students_make_in_attention(old, new, line):
    exec(ATTEND.replace(old, new), space := {"np": np, "__name__": "mine"})
    tracer, op = sys.gettrace(), Operation(space["attend"], "*")
    text = report(apply, op, leaf(3, 4), leaf(3, 4), leaf(3, 4))
    assert text.startswith(f"attend: the {line}") and sys.gettrace() is tracer


def cube(slope):
    def cube(x):
        return x**3, lambda dy: (dy * slope(x),)

    return lambda x: apply(Operation(cube, "x"), x)


@pytest.mark.parametrize("values", [-1.0, -0.7, [-1.0, -1.0], [-0.5, -2.0]])
@pytest.mark.parametrize("slope", [lambda x: -2 * x, lambda x: 3 * x * abs(x)])
def test_few_values_do_not_make_a_kind(values, slope):
    x = npseq.tensor(values, dtype=npseq.float64, requires_grad=True)
    text = report(cube(slope), x)
    assert text.startswith("cube: the gradient of x is wrong\nnpseq cannot tell")


def test_one_number_is_not_called_a_multiple_of_another():
    def shift(x, b):
        return x + b, lambda dy: (dy, dy[0])

    line = headline(apply, Operation(shift), leaf(9, 1), leaf(1))
    assert line == f"shift: the gradient of b {UNSUMMED}"


def test_an_overwritten_sum_in_a_bag_of_words():
    def bag(E, ids):
        def backward(dy):
            (dE := np.zeros_like(E))[ids] += dy[:, None]
            return (dE,)

        return E[ids].sum(1), backward

    ids = npseq.tensor([[0, 1, 1], [2, 0, 3]])
    line = headline(apply, Operation(bag), leaf(5, 2), ids)
    assert line == f"bag: the gradient of E {OVERWRITTEN}"


def test_a_sum_that_the_engine_cannot_make_is_missing():
    def by_row(x, w):
        return x * w[:, None], lambda dy: (dy * w[:, None], dy * x)

    for shape in ((3, 4), (3, 3)):
        line = headline(apply, Operation(by_row, "*"), leaf(*shape), leaf(3))
        assert line == f"by_row: the gradient of w {UNSUMMED}"


def test_right_rules_at_kinks_padding_and_writes_are_not_blamed():
    def model(table, x):
        y = cube(lambda x: 6 * x**2)(x).clone()
        y[0] = 1
        words = nn.functional.embedding(npseq.tensor([0, 1, 2]), table, padding_idx=0)
        return nn.functional.dropout(y) + (x - x).relu() + words[1:].sum()

    assert headline(model, leaf(3, 2), leaf(9)) == "cube: the gradient of x is 2 times too large"


def test_a_large_gradient_is_sampled_and_shrunk():
    text = report(cube(lambda x: -3 * x**2), leaf(200, 300))
    assert text.startswith("cube: the gradient of x has the wrong sign")
    assert re.search(r"\n  x = \[\[[-.\d]+\]\]\n", text)


def test_a_cut_graph_blames_no_rule():
    text = report(lambda x: x.exp() * x.detach(), leaf(3))
    assert text.startswith("the gradient of input 0 at index") and "cannot tell" in text


def test_a_backward_that_crashes_keeps_its_own_error():
    with pytest.raises(ValueError, match="could not be broadcast"):
        testing.check_gradients(cube(lambda x: np.ones(7)), leaf(3))

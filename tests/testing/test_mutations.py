"""The checker is itself tested: any one gradient of any rule, made 0.1% too large, must be caught.

The cases are the ones that `npseq gradcheck` runs.
"""

from collections import defaultdict

import numpy as np
import pytest

import npseq
from npseq import nn
from npseq.autograd import GradcheckError
from npseq.autograd.gradcheck import replay
from npseq.ops.operation import OPERATIONS, Outer, Scatter
from npseq.ops.recurrent.cell import Cell
from npseq.testing import registry, report


def descendants(base):
    return [kind for child in base.__subclasses__() for kind in (child, *descendants(child))]


CELLS = [kind for kind in descendants(Cell) if kind.__module__.startswith("npseq.")]
CELL_RULES = ("step", "parameter_gradients", "hidden_bias_gradient")
OURS = [op for op in OPERATIONS.values() if op.forward.__module__.startswith("npseq.")]
RULES = [op.name for op in OURS if op.name == op.forward.__name__]
RULES += [f"{cell.__name__}.{rule}" for cell in CELLS for rule in CELL_RULES]


def intercept(patch, rule, change):
    """Pass each gradient of the rule through `change(which, gradient)`."""

    def each(gradients, *label):
        return tuple(g if g is None else change((*label, i), g) for i, g in enumerate(gradients))

    owner, _, method = rule.partition(".")
    owner = next(cell for cell in CELLS if cell.__name__ == owner) if method else OPERATIONS[rule]
    original = getattr(owner, method or "forward")

    def forward(*args, **options):
        y, backward = original(*args, **options)
        label = [options["kind"].__name__] if "kind" in options else []  # the scan, for each cell
        return y, lambda *dys: each(backward(*dys), *label)

    def step(*args):
        state, backward = original(*args)
        return state, lambda *ds: tuple(map(each, backward(*ds), ("state", "term")))

    replacement = {
        "": forward,
        "step": step,
        "parameter_gradients": lambda *args: each(original(*args)),
        "hidden_bias_gradient": lambda *args: each([original(*args)])[0],
    }
    for twin in [owner] if method else [op for op in OPERATIONS.values() if op.forward is original]:
        patch.setattr(twin, method or "forward", replacement[method])


def too_large(gradient):
    if callable(gradient):
        return lambda: too_large(gradient())
    if isinstance(gradient, Scatter):
        return Scatter(gradient.where, gradient.values * 1.001)
    if isinstance(gradient, Outer):
        return Outer(gradient.a * 1.001, gradient.b)
    return None if gradient is None else gradient * 1.001


@pytest.fixture(scope="module")
def users():
    """For each rule and each gradient that it returns, the cases in which it does."""
    found = defaultdict(lambda: defaultdict(dict))
    names = [
        name
        for name in registry.names()
        if name[0].islower() or issubclass(getattr(nn, name, object), (nn.RNNBase, nn.RNNCellBase))
    ]

    def noting(rule):
        def note(which, gradient):
            found[rule][which][case] = None
            return gradient

        return note

    cases = [registry.numbered_case(name, n) for name in names for n in range(report.CASES)]
    for case in cases:  # a rule gets its other names at first use, and must not get them patched
        replay(case.trial(np.float64))
    with pytest.MonkeyPatch.context() as patch:
        for rule in RULES[::-1]:  # a subclass first, so that it wraps its parent's plain method
            intercept(patch, rule, noting(rule))
        for case in cases:  # noqa: B007 (`note` reads it)
            ys = [y for y in replay(case.trial(np.float64)) if y.requires_grad]
            npseq.autograd.backward(ys, [npseq.ones_like(y) for y in ys])
    return found


def is_caught(case):
    try:
        case.check()
    except GradcheckError as error:
        return "is wrong: analytic" in str(error)
    return False


@pytest.mark.parametrize("rule", RULES)
def test_an_error_of_a_thousandth_is_caught(rule, users, monkeypatch):
    assert users[rule], f"no entry of the registry reaches {rule}"
    victim = [None]
    intercept(monkeypatch, rule, lambda which, g: too_large(g) if which == victim[0] else g)
    assert not is_caught(next(iter(next(iter(users[rule].values())))))
    for which, cases in users[rule].items():
        victim[0] = which
        assert any(map(is_caught, cases)), f"gradient {which} of {rule} can be wrong unnoticed"

"""Nothing differentiable is missing from the registry, and the command reports on it."""

import subprocess
import sys

import numpy as np
import pytest
from support.names import differentiable, entry_of

import npseq
from npseq.ops.operation import OPERATIONS
from npseq.testing import registry, report
from npseq.testing.draw import Draw, Values


def test_every_public_name_is_entered_or_has_no_derivative():
    assert [name for _, name in differentiable() if entry_of(name) not in registry.names()] == []


def test_values_keep_clear_of_zero_and_of_each_other():
    values = Values(3)
    x = np.sort(np.concatenate([values.array((100, 100), -2, 2) for _ in range(6)]).ravel())
    assert np.diff(x).min() > 2.9e-5 and np.abs(x).min() > 0.03 and np.abs(x).max() < 2


def test_draws_reach_the_awkward_cases():
    seen = set()
    for number in range(200):
        inputs = registry.numbered_case("maximum", number).inputs
        a, b = (x._array for x in inputs)
        facts = {
            "empty": a.size == 0,
            "scalar": a.ndim == 0,
            "broadcast": a.shape != b.shape,
            "strided": not a.flags.c_contiguous and 0 not in a.strides,
            "expanded": a.size > 1 and 0 in a.strides,
            "twice": a is b,
            "constant": not inputs[0].requires_grad,
        }
        seen |= {fact for fact, holds in facts.items() if holds}
    assert seen == set(facts)


def test_drawing_and_checking_leave_the_generator_alone():
    before = npseq.get_rng_state()
    registry.draw_case("Sequential", Draw.from_seed(0)).check()
    assert npseq.equal(npseq.get_rng_state(), before)


def test_report_fails_on_a_wrong_rule_and_goes_on(monkeypatch, capsys):
    assert report.main(["tanh", "GRUCell"]) == 0
    monkeypatch.setattr(OPERATIONS["tanh"], "forward", lambda x: (np.tanh(x), lambda dy: (dy,)))
    capsys.readouterr()
    assert report.main(["tanh", "exp"]) == 1
    lines = capsys.readouterr().out.splitlines()
    assert lines[1].split() == ["tanh", "FAILED"] and float(lines[2].split()[1]) < 1e-7
    assert "tanh: the gradient of x is wrong" in lines[4] and lines[-1] == "1 passed, 1 failed"


def test_report_refuses_an_unknown_name():
    with pytest.raises(ValueError, match="no entry 'tahn'.*tanh"):
        report.main(["tahn"])


def test_the_command_needs_neither_pytest_nor_hypothesis():
    program = (
        "import sys; sys.modules.update(pytest=None, hypothesis=None)\n"
        "from npseq.cli import main; sys.exit(main(['gradcheck', 'softmax']))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0 and "1 passed" in done.stdout, done.stderr


@pytest.mark.slow
def test_the_whole_report_passes():
    assert report.main([]) == 0

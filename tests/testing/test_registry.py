"""Nothing differentiable is missing from the registry, and the command reports on it."""

import subprocess
import sys

import numpy as np
import pytest

import npseq
from npseq import models, nn
from npseq.ops.operation import OPERATIONS
from npseq.testing import registry, report
from npseq.testing.draw import Draw, Values

# A new public name must go either into the registry or here.
NO_DERIVATIVE = """
    arange as_tensor empty empty_like eye from_numpy full full_like linspace ones ones_like tensor
    zeros zeros_like new new_full new_ones new_tensor new_zeros one_hot
    rand rand_like randint randn randn_like randperm multinomial
    manual_seed get_rng_state set_rng_state save load is_grad_enabled finfo
    all any allclose equal eq ne ge gt le lt isnan nonzero argmax argmin argsort
    and or xor invert contains bool byte int long index len hash
    dim nelement numel size is_contiguous is_floating_point is_tensor item numpy tolist
    array array_wrap deepcopy getstate format repr reduce_ex init timeline_of
    backward detach requires_grad retain_grad
    BoolTensor ByteTensor DoubleTensor FloatTensor IntTensor LongTensor
    Module ModuleDict ModuleList RNNBase RNNCellBase
""".split()  # noqa: SIM905
SPELLINGS = {
    **dict.fromkeys(["float", "double", "type", "type_as", "cpu", "cuda"], "to"),
    **{"truediv": "div", "mod": "remainder", "iter": "unbind", "pos": "clone"},
}


def public_names():
    for space in (npseq, npseq.Tensor, nn, nn.functional, nn.utils.rnn, models):
        for name, value in vars(space).items():
            is_private = name.startswith("_") and not (space is npseq.Tensor and name[:2] == "__")
            is_imported = (
                space is nn.utils.rnn and getattr(value, "__module__", 0) != space.__name__
            )
            is_other_class = isinstance(value, type) and not issubclass(value, nn.Module)
            if callable(value) and not (is_private or is_imported or is_other_class):
                yield name


def test_every_public_name_is_entered_or_has_no_derivative():
    known = {*registry.names(), *NO_DERIVATIVE, *SPELLINGS}

    def is_known(name):
        plain = name.strip("_")
        reflected_or_in_place = name[:3] in ("__r", "__i") and plain[1:] in known
        return name in known or plain in known or reflected_or_in_place

    assert [name for name in public_names() if not is_known(name)] == []
    assert set(SPELLINGS.values()) <= set(registry.names())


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
    assert "analytic" in lines[4] and lines[-1] == "1 passed, 1 failed"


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

"""The program that the type checker accepts also runs, and misspelt keywords fail there too."""

import runpy
from pathlib import Path

import pytest
from support.parity import assert_refused, cases

import npseq


def test_the_typed_program_runs():
    program = runpy.run_path(str(Path(__file__).with_name("program.py")))
    model, ids = program["Tagger"](5, 3), npseq.tensor([[1, 2, 0], [3, 4, 1]])
    assert program["train"](model, ids, ids % 3) > 0
    assert 0 <= program["accuracy"](model, ids, ids % 3) <= 1
    program["results_have_types"](npseq.randn(2, 3))


@pytest.mark.parametrize("package", [npseq, npseq.study, npseq.testing])
def test_all_names_what_the_package_has(package):
    has = {name for name, value in vars(package).items() if callable(value) and name[0] != "_"}
    assert has <= set(package.__all__) and all(hasattr(package, name) for name in package.__all__)


@cases("""
x.sum(wrong=1)
x.std(wrong=1)
x.max(1, wrong=1)
x.squeeze(0, wrong=1)
x.unsqueeze(0, wrong=1)
x.softmax(0, wrong=1)
x.tanh(wrong=1)
x.new_zeros(1, wrong=1)
x.scatter(1, ids, 1.0, wrong=1)
torch.cat([x, y], wrong=1)
torch.arange(3, wrong=1)
torch.tensor([1], wrong=1)
""")
def test_an_unknown_keyword_is_refused(case):
    assert_refused(case, "unexpected keyword argument 'wrong'")

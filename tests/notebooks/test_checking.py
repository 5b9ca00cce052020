"""What an exercise's check tells a learner, in both languages, and what it keeps back."""

import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import npseq
from npseq import autograd, testing

FOLDER = Path(__file__).parents[2] / "notebooks"
TRUE = np.array([[1.375, -2.625, 3.125], [4.875, 0.625, -6.375]])
SLIPS = {
    "has the wrong sign": -TRUE,
    "is 2 times too large": 2 * TRUE,
    "is 3 times too small": TRUE / 3,
    "has the wrong sign and is 2 times too large": -2 * TRUE,
    "is all zero": 0 * TRUE,
    "is transposed: it has shape (3, 2), and should have (2, 3)": TRUE.T,
    "is missing a sum": np.array([TRUE - 1, np.ones_like(TRUE)]),
    "y has shape (1, 2, 3), and should have (2, 3)": TRUE[None],
    "has the right numbers in the wrong places": TRUE[::-1],
    "is off by the same amount everywhere": TRUE + 1,
    "is wrong at 2 of its 6 places, first at [0, 1]": abs(TRUE),
    "holds a NaN": TRUE * np.nan,
    "is None": None,
    "is not a number": [[1, 2], [3]],
    "is wrong": TRUE**2,
}


@pytest.fixture
def checking(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    return import_module("course.checking")


def is_chinese(verdict):
    return not re.search("[A-Za-z]{2}", re.sub("npseq|NaN|None|return", "", verdict))


@pytest.mark.parametrize("words", SLIPS)
def test_it_names_the_output_and_the_slip_but_not_the_value(checking, monkeypatch, words):
    def test():
        checking.expect(x=(npseq.tensor(TRUE, requires_grad=True), TRUE), y=(SLIPS[words], TRUE))

    verdict = checking.verdict(test)
    assert verdict.startswith("Not right yet:\n  y ") and verdict.endswith("\n  x is right")
    assert words in verdict and not re.search(r"\d\.\d", verdict)
    monkeypatch.setattr(checking, "in_chinese", True)
    assert is_chinese(checking.verdict(test))


def test_swapped_outputs_and_infinities(checking):
    swapped = checking.verdict(lambda: checking.expect(a=(1, 2), b=(2, 1)))
    assert "a is swapped with b" in swapped
    mask = [0, -np.inf]
    assert checking.verdict(lambda: checking.expect(mask=(mask, mask))) == "Correct."
    for wrong in [0, 0], [0, np.inf], [0, -1e9], [-np.inf, 0], [0, np.nan]:
        assert "Not right" in checking.verdict(lambda x: checking.expect(mask=(x, mask)), wrong)


def test_npseqs_reports_lose_their_values(checking, monkeypatch):
    class Cube(autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x**3

        @staticmethod
        def backward(ctx, dy):
            return dy * ctx.saved_tensors[0] ** 2

    x = npseq.tensor(TRUE, requires_grad=True)
    h = 2 * x
    tests = {
        "x is 3 times too small": lambda: testing.check_gradients(Cube.apply, x),
        "x is wrong as a consequence": lambda: checking.expect_gradients(
            (h**2).sum(), h=(h, h), x=(x, 2 * h)
        ),
    }
    for words, test in tests.items():
        assert words in checking.verdict(test) and not re.search(r"\d\.\d", checking.verdict(test))
    verdict = checking.verdict(lambda: testing.check_gradients(lambda x: x * x.detach(), x))
    assert "Not right yet" in verdict and not re.search(r"\d\.\d", verdict)
    monkeypatch.setattr(checking, "in_chinese", True)
    assert all(is_chinese(checking.verdict(test)) for test in tests.values())


def test_an_error_shows_the_learners_own_line(checking, tmp_path):
    (cell := tmp_path / "cell.py").write_text("def f(x):\n    y = x\n    return x @ y\n")
    exec(compile(cell.read_text(), str(cell), "exec"), notebook := {"__name__": "__main__"})
    verdict = checking.verdict(lambda f: f(npseq.ones(2, 3)), notebook["f"])
    assert verdict.startswith("Your code stopped:")
    assert verdict.endswith("line 3, in f:  return x @ y")


def test_a_blank_is_not_solved_and_a_short_answer_is_told_what_to_return(checking):
    assert checking.verdict(lambda answer: None, ...) == "Not solved yet."
    assert checking.verdict(lambda: checking.expect(x=([1, ...], [1, 2]))) == "Not solved yet."
    assert "return 2 values" in checking.verdict(checking.unpack, TRUE, "ds", "da")


def test_a_check_is_seeded_and_leaves_the_readers_generators_alone(checking):
    def draw():
        return npseq.rand(1).item(), np.random.rand()

    inside = []
    for seed in 1, 2:
        npseq.manual_seed(seed), np.random.seed(seed)
        expected = draw()
        npseq.manual_seed(seed), np.random.seed(seed)
        checking.verdict(lambda: inside.append(draw()))
        assert draw() == expected
    assert inside[0] == inside[1]


def test_the_chinese_folder_imports_the_same_package_in_chinese():
    program = "import course; from course import sketch; course.check('13.1', ...)"
    command = [sys.executable, "-X", "utf8", "-c", program]
    assert subprocess.check_output(command, cwd=FOLDER / "zh").decode().strip() == "还没有作答。"

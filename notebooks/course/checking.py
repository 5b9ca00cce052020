"""Checking an exercise: which output is wrong and how, without giving the right one away."""

import linecache
import random
import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import numpy as np
from course.chinese import translate

import npseq
from npseq import study
from npseq.autograd import GradcheckError
from npseq.autograd.slips import kinds

in_chinese = False  # zh/course.py sets it


class Wrong(AssertionError):
    """An answer is not right. The message is in the reader's language."""


def check(exercise: str, *answers: Any) -> None:
    """Print the verdict on an exercise, such as "2.1". A wrong answer stops nothing."""
    notebook, number = exercise.split(".")
    checks = import_module(f"course.checks.nb{int(notebook):02}")
    print(verdict(getattr(checks, f"exercise_{number}"), *answers))


def verdict(test: Callable[..., None], *answers: Any) -> str:
    try:
        _refuse_blanks(*answers)
        with _seeded(), npseq.enable_grad(), np.errstate(all="ignore"):
            test(*answers)
    except Exception as error:
        return _explained(error)
    return _said("Correct.")


def expect(tolerance: float = 1e-5, **pairs: tuple[Any, Any]) -> None:
    """Compare numbers, arrays or tensors by name: `expect(dW=(answer, true), db=...)`."""
    _refuse_blanks(*[answer for answer, _ in pairs.values()])
    answers = {name: _numbers(answer) for name, (answer, _) in pairs.items()}
    truths = {name: _truth(true, tolerance) for name, (_, true) in pairs.items()}
    findings = {name: _finding(answers[name], truths[name]) for name in pairs}
    wrong = [name for name in pairs if findings[name] != kinds.RIGHT]
    usable = [name for name in wrong if not isinstance(answers[name], str)]
    for one in usable:
        for other in usable:
            if truths[one].fits(answers[other]) and truths[other].fits(answers[one]):
                findings[one] = f"{kinds.SWAPPED} {other}"
    if wrong:
        order = sorted(pairs, key=lambda name: name not in wrong)
        raise Wrong("\n".join(f"{name} {_said(findings[name])}" for name in order))


def expect_gradients(loss: npseq.Tensor, **pairs: tuple[npseq.Tensor, Any]) -> None:
    """`study.compare` as a check: `expect_gradients(loss, h=(h, dh), W=(W, dW))`."""
    _refuse_blanks(*[dx for _, dx in pairs.values()])
    for name, (_, dx) in pairs.items():
        if isinstance(fault := _numbers(dx), str):
            raise Wrong(_said(f"the gradient of {name} {fault}"))
    if not (report := study.compare(loss, **pairs)):
        raise Wrong(_without_values(str(report)))


def require(condition: Any, english: str, chinese: str = "") -> None:
    if not condition:
        raise Wrong(chinese if in_chinese and chinese else english)


def unpack(answer: Any, *names: str) -> tuple[Any, ...]:
    """The values that a learner's function returned, if there is one for each name."""
    _refuse_blanks(answer)
    require(
        isinstance(answer, tuple | list) and len(answer) == len(names),
        f"return {len(names)} values, in this order: {', '.join(names)}",
        f"应当按顺序返回 {len(names)} 个值：{', '.join(names)}",
    )
    return tuple(answer)


def assert_close(answer: Any, expected: Any, tolerance: float = 1e-5) -> None:
    """Stop a notebook if what its text says is equal is not."""
    expect(tolerance, value=(answer, expected))


def _said(text: str) -> str:
    return translate(text) if in_chinese else text


def _refuse_blanks(*answers: Any) -> None:
    if any(answer is ... for answer in answers):
        raise NotImplementedError


@contextmanager
def _seeded() -> Iterator[None]:
    """The same draws each time, and the reader's generators left as they were."""
    generators = [
        (npseq.get_rng_state(), npseq.set_rng_state, npseq.manual_seed),
        (np.random.get_state(), np.random.set_state, np.random.seed),
        (random.getstate(), random.setstate, random.seed),
    ]
    for _, _, seed in generators:
        seed(0)
    try:
        yield
    finally:
        for state, restore, _ in generators:
            restore(state)


def _explained(error: Exception) -> str:
    frames = list(traceback.walk_tb(error.__traceback__))
    own = [(f.f_code, line) for f, line in frames if f.f_globals.get("__name__") == "__main__"]
    raised_in = frames[-1][0].f_globals.get("__name__", "")
    if isinstance(error, NotImplementedError) and not raised_in.startswith("npseq"):
        return _said("Not solved yet.")
    if isinstance(error, GradcheckError):
        error = Wrong(_without_values(str(error)))
    elif isinstance(error, AssertionError) and raised_in.startswith("course."):
        error = Wrong(error)
    if isinstance(error, Wrong):
        text = str(error)
        gap = "\n  " if "\n" in text else "" if in_chinese else " "
        return _said("Not right yet:") + gap + text.replace("\n", "\n  ")
    start = "Your code stopped:" if own else "The check could not use your answer:"
    lines = [f"{_said(start)} {type(error).__name__}: {error}"]
    for code, line in list(dict.fromkeys(own))[-3:]:
        source = linecache.getline(code.co_filename, line).strip()
        lines.append(f"{_said(f'  line {line}, in {code.co_name}:')}  {source}")
    return "\n".join(lines)


def _without_values(report: str) -> str:
    """The table of npseq's report on a slip, less the true values that it quotes."""
    headline, _, rest = report.partition("\n\n")
    table = re.match(r"(  .*\n?)*", rest)[0]
    rows = [*table.splitlines(), *headline.splitlines()[1:]] if table else headline.splitlines()
    values = r" \((at \[.*?\]: )?[^ ]+, should be [^ ]+\)$|:? analytic .*"
    return "\n".join(_said(re.sub(values, "", " ".join(row.split()))) for row in rows)


def _numbers(value: Any) -> np.ndarray | str:
    """The value as an array, or else what is wrong with it."""
    if value is None:
        return "is None; is a `return` missing?"
    try:
        return np.array(_plain(value), float)
    except (TypeError, ValueError):
        return "is not a number or an array of numbers"


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        _refuse_blanks(*value)
        return [_plain(part) for part in value]
    return value.detach().numpy() if isinstance(value, npseq.Tensor) else value


def _truth(value: Any, tolerance: float) -> kinds.Truth:
    true = _finite(np.array(_plain(value), float))
    return kinds.Truth(true, tolerance * (1 + np.abs(true)))


def _finite(x: np.ndarray) -> np.ndarray:
    """A `Truth` skips what is infinite, but a mask's −∞ must be checked like any number."""
    return np.nan_to_num(x, nan=np.nan, posinf=1e100, neginf=-1e100)


def _finding(answer: np.ndarray | str, truth: kinds.Truth) -> str:
    if isinstance(answer, str):
        return answer
    true, x = truth.value, _finite(answer)
    if truth.fits(x):
        return kinds.RIGHT
    if np.isnan(x).any() or (np.isinf(answer).any() and np.abs(true).max(initial=0) < 1e100):
        return "holds a NaN or an infinity"
    kind = kinds.kind_of([x], [truth]) if x.size else None
    if x.shape != true.shape:
        shapes = f"has shape {x.shape}, and should have {true.shape}"
        # Dropping an axis of length 1 also counts as a sum over it.
        return (
            f"{kind}: it {shapes}" if kind and x.squeeze().shape != true.squeeze().shape else shapes
        )
    if kind:
        return kind
    if x.size == 1:
        return "is too large" if x.item() > true.item() else "is too small"
    order = np.argsort(true, None)
    if kinds.Truth(true.ravel()[order], truth.slack.ravel()[order]).fits(np.sort(x, None)):
        return "has the right numbers in the wrong places"
    if truth.fits(x - (x - true).mean()):
        return "is off by the same amount everywhere"
    misses = np.argwhere(truth.misses(x))
    if len(misses) == x.size:
        return kinds.WRONG
    return f"is wrong at {len(misses)} of its {x.size} places, first at {misses[0].tolist()}"

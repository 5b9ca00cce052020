"""Going back through a graph to the first rule that is wrong when it is checked alone."""

import contextlib
from collections.abc import Callable, Iterator

import numpy as np

from npseq.autograd.anomaly import Call, listening
from npseq.autograd.grad_mode import enable_grad
from npseq.autograd.graph import TensorBase, wrap
from npseq.autograd.slips.cells import layer_names, step_rule
from npseq.autograd.slips.diagnosis import diagnose
from npseq.autograd.slips.report import OF
from npseq.autograd.slips.rule import Rule, copied
from npseq.autograd.slips.smallest import smallest_failure
from npseq.ops.operation import Array, Backward, Forward, Gradients
from npseq.ops.recurrent.cell import Cell

HIDDEN, BATCH = 4, 3  # of the step on which a cell is checked


@np.errstate(all="ignore")
def find_slip(forward_and_backward: Callable[[], object]) -> str | None:
    """The report on the first wrong rule that this function's backward passes, if there is one."""
    checked: set[object] = set()
    for rule in _rules_passed(forward_and_backward):
        for suspect, smaller in [*_steps(rule, checked), (rule, [])]:
            try:
                wrong = suspect.wrong()
            except Exception:  # a rule that cannot run alone is not known to be wrong
                continue
            if wrong:
                report = diagnose(suspect, wrong)
                first = next(i for i, v in zip(suspect.terms, report.verdicts) if v.is_slip)
                return f"{report}\n\n{smallest_failure(suspect, first, wrong, smaller)}"
    return None


def _rules_passed(forward_and_backward: Callable[[], object]) -> list[Rule]:
    """Each call that backward goes through, in that order, with copies of its arguments."""
    rules, rng = [], np.random.default_rng(0)

    def note(call: Call) -> None:
        if call.node is None or (original := call.node.backward) is None:
            return
        arguments, op = [_wide(x) for x in call.args], call.op
        names = [
            *op.arguments,
            *map("argument {}".format, range(len(op.arguments), len(arguments))),
        ]
        if kind := _cell_of(call.options):
            names = layer_names(kind, len(arguments))
        terms = {i: OF + names[i] for i, to in enumerate(call.node.inputs) if to is not None}
        forward = _on_arrays(call) if call.function else op.forward

        def backward(*dys: Array | None) -> Gradients:
            # Random, so that no slip can hide. But where nothing arrives, nothing can be to blame.
            drawn = [
                None if dy is None else np.asarray(rng.standard_normal(dy.shape) * (dy != 0))
                for dy in dys
            ]
            rules.append(Rule(op.name, forward, arguments, names, terms, drawn, call.options))
            return original(*dys)

        call.node.backward = backward

    with listening(note), contextlib.suppress(ValueError):  # such as a gradient of the wrong shape
        forward_and_backward()
    return rules


def _wide(x: object) -> object:
    """A tensor's values as they are now, in float64."""
    if not isinstance(x, TensorBase):
        return copied(x)
    return np.array(x._array, float if x._array.dtype.kind == "f" else None)


def _on_arrays(call: Call) -> Forward:
    """An `autograd.Function` in the form of an operation."""
    needs = [x._requires_grad if isinstance(x, TensorBase) else None for x in call.args]
    answers: list[object] = []

    class Overheard(call.function):  # type: ignore[name-defined]
        @staticmethod
        def backward(*args: object) -> list[None]:
            # The engine does not get the gradients, as it would stop at one of a wrong shape.
            answer = super(Overheard, Overheard).backward(*args)
            answers[:] = answer if isinstance(answer, tuple | list) else [answer]
            return [None] * len(needs)

    def forward(*arrays: Array, **options: object) -> tuple[object, Backward]:
        heard: list[tuple] = []
        with enable_grad(), listening(lambda c: heard.append((c.y, c.node and c.node.backward))):
            args = [  # clones, as a leaf may not be changed in place
                x if need is None else wrap(x).requires_grad_(need).clone()
                for x, need in zip(arrays, needs)
            ]
            Overheard.apply(*args, **options)
        ys, rule = heard[-1]

        def backward(*dys: Array | None) -> tuple[object, ...]:
            rule(*dys)
            return tuple(dx._array if isinstance(dx, TensorBase) else dx for dx in answers)

        return ys, backward

    return forward


def _cell_of(options: dict[str, object]) -> type[Cell] | None:
    kind = options.get("kind")
    return kind if isinstance(kind, type) and issubclass(kind, Cell) else None


def _steps(rule: Rule, checked: set[object]) -> Iterator[tuple[Rule, list[Rule]]]:
    """If the rule runs a cell: small steps, then one of the real width, each with smaller ones."""
    if not (kind := _cell_of(rule.options)):
        return
    named = dict(zip(rule.names, rule.arguments))
    directions, bias = 1 + ("weight_hh_reverse" in named), named["bias_hh"] is not None
    # Only in a square step can a transposed dz run, and so be measured.
    for batch, hidden in ((BATCH, HIDDEN), (HIDDEN, HIDDEN), (BATCH, named["weight_hh"].shape[1])):
        if (key := (kind, batch, directions, hidden, bias)) not in checked:
            checked.add(key)
            with contextlib.suppress(Exception):  # a cell need not work at every width
                yield (
                    step_rule(kind, batch, directions, hidden, bias),
                    [step_rule(kind, n, directions, h, bias) for h in (1, 2) for n in (1, 2)],
                )

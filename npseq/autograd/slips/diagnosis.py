"""Of a rule's wrong gradients: which hold a slip, of what kind, and which only inherit one."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from npseq.autograd.slips import kinds
from npseq.autograd.slips.meddling import each_changed, mended
from npseq.autograd.slips.report import Report, Verdict, consequence, listed
from npseq.autograd.slips.rule import Measure, Rule
from npseq.ops.operation import Array

FEW = 8  # different numbers; with fewer in its arguments, a slip can pass for another by chance


def diagnose(rule: Rule, wrong: dict[int, Measure]) -> Report:
    causes, verdicts = _causes(rule, wrong), []
    for i, term in rule.terms.items():
        if i in causes:
            verdicts.append(consequence(term, [rule.terms[j] for j in causes[i]]))
        elif i in wrong:
            example = wrong[i].truth.example(rule.received(i, rule.claims[i]))
            verdicts.append(Verdict(term, _kind(rule, i, wrong) or kinds.WRONG, example))
        else:
            verdicts.append(Verdict(term))
    unexplained = sum(verdict.finding == kinds.WRONG for verdict in verdicts)
    return Report(rule.name, verdicts, _shared(rule, wrong) if unexplained > 1 else "")


def _causes(rule: Rule, wrong: dict[int, Measure]) -> dict[int, list[int]]:
    """For each gradient that comes out right once others are put right, those others."""
    fixes = {
        i: (rule.claims[i], truth.value)
        for i, (truth, _, _) in wrong.items()
        if rule.claims[i].shape == truth.value.shape and np.isfinite(truth.slack).all()
    }

    def cured_by(group: list[int]) -> set[int]:
        if not group or len(group) == len(wrong):
            return set()
        dxs = mended(rule, [fixes[i] for i in group])
        return {i for i in wrong if i not in group and wrong[i].truth.fits(dxs[i])}

    cures = {i: cured_by([i]) for i in fixes}
    # Two gradients that are one array cure each other, and neither comes first.
    causes = {j: [i] for i in cures for j in cures[i] if not any(i in c for c in cures.values())}
    for j in reversed(wrong):  # it may take several, as da_prev takes every gate's dz
        group = [i for i in fixes if i != j and i not in causes]
        if j not in causes and not cures.get(j) and j in cured_by(group):
            for i in list(group):
                if j in cured_by(fewer := [k for k in group if k != i]):
                    group = fewer
            causes[j] = group
    return causes


def _kind(rule: Rule, i: int, wrong: dict[int, Measure]) -> str | None:
    (truth, places, slopes), dx = wrong[i], rule.received(i, rule.claims[i])
    trials = [(rule, truth), *_elsewhere(rule, i)]
    truths = [truth for _, truth in trials]
    for dxs in ([r.received(i, r.claims[i]) for r, _ in trials], [r.claims[i] for r, _ in trials]):
        if len({dx.shape for dx in dxs}) == 1 and (kind := kinds.kind_of(dxs, truths)):
            return kind
    for j in wrong:
        if j != i and wrong[j].truth.fits(dx) and truth.fits(rule.received(j, rule.claims[j])):
            return f"{kinds.SWAPPED} {rule.terms[j]}"
    if dx.shape != truth.value.shape or not dx.any():
        return None
    if len({y.shape for y in slopes[0]}) == 1:  # the results go side by side, on one more axis
        dy = np.array([dy for dy in rule.dys if dy is not None])
        repeats = _repeats([*rule.arguments, *rule.options.values()])
        measured = dx.ravel()[places], truth.slack.ravel()[places], np.array(slopes)
        if kind := kinds.lost_terms(*measured, dy, repeats):
            return kind
    if dx.ndim > 1:
        turned = each_changed(rule, lambda x: x.mT.copy(), _is_square)
        if names := [name for name, dxs in turned if truth.fits(dxs[i])]:
            name = next(filter(None, reversed(names)), None)
            return "uses a transposed matrix" + (f": transpose {name} there" if name else "")
    return None


def _elsewhere(rule: Rule, i: int) -> Iterator[tuple[Rule, kinds.Truth]]:
    """The rule at other values. At x = 1, the slope 2x looks like a constant share of 3x²."""
    rng, xs = np.random.default_rng(4), {j: rule.arguments[j] for j in rule.terms}
    points = [{j: x * rng.uniform(0.8, 1, x.shape) for j, x in xs.items()}]
    if len(np.unique(np.concatenate([x.ravel() for x in xs.values()]))) < FEW:
        far = {j: rng.uniform(0.1, 0.9, x.shape) for j, x in xs.items()}
        points += [far, {j: -x for j, x in far.items()}]
    for point in points:
        with contextlib.suppress(Exception):  # the rule may refuse values that it was not given
            arguments = [
                np.asarray(point[j]) if j in xs else x for j, x in enumerate(rule.arguments)
            ]
            dys = [
                dy if dy is None else np.asarray(dy * rng.uniform(1, 2, dy.shape))
                for dy in rule.dys
            ]
            other = replace(rule, arguments=arguments, dys=dys)
            yield other, other.measure(i).truth


def _is_square(x: Array) -> bool:
    return x.ndim > 1 and x.shape[-1] == x.shape[-2] > 1


def _repeats(value: object) -> bool:
    """Whether this holds an index in which a number repeats."""
    if isinstance(value, list | tuple) and not all(type(part) is int for part in value):
        return any(map(_repeats, value))
    index = np.asarray(value if isinstance(value, list | np.ndarray) else 0)
    return index.dtype.kind in "iu" and len(np.unique(index)) < index.size


def _shared(rule: Rule, wrong: dict[int, Measure]) -> str:
    """The variables of backward that reach all the wrong gradients and none of the right ones."""
    plain = {i: rule.received(i, dx) for i, dx in rule.claims.items()}
    rng = np.random.default_rng(5)
    changes = each_changed(rule, lambda x: x + rng.random(x.shape), lambda x: True)
    names = [
        name
        for name, dxs in changes
        if name and name not in rule.names
        if {i for i in dxs if not np.array_equal(dxs[i], plain[i], equal_nan=True)} == set(wrong)
    ]
    shared = names and listed(list(dict.fromkeys(names)))
    return f"Every wrong gradient, and no right one, is computed from {shared}." if names else ""

"""The smallest input that still shows a slip, to be worked through by hand."""

import contextlib
from collections.abc import Iterable, Iterator

import numpy as np

from npseq.autograd.slips.rule import Measure, Rule

SHOWN = 24  # elements of one array, at most


def smallest_failure(rule: Rule, i: int, wrong: dict[int, Measure], smaller: list[Rule]) -> str:
    """Shrink the rule's arguments for as long as term i fails as it did, and describe them.

    `smaller` has the choices for a rule whose arguments cannot simply be cut.
    """
    dx, truth = rule.received(i, rule.claims[i]), wrong[i].truth
    has_shape, k = dx.shape == truth.value.shape, truth.factor(dx)

    def fails(other: Rule) -> bool:
        found, dx = other.wrong(), other.received(i, other.claims[i])
        return (
            {i} <= set(found) <= set(wrong)
            and has_shape == (dx.shape == other.arguments[i].shape)
            and (k is None or found[i].truth.fits(dx / k))
        )

    def first_failing(choices: Iterable[list]) -> Rule | None:
        for arguments in choices:
            with contextlib.suppress(Exception):  # arguments that the rule does not take
                if fails(other := rule.at(arguments)):
                    return other
        return None

    rule = first_failing(other.arguments for other in smaller) or rule
    while not smaller and (cut := first_failing(_cuts(rule.arguments))):
        rule = cut
    rule = first_failing([_rounded(x, n) for x in rule.arguments] for n in (1, 3)) or rule

    count = len(rule.dys)
    dys = rule.upstream or [f"dy{n if count > 1 else ''}" for n in range(count)]
    given = [*zip(rule.names, rule.arguments), *rule.options.items(), *zip(dys, rule.dys)]
    truth, claimed = rule.measure(i).truth, rule.claims[i]
    true = np.where(np.isfinite(truth.slack), truth.value.round(8) + 0.0, np.nan)
    tidy = bool(smaller) and has_shape  # a cell's axes of length 1 would only clutter it
    return "\n".join(
        [
            "The smallest failing input found:",
            *[f"  {name} = {_shown(x, tidy)}" for name, x in given if x is not None],
            f"There {rule.terms[i]}",
            f"  comes out as  {_shown(claimed, tidy)}",
            f"  and should be {_shown(true, tidy)}",
        ]
    )


def _cuts(arguments: list) -> Iterator[list]:
    """The arguments with all axes of one length cut short, so that those that matched still do."""
    lengths = {n for x in arguments if isinstance(x, np.ndarray) for n in x.shape}
    for n in sorted(lengths, reverse=True):
        for m in sorted({1, 2, n // 2, n - 1} & set(range(1, n))):
            for span in (slice(m), slice(-m, None)):
                yield [
                    x[(*[span if size == n else slice(None) for size in x.shape], ...)]
                    if isinstance(x, np.ndarray)
                    else x
                    for x in arguments
                ]


def _rounded(x: object, digits: int) -> object:
    is_real = isinstance(x, np.ndarray) and x.dtype.kind == "f"
    return np.asarray(np.round(x, digits) + 0.0) if is_real else x  # type: ignore[call-overload]


def _shown(x: object, squeeze: bool) -> str:
    if not isinstance(x, np.ndarray):
        return " ".join(getattr(x, "__name__", repr(x)).split())
    if x.size > SHOWN:
        return f"an array of shape {x.shape}"
    x = x.squeeze() if squeeze else x
    text = np.array2string(x, separator=", ", formatter={"float_kind": "{:.5g}".format})
    return " ".join(text.split())

"""`npseq gradcheck`: the gradient property over the registry, as a table."""

from collections.abc import Sequence

from npseq.testing import registry
from npseq.testing.property import KinkError

CASES = 20  # for each entry
SPARE = 2  # draws that may land on a kink inside a layer, and be replaced


def main(names: Sequence[str] = ()) -> int:
    """Print each entry's worst error, and return the exit status: 1 if any failed."""
    for name in names:
        registry.check_name(name)
    chosen, failures = list(names) or registry.names(), []
    width = max(map(len, ["entry", *chosen]))
    print(f"{'entry':{width}}  worst relative error in {CASES} cases")
    for name in chosen:
        worst, failure = _check(name)
        print(f"{name:{width}}  {'FAILED' if failure else f'{worst:.1e}'}", flush=True)
        if failure:
            failures.append(f"{name}: {failure}")
    for failure in failures:
        print(f"\n{failure}")
    print(f"\n{len(chosen) - len(failures)} passed, {len(failures)} failed")
    return 1 if failures else 0


def _check(name: str) -> tuple[float, str | None]:
    errors: list[float] = []
    seed = 0
    while len(errors) < CASES:
        case = None
        try:
            case = registry.numbered_case(name, seed)
            errors.append(case.check())
        except Exception as error:  # a rule that crashes has failed too, and the rest still run
            if not isinstance(error, KinkError) or seed - len(errors) >= SPARE:
                return 0.0, f"{type(error).__name__}: {error}\n  in {case or 'drawing a case'}"
        seed += 1
    return max(errors), None

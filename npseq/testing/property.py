"""The gradient property: all that must hold of a differentiable function, on given inputs."""

import contextlib
import weakref
from collections.abc import Callable, Iterator

import numpy as np

from npseq import Tensor, autograd, enable_grad, from_numpy, no_grad
from npseq.autograd.gradcheck import ATOL, EPS, GradcheckError, Probe, replay, worst_error
from npseq.autograd.graph import Node
from npseq.autograd.pruning import nodes_behind
from npseq.ops import random
from npseq.ops.operation import Array
from npseq.testing.trial import Trial

FLOAT32_TOLERANCE = 1e-3  # of the largest value, or of 1 if that is larger
SAME = 1e-9  # for sums that differ only in their order


class KinkError(GradcheckError):
    """The function is not smooth at these inputs, so differences say nothing about its gradient."""


def check_gradients(
    function: Callable[..., object],
    /,
    *inputs: object,
    seed: int = 0,
    float32: bool = True,
    **options: object,
) -> float:
    """Check `function(*inputs, **options)`, and return its gradients' worst relative error.

    The gradients are those of every tensor that requires grad, and of the parameters of any module
    that is the function, owns it or is an argument. All are copied first. A `GradcheckError` says
    which of these does not hold:

    - in float64, backward equals central differences (or else in which rule and term the slip is);
    - float32 stays float32 and agrees with float64 (unless `float32` is False);
    - inputs, results and upstream gradients are unchanged, and no gradient shares memory;
    - a second backward gives the same gradients, and `no_grad` the same results;
    - backward releases the graph.

    `seed` sets the upstream gradient, and the draws of random layers such as dropout.
    """
    with seeded(seed), enable_grad():
        error = _check_differences(Trial(function, inputs, options, np.float64), seed)
        wide = _check_run(lambda: Trial(function, inputs, options, np.float64), seed)
        if not float32:
            return error
        try:
            narrow = _check_run(lambda: Trial(function, inputs, options, np.float32), seed)
        except RuntimeError as failure:
            failure.add_note(
                "This was the run in float32. If the function holds float64 tensors or modules of "
                "its own, make them inputs, or pass float32=False"
            )
            raise
    _require_close(narrow, wide, FLOAT32_TOLERANCE, "in float32", "in float64")
    return error


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Draw from this seed, and leave the generator as it was."""
    state = random.get_state()
    random.seed(seed)
    try:
        yield
    finally:
        random.set_state(state)


def _check_differences(trial: Trial, seed: int) -> float:
    """Try all inputs along one direction. If that fails, find the input and element to blame."""
    probe, rows = Probe(trial, trial.tensors, seed), []
    # With no relative tolerance, a large gradient cannot hide the error of a small one.
    if (row := probe.direction(probe.x)).agrees(rtol=0):
        return worst_error([row], ATOL)
    for name in probe.x:
        if (row := probe.direction([name])).agrees():
            rows.append(row)
            continue
        for place in probe.places(name):
            rows.append(row := probe.element(name, place))
            if row.agrees():
                continue
            # A smooth function has the same slope over a shorter step. Backward has no say in this.
            shorter = probe.element(name, place, EPS / 4)
            if np.isfinite(row.numeric) and not shorter._replace(analytic=row.numeric).agrees():
                raise KinkError(
                    f"the function has a kink or a jump within {EPS} of {name} at index {place}: "
                    f"the slope is {row.numeric:.10g} over that step and {shorter.numeric:.10g} "
                    "over a shorter one. Draw inputs that keep away from it"
                )
            raise probe.failure(row, name, place)
    return worst_error(rows, ATOL)


def _check_run(make: Callable[[], Trial], seed: int) -> dict[str, Array]:
    """The results and gradients. Once they are all that is left, the graph must be gone."""
    values, nodes = _run(make(), seed)
    kept = sorted({f"`{node.op.name}`" for node in nodes})
    _require(not kept, f"the graph through {', '.join(kept)} outlives its results")
    return values


def _run(trial: Trial, seed: int) -> tuple[dict[str, Array], weakref.WeakSet[Node]]:
    """Go forward and backward, and check all that needs no differences."""
    watched = _Unchanged()
    watched.add({name: x._array for name, x in trial.tensors.items()})
    ys = replay(trial)
    watched.check("forward")
    watched.add(results := _named_results(ys))
    for name, y in results.items():
        _require(y.dtype == trial.dtype, f"{name} is {y.dtype}, but the inputs are {trial.dtype}")

    rng, live = np.random.default_rng(seed), [y for y in ys if y.requires_grad]
    dys = [np.array(rng.normal(size=y.shape), trial.dtype, order="CF"[seed % 2]) for y in live]  # type: ignore[call-overload]
    watched.add({f"upstream gradient {i}": dy for i, dy in enumerate(dys)})
    first = _backward(trial, live, dys, retain_graph=True)
    watched.check("backward")
    second = _backward(trial, live, dys, retain_graph=False)
    others = dict(watched.arrays)
    for name, dx in second.items():
        for other, array in others.items():
            _require(not np.may_share_memory(dx, array), f"{name} shares memory with {other}")
        others[name] = dx
    same = max(SAME, 100 * float(np.finfo(trial.dtype).eps))
    _require_close(second, first, same, "in a second backward", "in the first")
    unrecorded = _named_results(replay(no_grad()(trial.__call__)))
    _require_close(unrecorded, results, same, "under no_grad", "otherwise")

    nodes = nodes_behind(y._node for y in live)
    for node in nodes:
        is_freed = node.backward is None or not node.op.saves
        _require(is_freed, f"`{node.op.name}` keeps its saved arrays after backward")
    return results | first, weakref.WeakSet(nodes)


def _named_results(ys: list[Tensor]) -> dict[str, Array]:
    return {f"result {i}": y._array for i, y in enumerate(ys)}


def _backward(
    trial: Trial, ys: list[Tensor], dys: list[Array], retain_graph: bool
) -> dict[str, Array]:
    autograd.backward(ys, [from_numpy(dy) for dy in dys], retain_graph)
    gradients = {}
    for name, x in trial.tensors.items():
        if (dx := x.grad) is not None:
            _require(x.requires_grad, f"{name} got a gradient that it does not require")
            fits = (dx.shape, dx.dtype) == (x.shape, x.dtype)
            _require(fits, f"the gradient of {name} has another shape or dtype than {name}")
            gradients[f"the gradient of {name}"], x.grad = dx._array, None
    return gradients


class _Unchanged:
    """Arrays that nothing may write to."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self.before: dict[str, bytes] = {}

    def add(self, arrays: dict[str, Array]) -> None:
        self.arrays |= arrays
        self.before |= {name: array.tobytes() for name, array in arrays.items()}

    def check(self, culprit: str) -> None:
        for name, array in self.arrays.items():
            _require(array.tobytes() == self.before[name], f"{culprit} changed {name}")


def _require_close(
    got: dict[str, Array], expected: dict[str, Array], tolerance: float, here: str, there: str
) -> None:
    _require(got.keys() == expected.keys(), f"{here} there are {[*got]}, but {there} {[*expected]}")
    for name, b in expected.items():
        a = got[name]
        _require(a.shape == b.shape, f"{name} has shape {a.shape} {here}, but {b.shape} {there}")
        if (a == b).all():
            continue
        allowed = tolerance * np.abs(b[np.isfinite(b)]).max(initial=1)
        with np.errstate(invalid="ignore"):
            wrong = ~((a == b) | (np.abs(a - b) <= allowed))
        if wrong.any():
            at = tuple(np.argwhere(wrong)[0].tolist())
            raise GradcheckError(f"{name} at index {at} is {a[at]} {here}, but {b[at]} {there}")


def _require(holds: bool, failure: str) -> None:
    if not holds:
        raise GradcheckError(failure)

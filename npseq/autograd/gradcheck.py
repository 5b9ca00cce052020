"""Checking a backward pass against central differences.

For a random upstream gradient dy, let L = Σ dy · f(x). Backward claims ∂L/∂xᵢ, and

    ∂L/∂xᵢ ≈ (L(x + ε eᵢ) − L(x − ε eᵢ)) / 2ε

needs only forward passes. dy must be random: with all ones, softmax would pass with zeros.
A step along a random direction v, in place of eᵢ, tests Σ vᵢ ∂L/∂xᵢ: all elements in two passes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from npseq.autograd.entry import grad
from npseq.autograd.grad_mode import enable_grad
from npseq.autograd.graph import TensorBase, wrap
from npseq.autograd.slips import find_slip
from npseq.autograd.slips.rule import ATOL, EPS, RTOL
from npseq.errors import InputError, refuse_unsupported
from npseq.ops import random
from npseq.ops.operation import Shape

if TYPE_CHECKING:
    from npseq.tensors import Tensor

NO_SLIP = (
    "No rule is wrong when it is checked alone, so npseq cannot tell where the slip is. Look for a "
    "value that leaves the graph (detach, .data, .item(), NumPy, no_grad), a kink, a step in "
    "float32, or random numbers that are not npseq's."
)


class GradcheckError(RuntimeError):
    """Backward and central differences disagree."""


class Comparison(NamedTuple):
    """Two values of one derivative. `noise` bounds the rounding error of the numeric one."""

    analytic: float
    numeric: float
    noise: float

    @property
    def difference(self) -> float:
        difference = abs(self.analytic - self.numeric)
        return difference if difference == difference else np.inf  # NaN agrees with nothing

    def agrees(self, atol: float = ATOL, rtol: float = RTOL) -> bool:
        allowed = atol + rtol * abs(self.numeric) + self.noise
        return self.difference <= allowed and self.difference < np.inf

    def describe(self, name: str, place: Shape) -> str:
        return (
            f"the gradient of {name} at index {place} is wrong: "
            f"analytic {self.analytic:.10g}, numeric {self.numeric:.10g}"
        )


def worst_error(rows: list[Comparison], atol: float = 0.0) -> float:
    """The largest difference, relative to the largest derivative that rounding lets us measure."""
    worst = max((row.difference for row in rows), default=0.0)
    if worst in (0, np.inf):
        return worst
    return worst / max(max(abs(r.analytic), abs(r.numeric), (r.noise + atol) / RTOL) for r in rows)


def results_of(output: Any) -> list[Tensor]:
    """The floating-point tensors in an output, however it is nested."""
    if isinstance(output, dict):
        output = list(output.values())
    if isinstance(output, tuple | list):
        return [tensor for part in output for tensor in results_of(part)]
    is_real = isinstance(output, TensorBase) and output._array.dtype.kind == "f"
    return [output] if is_real else []


@enable_grad()
def replay(function: Callable[[], Any]) -> list[Tensor]:
    """The function's results. The generator is put back, so dropout draws the same mask again."""
    state = random.get_state()
    try:
        return results_of(function())
    finally:
        random.set_state(state)


class Probe:
    """Measures L's derivatives both ways, for those of the named tensors that require grad.

    `function` takes no arguments. The tensors are nudged in place, and always put back.
    """

    def __init__(self, function: Callable[[], Any], named: dict[str, Any], seed: int = 0) -> None:
        self.function, self.rng = function, np.random.default_rng(seed)
        wanted = {name: x for name, x in named.items() if getattr(x, "requires_grad", False)}
        _check_inputs(wanted)
        if not (ys := replay(function)):
            raise InputError("gradcheck: the function returns no floating-point tensor to check")
        self.dys = dys = [self.rng.standard_normal(y._array.shape) for y in ys]
        size = sum(np.abs(dy * y._array)[np.isfinite(y._array)].sum() for y, dy in zip(ys, dys))
        self.rounding = float(8 * np.finfo(float).eps * size)
        self.wanted, self.x = list(wanted.values()), {name: x._array for name, x in wanted.items()}
        try:
            self.dx = {name: dx._array for name, dx in zip(wanted, self._backward(ys))}
        except ValueError as error:  # the engine refuses a gradient of the wrong shape
            if report := self._slip():
                raise GradcheckError(report) from error
            raise

    def _backward(self, ys: list[Tensor]) -> tuple[Tensor, ...]:
        live = [i for i, y in enumerate(ys) if y.requires_grad]
        upstream = [wrap(np.array(self.dys[i])) for i in live]
        return grad([ys[i] for i in live], self.wanted, upstream, materialize_grads=True)

    def _slip(self) -> str | None:
        return find_slip(lambda: self._backward(replay(self.function)))

    def failure(self, row: Comparison, name: str, place: Shape) -> GradcheckError:
        """The error for an element that disagrees. It leads with the slip, if that can be found."""
        symptom, report = row.describe(name, place), self._slip()
        return GradcheckError(
            f"{report}\n\nIn the whole function, {symptom}" if report else f"{symptom}\n{NO_SLIP}"
        )

    def element(self, name: str, place: Shape, eps: float = EPS) -> Comparison:
        return self._compare({name: 1.0}, place, eps)

    def direction(self, names: Iterable[str], eps: float = EPS) -> Comparison:
        """Along a random direction, in which every element of these tensors moves."""
        draws = {name: self.rng.uniform(-0.5, 0.5, self.x[name].shape) for name in names}
        return self._compare({name: u + np.copysign(0.5, u) for name, u in draws.items()}, ..., eps)

    def places(self, name: str, sample: int | None = None) -> Iterator[Shape]:
        x = self.x[name]
        for flat in range(x.size) if sample is None else self.rng.permutation(x.size)[:sample]:
            yield tuple(map(int, np.unravel_index(flat, x.shape)))

    def _compare(self, v: dict[str, Any], place: Any, eps: float) -> Comparison:
        start, sides = {name: np.array(self.x[name][place]) for name in v}, []
        try:
            for signed in (eps, -eps):
                for name, x in start.items():
                    self.x[name][place] = x + signed * v[name]
                sides.append([y._array.copy() for y in replay(self.function)])
        finally:
            for name, x in start.items():
                self.x[name][place] = x
        claimed, length = 0.0, 2 * eps
        with np.errstate(invalid="ignore", over="ignore"):
            # An element that is −∞ on both sides has not moved.
            rise = sum(
                (dy * np.where(a == b, 0, a - b)).sum() for dy, a, b in zip(self.dys, *sides)
            )
            for name, x in start.items():
                nudge = eps * v[name]
                step = np.where(np.isfinite(x), (x + nudge) - (x - nudge), 2 * nudge)  # as rounded
                if not step.all():
                    raise InputError(f"gradcheck: {name} is too large for a step of eps={eps}")
                claimed += (self.dx[name][place] * step).sum()
                length = length if place is ... else float(step)
        return Comparison(float(claimed / length), float(rise / length), self.rounding / eps)


def _check_inputs(wanted: dict[str, Any]) -> None:
    if not wanted:
        raise InputError("gradcheck: no input has requires_grad=True, so there is nothing to check")
    for name, x in wanted.items():
        if x._array.dtype != np.float64:
            raise InputError(
                f"gradcheck: {name} is {x._array.dtype}, whose rounding would drown the "
                "differences. Use float64 inputs, and .double() on a module"
            )
        if not x._array.flags.writeable:
            raise InputError(f"gradcheck: {name} is expanded or read-only. Use .contiguous()")


def _probe(function: Callable[..., Any], inputs: Any) -> Probe:
    inputs = [inputs] if isinstance(inputs, TensorBase) else list(inputs)
    return Probe(lambda: function(*inputs), {f"input {i}": x for i, x in enumerate(inputs)})


def gradient_error(
    function: Callable[..., Any], inputs: Any, *, sample: int | None = None
) -> float:
    """The worst difference between the two derivatives, relative to the largest derivative.

    `inputs` are float64 tensors or parameters. They are nudged in place, so `function(*inputs)`
    may also ignore its arguments and call a model. `sample` limits the elements tried in each.
    """
    probe = _probe(function, inputs)
    return worst_error([probe.element(x, at) for x in probe.x for at in probe.places(x, sample)])


def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = EPS,
    atol: float = ATOL,
    rtol: float = RTOL,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_batched_forward_grad: bool = False,
    check_forward_ad: bool = False,
    check_backward_ad: bool = True,
    fast_mode: bool = False,
    masked: bool | None = None,
) -> bool:
    """Check that |analytic − numeric| ≤ atol + rtol · |numeric| + rounding, for every element.

    The defaults are a thousand times tighter than PyTorch's, which let a 0.1% error through.
    `fast_mode` goes through an input's elements only if it fails along a random direction.
    The `GradcheckError` names the rule, the term and the kind of slip, as far as they can be told.
    """
    refuse_unsupported(
        "gradcheck",
        check_forward_ad=check_forward_ad or check_batched_forward_grad,
        check_backward_ad=not check_backward_ad,
    )
    probe = _probe(func, inputs)
    for name in probe.x:
        if fast_mode and probe.direction([name], eps).agrees(atol, rtol):
            continue
        for place in probe.places(name):
            if not (row := probe.element(name, place, eps)).agrees(atol, rtol):
                if raise_exception:
                    raise probe.failure(row, name, place)
                return False
    return True

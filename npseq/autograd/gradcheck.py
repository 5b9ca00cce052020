"""Checking a backward pass against central differences.

For a random upstream gradient dy, let L = Σ dy · f(x). Backward claims ∂L/∂xᵢ, and

    ∂L/∂xᵢ ≈ (L(x + ε eᵢ) − L(x − ε eᵢ)) / 2ε

needs only forward passes. dy must be random: with all ones, softmax would pass with zeros.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from npseq.autograd.entry import grad
from npseq.autograd.grad_mode import enable_grad
from npseq.autograd.graph import TensorBase, wrap
from npseq.errors import InputError, refuse_unsupported
from npseq.ops import random
from npseq.ops.operation import Array, Shape

if TYPE_CHECKING:
    from npseq.tensor import Tensor


class GradcheckError(RuntimeError):
    """Backward and central differences disagree."""


class Comparison(NamedTuple):
    """One element's two derivatives. `noise` bounds the rounding error of the numeric one."""

    input: int
    place: Shape
    analytic: float
    numeric: float
    noise: float

    @property
    def difference(self) -> float:
        difference = abs(self.analytic - self.numeric)
        return difference if difference == difference else np.inf  # NaN agrees with nothing

    def describe(self, name: str | None = None) -> str:
        return (
            f"the gradient of {name or f'input {self.input}'} at index {self.place} is wrong: "
            f"analytic {self.analytic:.10g}, numeric {self.numeric:.10g}"
        )


def results_of(output: Any) -> list[Tensor]:
    """The floating-point tensors in an output, however it is nested."""
    if isinstance(output, dict):
        output = list(output.values())
    if isinstance(output, tuple | list):
        return [tensor for part in output for tensor in results_of(part)]
    is_real = isinstance(output, TensorBase) and output._array.dtype.kind == "f"
    return [output] if is_real else []


@enable_grad()
def compare(
    function: Callable[..., Any], inputs: Any, eps: float = 1e-6, sample: int | None = None
) -> list[Comparison]:
    """Both derivatives for each element of each input that requires grad, or `sample` of each."""
    inputs = [inputs] if isinstance(inputs, TensorBase) else list(inputs)
    wanted = {x: i for i, x in enumerate(inputs) if isinstance(x, TensorBase) and x._requires_grad}
    _check_inputs(wanted)
    state, own = random.get_state(), np.random.default_rng(0)

    def run() -> list[Tensor]:
        try:
            return results_of(function(*inputs))
        finally:
            random.set_state(state)  # so that dropout draws the same mask at every call

    if not (ys := run()):
        raise InputError("gradcheck: the function returns no floating-point tensor to check")
    dys = [own.standard_normal(y._array.shape) for y in ys]
    live = [i for i, y in enumerate(ys) if y.requires_grad]
    upstream = [wrap(dys[i]) for i in live]
    analytic = grad([ys[i] for i in live], list(wanted), upstream, materialize_grads=True)
    size = sum(np.abs(dy * y._array)[np.isfinite(y._array)].sum() for y, dy in zip(ys, dys))
    noise = float(8 * np.finfo(float).eps * size / eps)
    return [
        Comparison(i, place, dx._array.item(place), _slope(run, dys, x._array, place, eps), noise)
        for (x, i), dx in zip(wanted.items(), analytic)
        for place in _places(x._array, sample, own)
    ]


def _check_inputs(wanted: dict[Any, int]) -> None:
    if not wanted:
        raise InputError("gradcheck: no input has requires_grad=True, so there is nothing to check")
    for x, i in wanted.items():
        if x._array.dtype != np.float64:
            raise InputError(
                f"gradcheck: input {i} is {x._array.dtype}, whose rounding would drown the "
                "differences. Use float64 inputs, and .double() on a module"
            )
        if not x._array.flags.writeable:
            raise InputError(f"gradcheck: input {i} is expanded or read-only. Use .contiguous()")


def _places(x: Array, sample: int | None, rng: np.random.Generator) -> Iterator[Shape]:
    for flat in range(x.size) if sample is None else rng.permutation(x.size)[:sample]:
        yield tuple(map(int, np.unravel_index(flat, x.shape)))


def _slope(
    run: Callable[[], Sequence[Tensor]], dys: list[Array], x: Array, place: Shape, eps: float
) -> float:
    value, sides, points = x[place], [], (x[place] + eps, x[place] - eps)
    try:
        for x[place] in points:
            sides.append([y._array.copy() for y in run()])
    finally:
        x[place] = value
    with np.errstate(invalid="ignore"):  # an element that is −∞ on both sides has not moved
        rise = sum((dy * np.where(a == b, 0, a - b)).sum() for dy, a, b in zip(dys, *sides))
        return float(rise / (points[0] - points[1])) if np.isfinite(value) else 0.0


def gradient_error(
    function: Callable[..., Any], inputs: Any, *, sample: int | None = None
) -> float:
    """The worst difference between the two derivatives, relative to the largest derivative.

    `inputs` are float64 tensors or parameters. They are nudged in place, so `function(*inputs)`
    may also ignore its arguments and call a model. `sample` limits the elements tried in each.
    """
    rows = compare(function, inputs, sample=sample)
    worst = max((row.difference for row in rows), default=0.0)
    if worst in (0, np.inf):
        return worst
    return worst / max(max(abs(row.analytic), abs(row.numeric), 1e6 * row.noise) for row in rows)


def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-8,
    rtol: float = 1e-6,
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
    """
    refuse_unsupported(
        "gradcheck",
        check_forward_ad=check_forward_ad or check_batched_forward_grad,
        check_backward_ad=not check_backward_ad,
    )
    for row in compare(func, inputs, eps):
        if not row.difference < atol + rtol * abs(row.numeric) + row.noise:
            if raise_exception:
                raise GradcheckError(f"gradcheck: {row.describe()}")
            return False
    return True

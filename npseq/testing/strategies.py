"""Hypothesis strategies for the inputs of a gradient check."""

from functools import cache

from npseq import Tensor
from npseq.errors import InputError
from npseq.ops.operation import Shape
from npseq.testing import registry
from npseq.testing.draw import SEEDS, Draw, Values

try:
    from hypothesis import strategies as st
except ImportError as error:
    raise ImportError(
        "npseq.testing's strategies need Hypothesis: pip install hypothesis"
    ) from error

_integers = cache(st.integers)
_VALUES = st.shared(st.integers(0, SEEDS).map(Values))  # one for each example, so nothing ties


def _choices(draw: st.DrawFn) -> Draw:
    return Draw(lambda low, high: draw(_integers(low, high)), draw(_VALUES))


def shapes(
    min_dims: int = 0, max_dims: int = 3, min_size: int = 0, max_size: int = 4
) -> st.SearchStrategy[Shape]:
    """Shapes. By default they include scalars, axes of length 1 and empty axes."""
    sizes = st.sampled_from(sorted(range(min_size, max_size + 1), key=lambda n: n == 0))
    return st.lists(sizes, min_size=min_dims, max_size=max(min_dims, max_dims)).map(tuple)


@st.composite
def tensors(
    draw: st.DrawFn,
    shape: Shape | st.SearchStrategy[Shape] | None = None,
    low: float = -2.0,
    high: float = 2.0,
) -> Tensor:
    """float64 tensors that require grad, in any layout, with values from `low` to `high`.

    No value is near 0, and no two of an example's values in one range are near each other, so
    `relu`, `abs`, `max` and `sort` of them are smooth. `shape` is a shape or a strategy for one.
    """
    if not low < high:
        raise InputError(f"tensors: low must be under high, got {low} and {high}")
    shape = shapes() if shape is None else shape
    shape = draw(shape) if isinstance(shape, st.SearchStrategy) else shape
    return _choices(draw).constant(tuple(shape), low, high).requires_grad_()


@st.composite
def sequences(draw: st.DrawFn, features: int, batch_first: bool = False) -> tuple[Tensor, Tensor]:
    """A padded batch (time, batch, features), and its ragged lengths. The padding is not zero."""
    steps, batch = draw(_integers(1, 5)), draw(_integers(1, 4))
    x = draw(tensors((batch, steps, features) if batch_first else (steps, batch, features)))
    return x, _choices(draw).lengths(batch, steps)


@st.composite
def cases(draw: st.DrawFn, name: str) -> registry.Case:
    """Valid calls of one of npseq's own operations, layers or models. Each has a `check()`."""
    registry.check_name(name)
    return registry.draw_case(name, _choices(draw))

"""Property-based tests of gradients, for npseq's operations and for your own.

    @given(testing.tensors())
    def test_cube(x):
        testing.check_gradients(Cube.apply, x)

The strategies need Hypothesis, which is imported at their first use. `check_gradients` does not.
"""

from typing import TYPE_CHECKING

from npseq.testing.property import KinkError, check_gradients

__all__ = ["KinkError", "cases", "check_gradients", "sequences", "shapes", "tensors"]

if TYPE_CHECKING:
    from npseq.testing.strategies import cases, sequences, shapes, tensors
else:

    def __getattr__(name: str) -> object:
        if name in __all__:
            from npseq.testing import strategies

            return getattr(strategies, name)
        raise AttributeError(f"module 'npseq.testing' has no attribute {name!r}", name=name)

"""The comparison itself notices each kind of difference."""

import pytest
from support.parity import assert_parity

import npseq


@pytest.mark.parametrize(
    "wrong",
    [
        lambda x: x + 1e-7,
        lambda x: x.unsqueeze(0),
        lambda x: x.float(),
        lambda x: x.detach(),
        lambda x: x + 1e-6 * (x - x.detach()),
        lambda x: x.detach() + (x - x.detach()).flip(0),
        lambda x: (x, x),
    ],
    ids=["value", "shape", "dtype", "no history", "gradient", "gradient's order", "structure"],
)
def test_a_difference_fails(wrong):
    def case(side):
        x = side.randn(3)
        return wrong(x) if side.torch is npseq else x * 1

    with pytest.raises(AssertionError):
        assert_parity(case)

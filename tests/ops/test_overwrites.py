"""Each operation's `reads` is true: after an overwrite, backward refuses or is still right."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import npseq
from npseq import nn, testing
from npseq.autograd.gradcheck import results_of
from npseq.testing import registry
from npseq.testing.property import seeded

# The other classes only call these.
NAMES = [
    name
    for name in registry.names()
    if name[0].islower() or issubclass(getattr(nn, name, object), (nn.RNNBase, nn.RNNCellBase))
]


def tensors_in(output):
    if isinstance(output, tuple | list):
        return [tensor for part in output for tensor in tensors_in(part)]
    return [output] if isinstance(output, npseq.Tensor) else []


def gradients(case, victim=None):
    """The gradients if one input or result is overwritten first, and how many those are."""
    trial = case.trial(np.float64)
    with seeded(0):
        output = trial()
    exposed = [*trial.tensors.values(), *tensors_in(output)]
    ys = [y for y in results_of(output) if y.requires_grad]
    if victim is not None and exposed[victim]._array.flags.writeable:
        target = exposed[victim].detach()
        target.copy_(target * -0.7 + 0.1 if target.is_floating_point() else target == 0)
    rng = np.random.default_rng(0)
    npseq.autograd.backward(ys, [npseq.from_numpy(np.array(rng.normal(size=y.shape))) for y in ys])
    return [x.grad.numpy() for x in trial.tensors.values() if x.grad is not None], len(exposed)


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=settings().max_examples // 25)
@given(data=st.data())
def test_backward_refuses_or_stays_right(name, data):
    case = data.draw(testing.cases(name))
    expected, count = gradients(case)
    for victim in range(count):
        try:
            got, _ = gradients(case, victim)
        except RuntimeError as error:
            assert "modified by an inplace operation" in str(error)
            continue
        for a, b in zip(got, expected, strict=True):
            np.testing.assert_allclose(a, b, rtol=1e-12, atol=1e-12, err_msg=f"tensor {victim}")

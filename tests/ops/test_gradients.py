"""The gradient property, for every entry of the registry."""

import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from npseq import testing
from npseq.testing import registry


@pytest.mark.parametrize("name", registry.names())
@settings(max_examples=settings().max_examples // 10)  # 10, or 1,000 in the deep profile
@given(data=st.data())
def test_gradient_property(name, data):
    case = data.draw(testing.cases(name))
    try:
        case.check()
    except testing.KinkError:
        if name[0].islower():  # an operation's inputs are drawn clear of its kinks
            raise
        reject()  # a ReLU or a maximum deep inside a layer cannot be steered clear of

import pytest

import npseq
from npseq import nn, study
from npseq.nn import functional as F
from npseq.ops.operation import OPERATIONS


class Double(npseq.autograd.Function):
    """y = 2x, so dx = 2 dy."""

    @staticmethod
    def forward(ctx, x):
        return 2 * x

    @staticmethod
    def backward(ctx, dy):
        return 2 * dy


def test_every_operation_has_a_derivation_and_its_source():
    for name, op in OPERATIONS.items():
        if op.forward.__module__.startswith("npseq."):
            explanation = study.explain(name)
            assert op.__doc__.splitlines()[0] in explanation.derivation
            assert '"""' not in explanation.source
            assert f"def {op.forward.__name__}(" in explanation.source
            for shown in str(explanation), explanation._repr_markdown_():
                assert explanation.derivation in shown and explanation.source in shown


@pytest.mark.parametrize(
    ("what", "name"),
    [
        (npseq.sum, "sum"),
        (F.cross_entropy, "cross_entropy"),
        (nn.LayerNorm, "layer_norm"),
        (nn.Conv1d(1, 1, 1), "convolution"),
        ("full-gru", "FullGRU"),
        (nn.LSTMCell, "LSTM"),
        (nn.RNN, "TanhRNN"),
        (nn.RNN(1, 1, nonlinearity="relu"), "ReluRNN"),
        (npseq.ones(1, requires_grad=True).exp(), "exp"),
        (Double, "Double"),
        (Double.apply(npseq.ones(1, requires_grad=True)), "Double"),
    ],
)
def test_ways_to_name_an_operation(what, name):
    explanation = study.explain(what)
    assert explanation.name == name and "def backward" in explanation.source


@pytest.mark.parametrize(
    ("what", "message"),
    [("softmx", "mean softmax"), (sum, "not an operation"), (npseq.ones(1), "no history")],
)
def test_what_is_no_operation_is_refused(what, message):
    with pytest.raises(ValueError, match=message):
        study.explain(what)

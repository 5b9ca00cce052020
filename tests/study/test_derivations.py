import pytest
from support.names import differentiable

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
        if op.is_own:
            explanation = study.explain(op if name[0].isupper() else name)  # "LSTM" is its cell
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
        (nn.Conv1d(1, 1, 1), "conv1d"),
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


@pytest.mark.parametrize(
    ("space", "name"), differentiable(), ids=lambda x: getattr(x, "__name__", x)
)
def test_every_differentiable_name_is_explained(space, name):
    explanation = study.explain(getattr(space, name))
    has_no_rule = name in ("Identity", "Sequential", "cpu", "__pos__")
    assert explanation.derivation and ("def backward" in explanation.source) != has_no_rule
    assert study.explain(name).name == explanation.name


def headings(what):
    lines = study.explain(what).derivation.splitlines()
    return {above for above, line in zip(lines, lines[1:]) if line and line == "-" * len(above)}


def test_what_is_composed_shows_itself_and_its_parts():
    explanation = study.explain(nn.TransformerEncoderLayer)
    assert nn.TransformerEncoderLayer.__doc__.splitlines()[0] in explanation.derivation
    assert explanation.source.startswith("class TransformerEncoderLayer")
    assert {"attention", "layer_norm", "linear", "relu", "gelu"} <= headings(explanation.name)
    assert headings("copy_") == {"assign"} and headings(npseq.Tensor.T) == {"permute"}
    assert headings(nn.Sequential(nn.Linear(1, 1), nn.Tanh())) == {"linear", "tanh"}


def test_a_model_shows_the_cell_that_it_has():
    parts = headings(npseq.models.RecurrentLanguageModel(5, 2, 2, cell="gru"))
    assert {"GRU", "embedding", "cross_entropy"} <= parts and "LSTM" not in parts


def test_explaining_draws_no_number_and_needs_no_recording():
    before = npseq.get_rng_state()
    with npseq.no_grad():
        assert "attention" in headings("MultiheadAttention")
    assert npseq.equal(npseq.get_rng_state(), before)


def test_what_has_no_derivative_is_refused():
    with pytest.raises(ValueError, match="argmax has no derivative"):
        study.explain("argmax")

from itertools import combinations
from xml.etree import ElementTree

import pytest

import npseq
from npseq import nn, study


def test_the_listing_shows_a_shared_tensor_once():
    x = npseq.ones(3, requires_grad=True)
    a = x.tanh()
    loss = (a * x + npseq.ones(3)).exp()
    loss.sum().backward()
    assert str(study.graph(loss, {"x": x, "a": a})).splitlines() == [
        "x               (3,)",
        "a = tanh(x)     (3,)",
        "%2 = mul(a, x)  (3,)",
        "%3 = add(%2)    (3,)",
        "%4 = exp(%3)    (3,)",
    ]


def test_a_recurrent_layer_is_one_step():
    rnn = nn.LSTM(2, 3)
    y, (h, _) = rnn(npseq.randn(50, 1, 2))
    steps = study.graph(y + h, rnn).steps
    assert [step.name or step.operation for step in steps] == [*rnn.state_dict(), "LSTM", "add"]
    assert steps[-2].shape == "(50, 1, 3), (1, 1, 3)"


def test_a_long_graph_is_cut_at_the_limit():
    y = x = npseq.ones(1, requires_grad=True)
    for _ in range(3000):
        y = y * x
    graph = study.graph(y)
    assert [step.operation for step in graph.steps] == ["", "...", *["mul"] * 100]
    assert len(graph.svg()) < 200_000


def test_no_boxes_overlap_and_names_stay_text():
    layer, name = nn.TransformerEncoderLayer(8, 2, 16), "<script>&猫"
    x = npseq.randn(3, 1, 8, requires_grad=True)
    graph = study.graph(layer(x), {name: x, **dict(layer.named_parameters())})
    svg = ElementTree.fromstring(graph.svg())
    assert name in [text.text for text in svg.findall("{*}text")]
    boxes = [[float(r.get(k)) for k in ("x", "y", "width")] for r in svg.findall("{*}rect")[1:]]
    assert len(boxes) == len(graph.steps)
    assert all(x >= 0 and x + width <= float(svg.get("width")) for x, _, width in boxes)
    for (x0, y0, width), (x1, y1, _) in combinations(sorted(boxes), 2):
        assert y0 != y1 or x0 + width < x1


def test_a_tensor_without_a_history_is_refused():
    with pytest.raises(ValueError, match="requires grad"):
        study.graph(npseq.ones(1))

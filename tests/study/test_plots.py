import warnings
from itertools import pairwise

import numpy as np
import pytest

import npseq
from npseq import study
from npseq.study import lettering

matplotlib = pytest.importorskip("matplotlib")
# An old matplotlib calls a new pyparsing by names that it has deprecated.
pytestmark = pytest.mark.filterwarnings("error", "ignore::DeprecationWarning:matplotlib")


@pytest.fixture
def ax():
    from matplotlib.figure import Figure

    settings = dict(dict.items(matplotlib.rcParams))
    yield Figure(layout="constrained").subplots()
    assert dict(dict.items(matplotlib.rcParams)) == settings


def drawn(ax):
    ax.figure.draw_without_rendering()
    return [label.get_text() for label in ax.get_xticklabels()]


def test_gradient_norms_skip_padding_and_survive_any_size(ax):
    da = np.array([[3e-200, 4e-200], [-2, np.nan], [0, 0], [3e200, 4e200]])
    assert study.plot_gradients({"RNN": da}, ax=ax) is ax
    np.testing.assert_allclose(ax.lines[0].get_ydata(), [5e-200, 2, np.nan, 5e200])
    assert ax.get_yscale() == "log"


def test_learning_curves_take_tensors_and_their_own_steps(ax):
    losses = [npseq.tensor(v, requires_grad=True) for v in (2.0, 1.0)]
    study.plot_learning_curves({r"$\oops$": losses, "held out": {2: 1.5}}, ylabel="$^$", ax=ax)
    drawn(ax)
    assert [line.get_xydata().tolist() for line in ax.lines] == [[[1, 2], [2, 1]], [[2, 1.5]]]


def test_dollars_and_white_space_are_drawn_as_text(ax):
    weights = npseq.rand(2, 4, requires_grad=True)
    study.plot_attention(weights, [r"$\oops$", "$", " ", "\n"], ["$^$", "b"], ax=ax)
    assert drawn(ax) == [r"$\oops$", "$", "␣", "↵"]
    np.testing.assert_array_equal(ax.images[0].get_array(), weights.detach().numpy())


def test_chinese_is_drawn_with_an_installed_font(ax):
    if not any(lettering._drawn_by(path, {"猫"}) for _, path in lettering._installed()):
        pytest.skip("no Chinese font is installed")
    study.plot_gates(np.eye(2), ["猫", "cat"], name="更新门", ax=ax)
    assert drawn(ax) == ["猫", "cat"]  # a missing glyph would warn


def test_without_a_chinese_font_there_is_one_hint(ax, monkeypatch):
    monkeypatch.setattr(lettering, "_installed", list)
    lettering._hint_once.cache_clear()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        study.plot_attention(np.eye(2), ["猫", "cat"], ["一", "只"], ax=ax)
        assert drawn(ax) == ["□", "cat"]
    assert len(caught) == 1 and "Noto" in str(caught[0].message)


@pytest.mark.parametrize(
    "tokens", [["a"] * 30, ["elephant"] * 6, ["elephant"] * 12, ["word"] * 300]
)
def test_tokens_do_not_overlap(ax, tokens):
    drawn(study.plot_gates(np.zeros((len(tokens), 3)), tokens, ax=ax))
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    assert len(boxes) >= min(len(tokens), 20)
    assert not any(a.overlaps(b) for a, b in pairwise(boxes))


def test_signed_values_get_a_centred_scale(ax):
    study.plot_gates([[-0.5], [3.0]], "ab", ax=ax)
    study.plot_positions(np.zeros((4, 2)), ax=ax)
    assert [image.get_clim() for image in ax.images] == [(-3, 3), (-1, 1)]


def test_tokens_must_match_the_values(ax):
    with pytest.raises(ValueError, match=r"\(2, 3\), got shape \(3, 2\)"):
        study.plot_attention(np.ones((3, 2)), "abc", "ab", ax=ax)
    with pytest.raises(ValueError, match="one sequence"):
        study.plot_gates(np.ones((3, 1, 2)), "abc", ax=ax)


def test_the_legend_has_every_named_curve(ax):
    ax.plot([1, 2], label="mine")
    study.plot_learning_curves({"_first": [2, 1], "a": [1, 1]}, ax=ax)
    study.plot_learning_curves([3, 3], ax=ax)
    study.plot_learning_curves({"_later": [2, 1]}, ax=ax)
    shown = [text.get_text() for text in ax.get_legend().get_texts()]
    assert shown == ["_first", "a", "_later", "mine"]


def test_of_many_units_those_that_vary_most_come_first(ax):
    values = np.full((3, 128), 0.5)
    values[0, [90, 7, 40]] = 1.0, 0.1, 0.7
    values[2] = np.nan  # padding
    study.plot_gates(values, "abc", units=3, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["90", "7", "40"]
    study.plot_gates(values, "abc", units=[40, 0], ax=ax)
    study.plot_gates(values, "abc", ax=ax)
    assert ax.images[1].get_array()[:, 0].tolist() == [0.7, 0.5]
    assert ax.images[2].get_array().shape == (16, 3)
    with pytest.raises(ValueError, match="from 0 to 127"):
        study.plot_gates(values, "abc", units=[128], ax=ax)
    with pytest.raises(ValueError, match=r'SOS or EOS.*trace\["ids"\]'):
        study.plot_gates(values, "ab", ax=ax)


def test_the_grid_has_each_head_of_each_layer_in_its_place():
    from matplotlib import pyplot

    weights = np.random.default_rng(0).random((2, 3, 2, 4))
    figure = study.plot_heads(list(weights), ["a", "$b$", "c", "d"], ["x", "y"])
    pyplot.close(figure)
    axes = np.reshape(figure.axes[:6], (2, 3))
    for place, ax in np.ndenumerate(axes):
        assert ax.get_title() == "layer {}, head {}".format(*place)
        np.testing.assert_array_equal(ax.images[0].get_array(), weights[place])
    assert drawn(axes[1, 2]) == ["a", "$b$", "c", "d"]
    assert [label.get_text() for label in axes[1, 0].get_yticklabels()] == ["x", "y"]
    with pytest.raises(ValueError, match=r"\(heads, 4, 4\)"):
        study.plot_heads(weights[0], "abcd")

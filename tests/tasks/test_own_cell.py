"""Training with a cell that the user wrote, and opening the model again."""

import pytest
from support import own_cells
from support.data_files import small, write

from npseq import nn, study, tasks
from npseq.cli import main
from npseq.nn.cells import RNNCellBase

LINES = ["the good cat", "Ada saw one two"]


class Layer(nn.RNNBase):
    cell = own_cells.PeepholeLSTM


class Step(RNNCellBase):
    cell = own_cells.GRU


def train(task, folder, **options):
    options = {"epochs": 2, **small(), **options}
    return tasks.train(task, write(task, folder, 24), folder / "m", **options)


@pytest.mark.parametrize("task", ["classify", "tag", "lm", "translate"])
@pytest.mark.parametrize("kind", [own_cells.MinGRU, Layer, Step])
def test_it_trains_and_opens_again_with_its_class(task, kind, tmp_path):
    trained, loaded = train(task, tmp_path, model=kind), tasks.load(tmp_path / "m", kind)
    cells = {layer.cell for layer in loaded.model.modules() if isinstance(layer, nn.RNNBase)}
    assert cells == {getattr(kind, "cell", kind)}
    assert loaded.predict(LINES) == trained.predict(LINES)
    assert kind.__name__ in study.inspect(loaded, LINES[0]).html


def test_a_copy_of_the_gru_learns_what_the_gru_does(tmp_path):
    options = {"bidirectional": True, "layers": 2}
    own, usual = (train("classify", tmp_path, model=m, **options) for m in (own_cells.GRU, nn.GRU))
    assert own.history[-1] == pytest.approx(usual.history[-1], rel=1e-4)
    assert tasks.load(tmp_path / "m").settings.model == "gru"


def test_a_translator_takes_it_beside_a_kind_of_attention(tmp_path):
    model = train("translate", tmp_path, model="attention-before", cell=Layer).model
    assert model.attend == "before" and type(model.decoder) is Layer
    with pytest.raises(ValueError, match="both choose"):
        train("translate", tmp_path, model=Layer, cell="gru")


def test_a_run_resumes_with_the_class(tmp_path):
    train("lm", tmp_path, model=Layer)
    with pytest.raises(ValueError, match="your own cell, Layer"):
        train("lm", tmp_path, epochs=3, resume=True)
    assert len(train("lm", tmp_path, model=Layer, epochs=3, resume=True).history) == 3


def test_a_missing_or_another_class_is_named(tmp_path, capsys):
    train("classify", tmp_path, model=own_cells.MinGRU)
    assert main(["inspect", str(tmp_path / "m"), "good", "--out", str(tmp_path / "p.html")]) == 1
    assert "tasks.load(path, model=MinGRU)" in capsys.readouterr().err
    with pytest.raises(ValueError, match="with MinGRU, not with HalfRecurrent"):  # the same shapes
        tasks.load(tmp_path / "m", own_cells.HalfRecurrent)
    with pytest.raises(ValueError, match=r"(?s)does not fit MinGRU.*weight_ih"):
        tasks.load(tmp_path / "m", type("MinGRU", (own_cells.GRU,), {}))


@pytest.mark.parametrize(
    ("model", "message"),
    [(nn.Linear, "subclass of Cell"), (Layer(2, 2), "not an instance"), ("own:X", "only a name")],
)
def test_what_is_no_cell_is_refused(model, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        train("classify", tmp_path, model=model)

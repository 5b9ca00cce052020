"""The rule that chooses the widths, the batch, the learning rate and the dropout."""

import random
from dataclasses import asdict

import pytest
from support.data_files import write

from npseq import tasks
from npseq.tasks.origins import TASKS
from npseq.tasks.train_and_load import _Run

CHOSEN = ("embedding", "hidden", "batch_size", "lr", "dropout", "adversarial")


def choices(model):
    return {name: asdict(model.settings)[name] for name in CHOSEN}


@pytest.fixture
def plan(monkeypatch):
    """The settings that a run would train with."""
    monkeypatch.setattr(_Run, "learn", lambda run: None)
    return lambda *args, **options: tasks.train(*args, quiet=True, **options).settings


def letters(folder, count):
    path = folder / f"{count}.txt"
    path.write_text("".join(random.Random(0).choices("abcdefgh \n", k=count)))
    return path


def test_more_time_buys_a_wider_model_on_a_lower_rate(plan, tmp_path):
    file = letters(tmp_path, 600_000)
    short, usual, long = (plan("lm", file, minutes=m) for m in (3 / 16, 3, 3 * 16))
    assert [(s.embedding, s.hidden) for s in (short, usual, long)] == [
        (32, 128),
        (64, 256),
        (128, 512),
    ]
    assert short.lr > usual.lr > long.lr
    assert short.batch_size < usual.batch_size
    assert plan("lm", file) == usual


def test_a_small_file_gets_a_narrow_model_and_more_dropout_however_long_the_time(plan, tmp_path):
    small, large = (plan("lm", letters(tmp_path, n), minutes=3) for n in (1000, 2_000_000))
    assert small.hidden < large.hidden and small.batch_size < large.batch_size
    assert small.dropout > 0.2 and large.dropout == 0
    assert plan("lm", letters(tmp_path, 1000), minutes=300).hidden == small.hidden


def test_a_costly_model_is_known_to_get_fewer_passes(plan, tmp_path):
    file = letters(tmp_path, 1_000_000)
    assert plan("lm", file, layers=3).batch_size < plan("lm", file).batch_size


@pytest.mark.parametrize("task", ["classify", "tag"])
def test_only_a_text_that_is_read_often_is_trained_on_adversarially(task, plan, tmp_path):
    file = write(task, tmp_path)
    assert plan(task, file).adversarial > 0 and plan(task, file, epochs=3).adversarial == 0
    assert plan(task, file, epochs=3, adversarial=0.2).adversarial == 0.2


@pytest.mark.parametrize(
    ("name", "value"), list(zip(CHOSEN, (10, 300, 1000, 0.5, 0.9, 0.0), strict=True))
)
def test_an_option_that_is_given_wins(name, value, plan, tmp_path):
    assert getattr(plan("classify", write("classify", tmp_path), **{name: value}), name) == value


def test_one_given_width_leaves_the_other_and_the_rate_as_usual(plan, tmp_path):
    settings = plan("lm", write("lm", tmp_path), hidden=100)
    usual = TASKS["lm"].defaults(settings)
    assert (settings.embedding, settings.lr) == (usual["embedding"], usual["lr"])


@pytest.mark.parametrize("heads", [1, 3, 4, 5, 32, 64])
def test_the_width_fits_the_heads(heads, plan, tmp_path):
    settings = plan("lm", letters(tmp_path, 1000), model="transformer", heads=heads)
    assert settings.hidden % heads == 0


@pytest.mark.parametrize("task", TASKS)
def test_a_run_that_goes_on_keeps_its_choices(task, plan, monkeypatch, tmp_path):
    file, out = write(task, tmp_path, 200), tmp_path / "m"
    afresh = plan(task, file, epochs=500)
    monkeypatch.undo()
    first = tasks.train(task, file, out, epochs=1, quiet=True)
    assert afresh.dropout != first.settings.dropout or afresh.hidden != first.settings.hidden
    monkeypatch.setattr(_Run, "learn", lambda run: None)
    resumed = tasks.train(task, file, out, epochs=500, resume=True, quiet=True)
    assert choices(resumed) == choices(first) == choices(tasks.load(out))


@pytest.mark.parametrize("seed", range(5))
def test_three_lines_are_enough_to_learn_from(seed, tmp_path):
    (file := tmp_path / "few.csv").write_text(
        "label,text\nup,a bright day\ndown,a grey day\nup,bright sky\n"
    )
    model = tasks.train("classify", file, epochs=40, seed=seed, quiet=True)
    assert model.predict(["very grey", "bright"]) == ["down", "up"]

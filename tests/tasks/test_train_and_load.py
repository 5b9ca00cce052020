"""Model files, repeating and resuming."""

import itertools
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.data_files import small, write

import npseq
from npseq import tasks
from npseq.tasks.train_and_load import TASKS


def same_weights(a, b):
    pairs = zip(a.model.state_dict().values(), b.model.state_dict().values(), strict=True)
    return all(npseq.equal(*pair) for pair in pairs)


def interrupt_at(step, task, monkeypatch):
    steps, loss = itertools.count(1), TASKS[task].loss

    def pressing(self, batch):
        if next(steps) == step:
            signal.raise_signal(signal.SIGINT)
        return loss(self, batch)

    monkeypatch.setattr(TASKS[task], "loss", pressing)


def test_the_seed_decides_the_run(tmp_path):
    file = write("classify", tmp_path)
    a, b, c = (tasks.train("classify", file, epochs=2, seed=s, **small()) for s in (1, 1, 2))
    assert same_weights(a, b) and not same_weights(a, c)


@pytest.mark.parametrize("step", [1, 6])
@pytest.mark.parametrize(("task", "model"), [*((t, None) for t in TASKS), ("translate", "hard")])
def test_a_run_resumes_exactly_after_ctrl_c(task, model, step, tmp_path, monkeypatch):
    file, out = write(task, tmp_path), tmp_path / "m"
    options = {"epochs": 3, "batch_size": 3 if task == "lm" else 10, "dropout": 0.2, **small(model)}
    options["seed"] = 1  # one under which the best weights come after the interruption
    whole = tasks.train(task, file, **options)

    interrupt_at(step, task, monkeypatch)
    with pytest.raises(KeyboardInterrupt, match="--resume"):
        tasks.train(task, file, out, **options)
    assert not same_weights(tasks.load(out), whole)
    npseq.manual_seed(99)
    tasks.train(task, file, out, resume=True, quiet=True)
    assert same_weights(tasks.load(out), whole) and tasks.load(out).history == whole.history


@pytest.mark.slow
def test_a_run_resumes_exactly_after_being_killed(tmp_path):
    file, out = write("classify", tmp_path, 3000), tmp_path / "m"
    eager = "from npseq import cli, tasks; tasks.trainer.CHECKPOINT_SECONDS = 0; cli.main()"
    command = [sys.executable, "-c", eager, "train", "classify", file, "--out", out, "--quiet"]
    with subprocess.Popen([*command, "--epochs", "8"]) as process:
        while not out.exists() and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    assert npseq.load(out)["training"]["position"]["progress"] < 1
    resumed = tasks.train("classify", file, out, resume=True, quiet=True)
    whole = tasks.train("classify", file, epochs=8, quiet=True)
    assert same_weights(resumed, whole) and resumed.history == whole.history


def test_a_finished_run_can_be_given_more_epochs_but_no_other_model_or_data(tmp_path):
    file, out = write("classify", tmp_path), tmp_path / "m"
    first = tasks.train("classify", file, out, epochs=2, **small())
    assert same_weights(tasks.train("classify", file, out, resume=True, **small()), first)
    longer = tasks.train("classify", file, out, resume=True, epochs=3, **small())
    assert [entry["epoch"] for entry in longer.history] == [1, 2, 3]
    with pytest.raises(ValueError, match="--hidden 8, not 9"):
        tasks.train("classify", file, out, resume=True, hidden=9)
    with pytest.raises(ValueError, match="other data"):
        tasks.train("classify", write("classify", tmp_path, 41), out, resume=True)


def test_a_diverging_run_leaves_a_model_that_works_and_spares_an_earlier_one(tmp_path):
    file, out = write("classify", tmp_path), tmp_path / "m"
    options = {"epochs": 3, "batch_size": 4, **small()}
    with pytest.raises(FloatingPointError, match="diverged"):
        tasks.train("classify", file, out, lr=1e9, **options)
    assert tasks.load(out).evaluate(file)["loss"] < 1
    good = tasks.train("classify", file, out, **options)
    with pytest.raises(FloatingPointError, match="diverged"):
        tasks.train("classify", file, out, lr=1e9, **options)
    assert same_weights(tasks.load(out), good)


def test_only_a_model_is_overwritten(tmp_path):
    file = write("classify", tmp_path)
    npseq.save({"weight": npseq.ones(2)}, tmp_path / "tensors")
    (tmp_path / "empty").touch()
    for out in (file, tmp_path / "tensors", tmp_path / "empty"):
        before = out.read_bytes()
        with pytest.raises(ValueError, match="not overwritten"):
            tasks.train("classify", file, out, epochs=1)
        assert out.read_bytes() == before


def test_a_stored_file_of_format_1_still_loads():
    model = tasks.load(Path(__file__).with_name("format-1.npseq"))
    assert model.predict(["a good film", "a bad film"]) == ["pos", "neg"]


def test_a_later_format_is_refused(tmp_path):
    npseq.save({"npseq_model": 2}, tmp_path / "m")
    with pytest.raises(ValueError, match="format 2, .* upgrade"):
        tasks.load(tmp_path / "m")

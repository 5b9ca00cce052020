"""Model files, repeating and resuming."""

import itertools
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.data_files import small, write

import npseq
from npseq import tasks
from npseq.tasks.train_and_load import TASKS
from npseq.text import DataWarning
from npseq.utils.serialization import draft_prefix

HERE = Path(__file__).parent


def names_in(folder):
    return {path.name for path in folder.iterdir()} - {"reviews.csv"}


def same_weights(a, b):
    pairs = zip(a.model.state_dict().values(), b.model.state_dict().values(), strict=True)
    return all(npseq.equal(*pair) for pair in pairs)


def at_step(step, action, monkeypatch, task="classify"):
    steps, loss = itertools.count(1), TASKS[task].loss

    def acting(self, batch):
        if next(steps) == step:
            action()
        return loss(self, batch)

    monkeypatch.setattr(TASKS[task], "loss", acting)


def interrupt_at(step, task, monkeypatch):
    at_step(step, lambda: signal.raise_signal(signal.SIGINT), monkeypatch, task)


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
    with pytest.raises(ValueError, match="unfinished.*m.checkpoint"):
        tasks.load(out)
    with pytest.warns(DataWarning, match="unfinished"):
        assert len(tasks.load(f"{out}.checkpoint").history) < len(whole.history)
    npseq.manual_seed(99)
    tasks.train(task, file, out, resume=True, quiet=True)
    assert same_weights(tasks.load(out), whole) and tasks.load(out).history == whole.history


@pytest.mark.slow
def test_stopped_at_any_moment_a_run_spares_the_earlier_model_and_resumes(tmp_path):
    file, out, rng = write("classify", tmp_path, 1500), tmp_path / "m", random.Random(0)
    tasks.train("classify", file, out, epochs=1, seed=1, **small())
    earlier, began = out.read_bytes(), time.monotonic()
    whole = tasks.train("classify", file, epochs=8, quiet=True)
    seconds = time.monotonic() - began
    eager = "from npseq import cli, tasks; tasks.trainer.CHECKPOINT_SECONDS = 0; cli.main()"
    command = [sys.executable, "-c", eager, "train", "classify", file, "--out", out, "--quiet"]
    for trial in range(8):
        out.write_bytes(earlier)
        with subprocess.Popen([*command, "--epochs", "8"]) as process:
            while names_in(tmp_path) <= {"m", "m.lock"} and process.poll() is None:
                time.sleep(0.005)
            time.sleep(rng.random() ** 2 * seconds)
            process.send_signal(signal.SIGINT) if trial % 2 else process.kill()
        assert out.read_bytes() == earlier or same_weights(tasks.load(out), whole)
        resumed = tasks.train("classify", file, out, resume=True, epochs=8, quiet=True)
        assert same_weights(resumed, whole) and resumed.history == whole.history
        assert names_in(tmp_path) == {"m"}


def test_a_run_stopped_before_its_first_checkpoint_starts_again(tmp_path, monkeypatch):
    def press():
        raise KeyboardInterrupt

    file, out = write("classify", tmp_path), tmp_path / "m"
    tasks.train("classify", file, out, epochs=1, seed=1, **small())
    earlier = out.read_bytes()
    at_step(1, press, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        tasks.train("classify", file, out, epochs=2, **small())
    assert out.read_bytes() == earlier
    resumed = tasks.train("classify", file, out, resume=True, epochs=2, **small())
    assert same_weights(resumed, tasks.train("classify", file, epochs=2, **small()))


def test_forgetting_to_resume_loses_nothing(tmp_path, monkeypatch):
    file, out = write("classify", tmp_path), tmp_path / "m"
    interrupt_at(5, "classify", monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        tasks.train("classify", file, out, epochs=9, **small())
    first = (tmp_path / "m.checkpoint").read_bytes()
    for _ in range(2):
        interrupt_at(1, "classify", monkeypatch)
        with pytest.warns(DataWarning, match="m.earlier"), pytest.raises(KeyboardInterrupt):
            tasks.train("classify", file, out, epochs=9, **small())
        assert (tmp_path / "m.earlier").read_bytes() == first
    tasks.train("classify", file, out, resume=True, quiet=True)
    assert names_in(tmp_path) == {"m"}


def test_a_second_run_is_refused_and_disturbs_nothing(tmp_path, monkeypatch):
    def second():
        before = names_in(tmp_path)
        with pytest.raises(ValueError, match="another run is writing"):
            tasks.train("classify", file, out, epochs=1)
        assert names_in(tmp_path) == before != set()

    file, out = write("classify", tmp_path), tmp_path / "m"
    at_step(1, second, monkeypatch)
    tasks.train("classify", file, out, epochs=1, **small())
    assert names_in(tmp_path) == {"m"}


def test_only_its_own_drafts_are_cleared(tmp_path):
    ours, other = (Path(draft_prefix(tmp_path / name) + "00.tmp") for name in ("m.checkpoint", "n"))
    ours.touch()
    other.touch()
    tasks.train("classify", write("classify", tmp_path), tmp_path / "m", epochs=1, **small())
    assert names_in(tmp_path) == {"m", other.name}


@pytest.mark.filterwarnings("ignore:could not write")
@pytest.mark.parametrize(("name", "times"), [("m.checkpoint", 10**9), ("m", 1), ("m", 10**9)])
def test_a_refused_rename_loses_nothing(name, times, tmp_path, monkeypatch):
    def refusing(source, target):
        if Path(target).name == name and next(tries) < times:
            raise PermissionError(13, "Access is denied")
        rename(source, target)

    file, out, rename, tries = (
        write("classify", tmp_path),
        tmp_path / "m",
        os.replace,
        itertools.count(),
    )
    monkeypatch.setattr(os, "replace", refusing)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    monkeypatch.setattr(tasks.trainer, "CHECKPOINT_SECONDS", 0)
    if name == "m" and times > 1:
        with pytest.raises(OSError, match="finished model is in .*m.checkpoint"):
            tasks.train("classify", file, out, epochs=60, **small())
        out = tmp_path / "m.checkpoint"
    else:
        tasks.train("classify", file, out, epochs=60, **small())
    assert next(tries) and tasks.load(out).finished and names_in(tmp_path) == {out.name}


@pytest.fixture
def costs(monkeypatch):
    """A clock that moves only by what a step, an example to validate and a text to cut cost."""
    costs = SimpleNamespace(now=0.0, loss=0.1, validate=0.0, tidy=0.0)
    for module in ("base_task", "trainer", "train_and_load"):
        clock = SimpleNamespace(monotonic=lambda: costs.now)
        monkeypatch.setattr(f"npseq.tasks.{module}.time", clock)

    def charge(owner, name, cost):
        def charged(self, argument):
            costs.now += cost(argument)
            return method(self, argument)

        method = getattr(owner, name)
        monkeypatch.setattr(owner, name, charged)

    charge(TASKS["classify"], "loss", lambda _: costs.loss)
    charge(TASKS["classify"], "validate", lambda examples: costs.validate * len(examples))
    charge(tasks.tokenizer.Tokenizer, "_normal", lambda _: costs.tidy)
    return costs


@pytest.mark.parametrize(("step", "validate"), [(2.0, 0.0), (0.2, 0.2)])
@pytest.mark.filterwarnings("ignore:.*flatters")
def test_slow_steps_and_a_large_validation_file_fit_the_minutes(costs, step, validate, tmp_path):
    file, costs.loss, costs.validate = write("classify", tmp_path, 1000), step, validate
    options = {"minutes": 1, "epochs": 999, "batch_size": 64, "adversarial": 0, **small()}
    model = tasks.train("classify", file, valid=file, **options)
    assert 50 < costs.now <= 60 and model.history[-1]["epoch"] > 1


@pytest.mark.parametrize(("step", "tidy"), [(0.1, 20), (0.1, 9.9), (15, 0)])
def test_with_no_time_to_train_nothing_is_written(costs, step, tidy, tmp_path):
    file, costs.loss, costs.tidy = write("classify", tmp_path, 1000), step, tidy  # six words
    with pytest.raises(ValueError, match="no time is left to train"):
        tasks.train("classify", file, tmp_path / "m", minutes=1, **small())
    assert names_in(tmp_path) == set()


def test_a_finished_run_can_be_given_more_epochs_but_no_other_model_or_data(tmp_path):
    file, out = write("classify", tmp_path), tmp_path / "m"
    first = tasks.train("classify", file, out, epochs=2, **small())
    assert same_weights(tasks.train("classify", file, out, resume=True, **small()), first)
    longer = tasks.train("classify", file, out, resume=True, epochs=3, **small())
    assert [entry["epoch"] for entry in longer.history] == [1, 2, 3]
    with pytest.raises(ValueError, match="--hidden 8, not 9. It is finished.*start afresh"):
        tasks.train("classify", file, out, resume=True, hidden=9)
    with pytest.raises(ValueError, match="other data"):
        tasks.train("classify", write("classify", tmp_path, 41), out, resume=True)


def test_going_on_from_a_finished_run_repeats(tmp_path):
    file, histories = write("classify", tmp_path), []
    for seed in (1, 2):
        tasks.train("classify", file, out := tmp_path / f"m{seed}", epochs=1, **small())
        npseq.manual_seed(seed)
        histories.append(tasks.train("classify", file, out, resume=True, epochs=3).history)
    assert histories[0] == histories[1]


@pytest.mark.parametrize(("step", "left"), [(1, {"m"}), (30, {"m", "m.checkpoint"})])
def test_a_diverging_run_spares_the_model_and_keeps_its_best(step, left, tmp_path, monkeypatch):
    def diverge():
        raise FloatingPointError("diverged")

    file, out = write("classify", tmp_path), tmp_path / "m"
    tasks.train("classify", file, out, epochs=1, **small())
    earlier = out.read_bytes()
    at_step(step, diverge, monkeypatch)
    with pytest.raises(FloatingPointError, match="diverged"):
        tasks.train("classify", file, out, epochs=9, batch_size=4, **small())
    assert out.read_bytes() == earlier and names_in(tmp_path) == left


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
    model = tasks.load(HERE / "format-1.npseq")
    assert model.finished and model.predict(["a good film", "a bad film"]) == ["pos", "neg"]


def test_an_unfinished_file_of_format_1_resumes_on_its_own_data_only(tmp_path):
    out = shutil.copy(HERE / "format-1-unfinished.npseq", tmp_path / "m")
    with pytest.warns(DataWarning, match="unfinished"):
        earlier = tasks.load(out).history
    with pytest.raises(ValueError, match="other data"):
        tasks.train("classify", write("classify", tmp_path, 41), out, resume=True)
    tasks.train("classify", write("classify", tmp_path), out, resume=True, quiet=True)
    model = tasks.load(out)
    assert model.finished and len(model.history) == 4 and model.history[:1] == earlier


def test_a_stored_file_of_format_2_still_loads():
    model = tasks.load(HERE / "format-2.npseq")
    assert model.predict(["one", "two"]) == ["Eins, bitte!", "Zwei, bitte!"]
    assert model.tokenize("tone") == [" t", "o", "ne"]


def test_a_later_format_is_refused(tmp_path):
    npseq.save({"npseq_model": 4}, tmp_path / "m")
    with pytest.raises(ValueError, match="format 4, .* upgrade"):
        tasks.load(tmp_path / "m")

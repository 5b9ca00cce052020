"""Programs written for PyTorch, in the idioms of its tutorials, run unchanged."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.parity import pytorch
from support.scripts import npseq_run

HERE = Path(__file__).parent
NOTES = HERE.parents[2] / "shared" / "notes" / "programs"
PROGRAMS = ["word_language_model", "attention_decoder", "transformer_from_linear", "small_gpt"]
SEEDED = [
    "character_mlp",
    "gpt_trainer",
    "rotary_transformer",
    "gated_recurrence",
    "logged_classifier",
]


def losses(output):
    return [float(value) for value in re.findall(r"^loss (\S+)", output, re.MULTILINE)]


def output_of(script, *args):
    result = npseq_run(script, *args)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@pytest.mark.parametrize("name", PROGRAMS)
def test_learns_with_dropout_in_float32(name):
    curve = losses(output_of(HERE / f"{name}.py"))
    assert len(curve) == 50
    assert np.mean(curve[-5:]) < 0.8 * curve[0]


@pytest.mark.parametrize("name", PROGRAMS)
def test_fifty_steps_give_pytorchs_losses(name, tmp_path, monkeypatch, capsys):
    pytorch()
    script, weights = str(HERE / f"{name}.py"), str(tmp_path / "start.safetensors")
    output_of(script, "--steps", 0, "--double", "--save", weights)
    args = ["--double", "--dropout", "0", "--load", weights]
    ours = losses(output_of(script, *args))

    monkeypatch.syspath_prepend(HERE)
    monkeypatch.setattr(sys, "argv", [script, *args])
    runpy.run_path(script, run_name="__main__")
    assert len(ours) == 50
    np.testing.assert_allclose(ours, losses(capsys.readouterr().out), rtol=0, atol=1e-6)


def words_and_numbers(output):
    number = r"-?\d+\.\d+(?:e-?\d+)?"
    return re.sub(number, "#", output), [float(value) for value in re.findall(number, output)]


@pytest.mark.parametrize("name", SEEDED)
def test_the_seed_alone_gives_pytorchs_output(name, tmp_path, monkeypatch, capsys, request):
    script = str(HERE / f"{name}.py")
    if is_logged := name == "logged_classifier":
        tensorboardX = pytest.importorskip("tensorboardX")
    monkeypatch.chdir(tmp_path)
    output = output_of(script)
    curve = losses(output)
    assert len(curve) >= 30 and np.mean(curve[-5:]) < 0.7 * curve[0]
    if is_logged:
        (events,) = (tmp_path / "runs").iterdir()
        assert all(np.float32(loss).tobytes() in events.read_bytes() for loss in curve)
        # PyTorch's own writer needs all of TensorBoard, and has no part in the losses.
        monkeypatch.setitem(sys.modules, "torch.utils.tensorboard", tensorboardX)

    threads = pytorch().get_num_threads()
    request.addfinalizer(lambda: pytorch().set_num_threads(threads))
    pytorch().set_num_threads(1)  # more only slow work this small
    runpy.run_path(script, run_name="__main__")
    (words, ours), (their_words, theirs) = map(words_and_numbers, (output, capsys.readouterr().out))
    assert words == their_words
    np.testing.assert_allclose(ours, theirs, rtol=1e-3)


@pytest.mark.slow
@pytest.mark.skipif(not NOTES.is_dir(), reason="the notes' programs are not beside the project")
@pytest.mark.parametrize("name", ["textrnn", "textcnn", "textlstm", "bilstm"])
def test_the_notes_programs_print_pytorchs_losses(name, tmp_path, monkeypatch):
    pytorch()
    monkeypatch.setenv("PYTHONHASHSEED", "0")  # they number their words in the order of a set
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # more threads only slow work this small
    script = tmp_path / "seeded.py"
    source = (NOTES / f"{name}.py").read_text("utf-8")
    script.write_text(f"import torch; torch.manual_seed(1)\n{source}", "utf-8")
    ours, theirs = (
        np.array(re.findall(r"Epoch:? (\d+) \w+ ?= +(\S+)", output), float)
        for output in (
            output_of(script),
            subprocess.check_output([sys.executable, script], text=True),
        )
    )
    assert ours[-1, 0] == 5000
    if name == "bilstm":  # its training magnifies rounding, so the runs part after 2,000 steps
        assert ours[-2:, 1].mean() < 2.9  # guessing among 19 words costs 2.94
        ours, theirs = ours[ours[:, 0] <= 1000], theirs[theirs[:, 0] <= 1000]
    np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=2e-6)

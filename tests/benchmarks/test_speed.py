"""The benchmark's peers compute what npseq does, it leaves nothing out, and it runs."""

import importlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import npseq
from npseq import decoding, models, nn

FOLDER = Path(__file__).parents[2] / "benchmarks"


@pytest.fixture(autouse=True)
def importable_benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)


@pytest.mark.parametrize("name", ["SimpleGRU", "FullGRU", "PeepholeLSTM"])
def test_a_loop_in_pytorch_computes_what_the_layer_does(name):
    torch = pytest.importorskip("torch")
    npseq.manual_seed(0)
    ours, x = getattr(nn, name)(3, 4), npseq.randn(5, 2, 3)
    theirs = getattr(importlib.import_module("loops"), name)(3, 4)
    theirs.cell.load_state_dict(
        {k.removesuffix("_l0"): torch.tensor(v.numpy()) for k, v in ours.state_dict().items()}
    )
    expected = theirs(torch.tensor(x.numpy()))[0].detach().numpy()
    np.testing.assert_allclose(ours(x)[0].detach().numpy(), expected, atol=1e-6)


def test_every_model_cell_and_decoder_has_a_case():
    tables = importlib.import_module("cases").contents()
    covered = {part for cases in tables.values() for name in cases for part in name.split("-")}
    wanted = {name for name, value in vars(models).items() if isinstance(value, type)}
    wanted |= {name for name in vars(nn) if name.endswith(("RNN", "GRU", "LSTM", "Cell", "Loss"))}
    wanted |= {f.__name__ for f in (decoding.greedy, decoding.sample, decoding.beam_search)}
    wanted -= {"GPT2", "BERT"}  # benchmarks/pretrained.py times these beside `transformers`
    assert wanted <= covered


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the benchmark reads /proc")
def test_the_command_prints_a_row_for_each_case():
    pytest.importorskip("torch")
    names = ["Linear", "FullGRUCell", "TextCNN", "greedy-AttentionEncoderDecoder"]
    names += ["sample-TransformerLanguageModel-cached"]
    command = [sys.executable, FOLDER / "speed.py", "--cpu-time", *names]
    table = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    assert [name for name in names if f"| {name} |" in table] == names
    assert "Over 16 measurements" in table

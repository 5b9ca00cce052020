import re

from npseq import models
from npseq.cli import main
from npseq.tasks import demo


def test_the_four_models_learn_everything_with_right_gradients(capsys):
    assert main(["demo"]) == 0
    printed, bars = capsys.readouterr()
    scores = re.findall(r"(\d+) of (\d+) training examples right", printed)
    assert scores == [(n, n) for n in ("3", "6", "10", "20")]
    assert "i love -> coffee" in printed and "sta -> r" in printed
    errors = [float(e) for e in re.findall(r"finite differences: (\S+)", printed)]
    assert len(errors) == 4 and all(0 < error < 1e-6 for error in errors)
    assert bars.count("100%") >= 4


def test_a_wrong_gradient_is_reported():
    class Faulty(models.TextRNN):
        def forward(self, *inputs):
            logits = super().forward(*inputs)
            return logits + 0.01 * (logits - logits.detach())  # the same value, 1% more gradient

    result = demo.run(demo.EXPERIMENTS[0]._replace(model=Faulty, steps=1))
    assert 0.009 < result.gradient_error < 0.011


def test_a_wrong_prediction_is_reported():
    text = demo.report(demo.EXPERIMENTS[0], demo.Result(["dog", "dog", "milk"], 0.5, 1e-9))
    assert "i love -> dog  (should be coffee)" in text and "2 of 3" in text

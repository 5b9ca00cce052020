"""How a recurrent translator begins: at the tokens' frequencies, with attention still open."""

import numpy as np
import pytest
from support.data_files import small

from npseq import study, tasks
from npseq.tasks.translate import ATTENTION, CONTEXTS, Translate
from npseq.text import EOS


@pytest.mark.parametrize("model", [*ATTENTION, *CONTEXTS])
@pytest.mark.parametrize(("smoothing", "spread"), [(0.2, 0.2), (0.0, 0.01)])
def test_the_bias_starts_at_the_frequencies_of_the_targets(model, smoothing, spread, tmp_path):
    file = tmp_path / "pairs.tsv"
    file.write_text("source\ttarget\nx\taaaaab\nx\tab\n")  # too few to hold any out
    options = {"tokens": "characters", "label_smoothing": smoothing, **small(model)}
    task = tasks.train("translate", file, epochs=1, lr=1e-12, **options)
    words = task.target_vocabulary
    shares = np.zeros(len(words))
    shares[[words["a"], words["b"], EOS]] = 0.6, 0.2, 0.2
    expected = (1 - spread) * shares + spread / len(words)
    assert task.model.output.bias.detach().softmax(0).numpy() == pytest.approx(expected, rel=1e-4)


@pytest.mark.slow
def test_learning_which_words_are_common_does_not_saturate_attention(tmp_path, monkeypatch):
    # The targets have Zipf's frequencies and owe nothing to the sources: no word deserves a look.
    rng, p = np.random.default_rng(0), 1 / np.arange(1, 1001)
    pairs = rng.choice([f"w{i}" for i in range(1000)], (600, 2, 8), p=p / p.sum())
    file = tmp_path / "pairs.tsv"
    file.write_text("source\ttarget\n" + "".join("\t".join(map(" ".join, x)) + "\n" for x in pairs))
    loss, entropies = Translate.loss, []

    def traced_loss(task, batch):
        with study.trace(task.model) as trace:
            value = loss(task, batch)
        alpha = trace["weights"]
        entropies.append(-(alpha * np.log(alpha + 1e-30)).sum(-1).mean() / np.log(alpha.shape[-1]))
        return value

    def least_entropy():
        """Over the steps of a run, as a share of the entropy of equal weights."""
        entropies.clear()
        options = {"hidden": 256, "embedding": 256, "lr": 0.003, "batch_size": 16}
        tasks.train("translate", file, tokens="words", epochs=1, quiet=True, **options)
        return min(entropies)

    monkeypatch.setattr(Translate, "loss", traced_loss)
    assert least_entropy() > 0.7
    monkeypatch.setattr(Translate, "_start_at_frequencies", lambda *_: None)
    assert least_entropy() < 0.4

"""What each of the four tasks learns, scores and answers."""

import math

import numpy as np
import pytest
from support.data_files import small, write

import npseq
from npseq import tasks
from npseq.tasks.train_and_load import TASKS
from npseq.text import EOS

LINES = ["the good cat", "", "Ada saw 罗马 and one two"]


@pytest.mark.parametrize(
    ("task", "model"), [(task, model) for task in TASKS for model in TASKS[task].choices]
)
def test_every_model_trains_saves_loads_and_predicts(task, model, tmp_path):
    file = write(task, tmp_path, rows=24)
    trained = tasks.train(task, file, tmp_path / "m", epochs=2, **small(model))
    loaded = tasks.load(tmp_path / "m")
    answers = loaded.predict(LINES)
    assert answers == trained.predict(LINES)
    assert len(answers) == 3 and answers[1] == ""
    scores = loaded.evaluate(file)
    assert scores == trained.evaluate(file) and all(map(math.isfinite, scores.values()))
    assert loaded.history[1]["loss"] != loaded.history[0]["loss"]


def learn(task, folder, rows=60, **options):
    file = write(task, folder, rows)
    options = {"epochs": 12, "batch_size": 8, "lr": 0.03, **small(width=16), **options}
    return tasks.train(task, file, **options), file


def test_classify_learns(tmp_path):
    model, file = learn("classify", tmp_path, epochs=5)
    assert model.evaluate(file)["accuracy"] == 1
    assert model.predict(["very bad indeed", "good"]) == ["neg", "pos"]


def test_tag_learns(tmp_path):
    model, file = learn("tag", tmp_path, epochs=6)
    assert model.evaluate(file)["f1"] == 1
    assert model.predict(["Bo saw New York"]) == ["Bo/B-PER saw/O New/B-LOC York/I-LOC"]


def test_translate_learns(tmp_path):
    model, _ = learn("translate", tmp_path, 300, epochs=6, batch_size=16, hidden=32, dropout=0.0)
    assert model.predict(["three one", "two four one"]) == ["三一", "二四一"]


@pytest.mark.parametrize("tokens", ["characters", "words"])
@pytest.mark.parametrize("layout", [{"lines": True}, {"window": 16}])
def test_a_language_model_learns(layout, tokens, tmp_path):
    model, _ = learn("lm", tmp_path, tokens=tokens, dropout=0.0, batch_size=4, **layout)
    likely, unlikely = model.predict(["the cat sat.", "cat the sat."])
    assert -4 < likely < 0 and unlikely < likely - 5
    (text,) = model.sample("the d" if tokens == "characters" else "the dog", length=30, top_k=1)
    assert text == "the dog sat." if "lines" in layout else text.startswith("the dog sat.\nthe ")
    hot = {"temperature": 9.0, "count": 2, "length": 20}
    assert model.sample(seed=1, **hot) == model.sample(seed=1, **hot) != model.sample(seed=2, **hot)


@pytest.mark.parametrize("model", ["gru", "transformer"])
@pytest.mark.parametrize("length", [1, 4, 5, 31, 32, 33, 100])
def test_each_token_of_running_text_is_scored_once(model, length, tmp_path):
    lm = tasks.train("lm", write("lm", tmp_path, 2), epochs=1, window=4, **small(model))
    with npseq.no_grad():
        lm.model.output.weight.zero_()
    log_p = lm.model.output.bias.log_softmax(0).tolist()  # now the same at every position
    text = ("the cat sat." * 9)[:length] + "\n"
    (tmp_path / "test").write_text(text)
    expected = -np.mean([log_p[i] for i in lm.vocabulary.encode(text)])
    assert lm.evaluate(tmp_path / "test")["loss"] == pytest.approx(expected, rel=1e-5)


def test_a_line_is_scored_with_its_end(tmp_path):
    lm = tasks.train("lm", write("lm", tmp_path, 2), epochs=1, lines=True, **small())
    ids = npseq.tensor([[*lm.vocabulary.encode("cat"), EOS]])
    assert lm.predict(["cat"]) == [pytest.approx(lm.model.log_probability(ids).item(), abs=1e-3)]


def test_bleu_is_that_of_the_predicted_lines(tmp_path):
    sacrebleu = pytest.importorskip("sacrebleu")
    pairs = [(f"w{i}", f"it is no. {i % 3}, I think &apos;s") for i in range(9)]
    file = tmp_path / "pairs.tsv"
    file.write_text("source\ttarget\n" + "".join(f"{x}\t{y}\n" for x, y in pairs))
    model = tasks.train("translate", file, epochs=25, lr=0.05, **small(width=16))
    sources, targets = zip(*pairs)
    expected = sacrebleu.corpus_bleu(model.predict(sources), [targets], tokenize="none").score
    assert expected > 10 and model.evaluate(file)["bleu"] == pytest.approx(expected)


def test_whole_documents_are_held_out(tmp_path):
    file = tmp_path / "a.conll"
    file.write_text("".join("-DOCSTART- O\n\n" + f"w{n} O\nAda I-PER\n\n" * 5 for n in range(20)))
    task = tasks.train("tag", file, epochs=1, **small())
    train, valid = (
        {e.x[0] for e in part} for part in task.hold_out(task.read(file, "utf-8", None))
    )
    assert (len(train), len(valid)) == (18, 2)
    assert not any(word in task.vocabulary for word in valid)


def test_a_label_is_one_class_however_its_accent_is_stored(tmp_path):
    (tmp_path / "a.csv").write_text("label,text\ncafé,a\ncafe\u0301,b\ntea,c", "utf-8")
    assert tasks.train("classify", tmp_path / "a.csv", epochs=1, **small()).labels == [
        "café",
        "tea",
    ]


def test_no_class_is_held_out_whole(tmp_path):
    file = tmp_path / "a.csv"
    file.write_text("label,text\n" + "".join(f"{max(i, 20)},w{i}\n" for i in range(60)))
    task = tasks.train("classify", file, epochs=1, **small())
    train, _ = task.hold_out(task.read(file, "utf-8", None))
    assert len({example.y[0] for example in train}) == 40


@pytest.mark.parametrize("task", ["classify", "translate"])
def test_a_long_example_is_not_padded_into_a_full_batch(task, tmp_path):
    file = write(task, tmp_path, 200)
    model = tasks.train(task, file, epochs=1, **small())
    items = model.encode(model.read(file, "utf-8", None), file)
    items.append(items[0]._replace(x=[4] * model.max_length))
    assert [len(batch) for batch in model.batches(items) if items[-1] in batch] == [1]

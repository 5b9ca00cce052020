"""What each of the four tasks learns, scores and answers."""

import math
import random

import numpy as np
import pytest
from support.data_files import small, write

import npseq
from npseq import tasks
from npseq.tasks.reading import DataFile
from npseq.tasks.train_and_load import TASKS
from npseq.text import EOS, UNK, DataWarning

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
    model, _ = learn("translate", tmp_path, 300, epochs=15, batch_size=16, hidden=32, dropout=0.0)
    assert model.predict(["three one", "two four one"]) == ["三一", "二四一"]


@pytest.mark.parametrize("tokens", ["characters", "words", "subwords"])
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


@pytest.mark.parametrize("lines", [False, True])
@pytest.mark.parametrize(
    ("name", "header", "row", "options"),
    [
        ("a.csv", "id,Text\n", '7,"{}"\n', {}),
        ("a.csv", "sep=;\nid;text\n", "7;{}\n", {}),
        ("a.csv", "text\n", "{}\n", {}),
        ("a.jsonl", "", '{{"id": 7, "text": "{}"}}\n', {}),
        ("a.txt", "id\tverse\n", "7\t{}\n", {"text_column": "verse"}),
        ("a.tsv", "", "7\t{}\n", {"text_column": "2"}),
    ],
)
def test_a_language_model_learns_the_texts_of_a_table(name, header, row, options, lines, tmp_path):
    plain, table = write("lm", tmp_path), tmp_path / name
    table.write_text(header + "".join(map(row.format, plain.read_text().splitlines())))
    usual = {"epochs": 1, "lines": lines, **small()}
    model = tasks.train("lm", table, **usual, **options)
    scores = tasks.train("lm", plain, **usual).evaluate(plain)
    assert model.evaluate(table) == model.evaluate(plain) == scores


def test_a_language_model_says_when_it_reads_a_table_as_plain_text(tmp_path):
    with pytest.warns(DataWarning, match="no column 'text'.*--text-column"):
        tasks.train("lm", write("translate", tmp_path), epochs=1, **small())


def test_lines_to_validate_on_that_a_language_model_trains_on_are_pointed_out(tmp_path):
    file = write("lm", tmp_path)
    with pytest.warns(DataWarning, match="40 of its 40 texts"):
        tasks.train("lm", file, valid=file, lines=True, epochs=1, **small())


def test_a_line_is_scored_with_its_end(tmp_path):
    lm = tasks.train("lm", write("lm", tmp_path, 2), epochs=1, lines=True, **small())
    ids = npseq.tensor([[*lm.vocabulary.encode("cat"), EOS]])
    assert lm.predict(["cat"]) == [pytest.approx(lm.model.log_probability(ids).item(), abs=1e-3)]


@pytest.mark.parametrize(
    ("target", "how"), [("It's no. {}, I think (really).", "13a"), ("他说：“第{}号，OK.”", "zh")]
)
def test_bleu_is_that_of_sacrebleu_on_the_predicted_lines(target, how, tmp_path):
    sacrebleu = pytest.importorskip("sacrebleu")
    sources, targets = [f"w{i}" for i in range(9)], [target.format(i % 3) for i in range(9)]
    file, other = tmp_path / "sources", tmp_path / "targets"
    file.write_text("\n".join(sources))
    other.write_text("\n".join(targets), "utf-8")
    model = tasks.train("translate", file, target=other, epochs=25, lr=0.05, **small(width=16))
    targets = [f"{text[:-3]} 3.5-x{text[-3:]}" for text in targets]
    other.write_text("\n".join(targets), "utf-8")
    expected = sacrebleu.corpus_bleu(model.predict(sources), [targets], tokenize=how).score
    assert 10 < expected < 99
    assert model.evaluate(file, target=other)["bleu"] == pytest.approx(expected)


def test_a_translation_never_holds_unk(tmp_path):
    model, _ = learn("translate", tmp_path, epochs=1)
    with npseq.no_grad():
        model.model.output.bias[UNK] = 100
    assert "<unk>" not in model.predict(["one ¿"])[0]


def test_the_best_few_answers(tmp_path):
    classifier, _ = learn("classify", tmp_path, epochs=5)
    ((best, p), (other, q)), blank = classifier.predict(["good", ""], top=5)
    assert (best, other, blank) == ("pos", "neg", []) and p > q and p + q == pytest.approx(1)

    translator, _ = learn("translate", tmp_path, epochs=3)
    texts, scores = zip(*translator.predict(["one two"], top=3)[0])
    assert len(set(texts)) == 3 and list(scores) == sorted(scores, reverse=True)
    assert texts[0] == translator.predict(["one two"])[0]


def test_capitals_do_not_change_the_class(tmp_path):
    model, _ = learn("classify", tmp_path, epochs=1)
    assert model.predict(["VERY Good"], top=2) == model.predict(["very good"], top=2)


def test_curled_quotation_marks_are_known_as_straight_ones_and_back(tmp_path):
    (tmp_path / "a").write_text("label,text\na,don't\nb,it’s", "utf-8")
    model = tasks.train("classify", tmp_path / "a", epochs=1, **small())
    assert model.predict(["don’t it's"], top=2) == model.predict(["don't it’s"], top=2)


def test_an_unknown_word_pays_for_its_spelling(tmp_path):
    lm, _ = learn("lm", tmp_path, epochs=1, tokens="words", lines=True)
    short, long = lm.predict(["the tt", "the ttt"])
    letters = "the" + "cat" + "dog" + "sat" + "￭."  # and five ends, and one count for the unseen
    assert short - long == pytest.approx(math.log((len(letters) + 6) / 3), abs=1e-3)
    (tmp_path / "test").write_text("the ttt")
    scores = lm.evaluate(tmp_path / "test")
    assert scores["unknown"] == 0.5 and scores["loss"] == pytest.approx(-long / 3, abs=1e-3)
    assert scores["perplexity"] == pytest.approx(math.exp(scores["loss"]))


def test_showing_samples_does_not_change_the_run(tmp_path, capsys):
    quiet, loud = (learn("lm", tmp_path, epochs=3, dropout=0.3, quiet=q)[0] for q in (True, False))
    assert quiet.history == loud.history and capsys.readouterr().err.count("sample: ") == 3


def split(task, file, **options):
    model = tasks.train(task, file, epochs=1, **small(), **options)
    return model, *model.hold_out(model.read(DataFile(file)))


@pytest.mark.parametrize(
    ("task", "header", "row"),
    [
        ("classify", "label,text\n", "{1},{0}\n"),
        ("translate", "source,target\n", "{0},{1}\n"),
        ("tag", "", "{0} B-{1}\nis O\n\n"),
        ("lm", "", "{0}\n"),
    ],
)
def test_the_copies_of_a_text_stay_on_one_side(task, header, row, tmp_path):
    rows = [row.format(f"w{i}", "ab"[i % 2]) for i in range(100)] * 3
    random.Random(0).shuffle(rows)
    (tmp_path / "a").write_text(header + "".join(rows))
    _, train, valid = split(task, tmp_path / "a", **({"lines": True} if task == "lm" else {}))
    assert len(valid) >= 30 and len(train) + len(valid) == 300
    assert not set(map(tuple, train.x.tokens())) & set(map(tuple, valid.x.tokens()))


def test_a_validation_file_that_repeats_the_training_file_is_pointed_out(tmp_path):
    (tmp_path / "a").write_text("label,text\na,one\nb,two")
    (tmp_path / "b").write_text("label,text\na,ONE\nb,three\nb,two one")
    with pytest.warns(DataWarning, match="1 of its 3 texts"):
        tasks.train("classify", tmp_path / "a", valid=tmp_path / "b", epochs=1, **small())


def test_whole_documents_are_held_out(tmp_path):
    file = tmp_path / "a.conll"
    file.write_text("".join("-DOCSTART- O\n\n" + f"w{n} O\nAda I-PER\n\n" * 5 for n in range(20)))
    task, *parts = split("tag", file)
    train, valid = ({words[0] for words in part.x.tokens()} for part in parts)
    assert (len(train), len(valid)) == (18, 2)
    assert not any(word in task.vocabulary for word in valid)


def test_each_class_is_scored_and_a_new_one_counts_as_wrong(tmp_path):
    model, file = learn("classify", tmp_path, epochs=5)
    file.write_text("label,text\npos,good\nneg,bad\nneg,very good\nmeh,good\nmeh,good film")
    with pytest.warns(DataWarning, match="'meh' 2"):
        report = model.report(file)
    assert report.scores["accuracy"] == 0.4
    assert report.classes == {
        "meh": (0, 0, 0, 2),
        "neg": (1, 0.5, 2 / 3, 2),
        "pos": (0.25, 1, 0.4, 1),
    }
    assert report.confusions == [("meh", "pos", 2), ("neg", "pos", 1)]


def test_a_tagger_is_scored_by_kind_of_span_or_by_plain_tag(tmp_path):
    model, file = learn("tag", tmp_path, epochs=6)
    file.write_text("Bo B-PER\nsaw O\nNew B-ORG\nYork I-ORG\n")
    with pytest.warns(DataWarning, match="B-ORG"):
        report = model.report(file)
    assert report.classes == {"LOC": (0, 0, 0, 0), "ORG": (0, 0, 0, 1), "PER": (1, 1, 1, 1)}
    assert report.scores["f1"] == 0.5

    file.write_text("big ADJ\nred ADJ\ncats NOUN\n")
    model = tasks.train("tag", file, epochs=40, lr=0.05, **small())
    file.write_text("big ADJ\nred NOUN\ncats NOUN\n")
    assert model.evaluate(file)["f1"] == 2 / 3


def test_a_value_is_one_class_however_it_is_written(tmp_path):
    file = tmp_path / "a.csv"
    file.write_text("label,text\n1,a\n1.0,b\n1,c\n0,d\n1.1,e\n1.10,f\nTRUE,g\nTRUE,h\ntrue,i")
    model = tasks.train("classify", file, epochs=1, **small())
    assert model.labels == ["0", "1", "1.1", "1.10", "TRUE"]
    file.write_text("label,text\n0.00,a\nTrue,b")
    assert {k for k, scores in model.report(file).classes.items() if scores.support} == {
        "0",
        "TRUE",
    }


def test_a_huge_vocabulary_gets_a_smaller_batch(tmp_path, monkeypatch):
    monkeypatch.setattr("npseq.tasks.train_and_load.MOST_LOGITS", 1000)
    lm = tasks.train("lm", write("lm", tmp_path), epochs=1, window=8, **small())
    assert lm.settings.batch_size == 1000 // (8 * len(lm.vocabulary)) < 32


def test_a_label_is_one_class_however_its_accent_is_stored(tmp_path):
    (tmp_path / "a.csv").write_text("label,text\ncafé,a\ncafe\u0301,b\ntea,c", "utf-8")
    assert tasks.train("classify", tmp_path / "a.csv", epochs=1, **small()).labels == [
        "café",
        "tea",
    ]


def test_a_word_is_tagged_alike_however_its_accent_is_stored(tmp_path):
    (tmp_path / "a").write_text("René B-PER\nran O", "utf-8")
    (tmp_path / "b").write_text("Rene\u0301 B-PER\nran O", "utf-8")
    a, b = (tasks.train("tag", tmp_path / name, epochs=1, **small()) for name in "ab")
    assert a.evaluate(tmp_path / "b") == a.evaluate(tmp_path / "a") == b.evaluate(tmp_path / "a")


def test_no_class_is_held_out_whole(tmp_path):
    file = tmp_path / "a.csv"
    file.write_text("label,text\n" + "".join(f"{max(i, 20)},w{i}\n" for i in range(60)))
    _, train, _ = split("classify", file)
    assert len({label for (label,) in train.y.tokens()}) == 40


@pytest.mark.parametrize("task", ["classify", "translate"])
def test_a_long_example_is_not_padded_into_a_full_batch(task, tmp_path):
    file = write(task, tmp_path, 200)
    model, most = tasks.train(task, file, epochs=1, **small()), TASKS[task].max_length
    with file.open("a") as end:
        end.write(f"pos,{'one ' * most}" if task == "classify" else f"{'one ' * most}\tone")
    batches = model.batches(model.read(DataFile(file)))
    assert [len(batch.x) for batch in batches if most in batch.x.lengths] == [1]

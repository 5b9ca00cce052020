"""The commands on a GPT-2, a BERT or an earlier model."""

import itertools
import re
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.checkpoints import tiny_bert, tiny_gpt2
from support.data_files import small, write
from support.pages import data_of

import npseq
from npseq import decoding, models, study, tasks
from npseq.cli import main
from npseq.tasks.pretrained import FINE_TUNED
from npseq.tasks.tokenizer import Typist

HERE = Path(__file__).parent
LEARNS = {"epochs": 12, "lr": 0.01, "batch_size": 8, "dropout": 0.0, "quiet": True}


@pytest.fixture(scope="module")
def gpt2(tmp_path_factory):
    return tiny_gpt2(tmp_path_factory.mktemp("weights") / "tiny-gpt2")


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return tiny_bert(tmp_path_factory.mktemp("weights") / "tiny-bert")


@pytest.fixture
def network_for(gpt2, bert):
    return {"classify": bert, "tag": bert, "lm": gpt2}


def log_p(gpt, context, token):
    with npseq.no_grad():
        return gpt(npseq.tensor([context]))[0, -1].log_softmax(0)[token].item()


# As published


def test_sample_writes_the_network_s_own_greedy_text(gpt2, capsys):
    gpt = models.from_pretrained(gpt2)
    prompt = gpt.tokenizer.encode("the cat").ids
    (best,) = decoding.greedy(gpt, [prompt], max_length=50)
    assert main(["sample", str(gpt2), "--prompt=the cat", "--length=50", "--temperature=0"]) == 0
    assert capsys.readouterr().out == gpt.tokenizer.decode(prompt + best.tokens) + "\n"


@pytest.mark.parametrize("count", [1, 3, 70])
def test_a_sample_is_written_as_it_is_drawn(gpt2, count):
    model, parts = tasks.load(gpt2), []
    texts = model.sample("猫", length=20, count=count, seed=1, write=parts.append)
    assert "".join(parts) == "".join(f"{text}\n" for text in texts)
    assert parts[0] == "猫" and len(parts) > 5 and len(texts) == count
    assert texts == model.sample("猫", length=20, count=count, seed=1)


@pytest.mark.parametrize("kind", ["characters", "words", "chinese", "subwords", "gpt2"])
@given(text=st.text(" \n\t'.,(\"ab猫狗é😀\ufffd", max_size=30))
def test_the_parts_add_up_to_the_whole_text(gpt2, kind, text):
    if kind == "gpt2":
        tokenizer = tasks.load(gpt2).tokenizer
    else:
        tokenizer = tasks.tokenizer.Tokenizer(tasks.Settings(tokens=kind), True, True)
        tokenizer.learn(["ab ab a. a."])
    parts, tokens = [], next(tokenizer.corpus([text]).tokens())
    typist = Typist(tokenizer, parts.append)
    for token in tokens:
        typist.add([token])
    typist.finish([whole := tokenizer.join(tokens)])
    assert "".join(parts) == whole + "\n"


def test_predict_scores_every_token_of_a_line_past_the_positions(gpt2):
    gpt, line = models.from_pretrained(gpt2), "!the cat! " * 9 + "sat"  # "!" has the id 0
    ids = [gpt.begin, *gpt.tokenizer.encode(line + "\n").ids]
    assert len(ids) > 1.5 * gpt.positions and 0 in ids
    # Past the first window, each one begins half a window later.
    starts = [max(t // 16 - 1, 0) * 16 for t in range(len(ids))]
    expected = sum(log_p(gpt, ids[starts[t] : t], ids[t]) for t in range(1, len(ids)))
    assert tasks.load(gpt2).predict([line, "a"])[0] == pytest.approx(expected, abs=2e-3)


def test_evaluate_gives_the_mean_loss_of_the_network_s_tokens(gpt2, tmp_path):
    (tmp_path / "a.txt").write_text('"the cat" sat\n')  # and the quotation mark has UNK's id
    gpt = models.from_pretrained(gpt2)
    ids = [gpt.begin, *gpt.tokenizer.encode('"the cat" sat\n').ids]
    total = sum(log_p(gpt, ids[:t], ids[t]) for t in range(1, len(ids)))
    scores = tasks.load(gpt2).evaluate(tmp_path / "a.txt")
    assert scores["loss"] == pytest.approx(-total / (len(ids) - 1)) and scores["unknown"] == 0


def test_an_accent_is_read_alike_however_it_is_stored(gpt2):
    composed, apart = tasks.load(gpt2).predict(["caf\u00e9", "cafe\u0301"])
    assert composed == apart


def test_the_page_shows_the_character_that_a_byte_belongs_to(gpt2):
    tokens = data_of(study.inspect(tasks.load(gpt2), "a猫 the"))["texts"]["input"]
    assert [token["text"] for token in tokens[1:]] == ["a", "猫·1", "猫·2", "猫·3", "the"]


def test_a_bare_bert_shows_its_attention(bert):
    page = study.inspect(tasks.load(bert), "the cats sat")
    data = data_of(page)
    shown = [(token["text"], token["joined"]) for token in data["texts"]["input"]]
    assert [text for text, _ in shown] == ["[CLS]", "the", "cat", "s", "sat", "[SEP]"]
    assert [text for text, joined in shown if joined] == ["s"]
    assert [len(heads) for heads in data["attention"][0]["layers"]] == [2, 2]
    assert "outputs" not in data


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict {bert} {csv}", "tiny-bert is a BERT.*--pretrained"),
        ("evaluate {bert} {csv}", "tiny-bert is a BERT"),
        ("sample {bert}", "tiny-bert is a BERT"),
        ("sample {gpt2} --prompt " + "x" * 32, "32 tokens, past the limit of 31"),
        ("sample {gpt2} --prompt \udcff", "encoding"),
        ("inspect {gpt2} " + "x" * 32 + " --out {out}.html", "past the limit of 31"),
        ("inspect {bert} " + "x" * 31 + " --out {out}.html", "past the limit of 30"),
        ("train classify {csv} --out {out} --pretrained {gpt2}", 'must be "bert"'),
        ("train lm {csv} --out {out} --pretrained {bert}", 'must be "gpt2"'),
        ("train translate {csv} --out {out} --pretrained {bert}", "only from an earlier model"),
        ("train classify {csv} --out {out} --pretrained owner/name", "hf://OWNER/NAME"),
        ("train classify {csv} --out {out} --pretrained {csv}", "not a model"),
        ("train classify {csv} --out {out} --pretrained {bert} --model cnn", "both choose"),
        ("train classify {csv} --out {out} --pretrained {bert} --hidden 8", "--hidden does not"),
        ("train classify {csv} --out {out} --pretrained {bert} --lower", "--lower does not"),
        ("train classify {csv} --out {out} --pretrained {old}", "for translate, and not"),
        ("train translate {csv} --out {out} --pretrained {old} --hidden 99", "leave out --hidden"),
    ],
)
def test_a_refusal_is_one_line(command, message, gpt2, bert, tmp_path, capsys):
    names = {"gpt2": gpt2, "bert": bert, "csv": write("classify", tmp_path), "out": tmp_path / "m"}
    names["old"] = HERE / "format-2.npseq"
    assert main([word.format(**names) for word in command.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert re.search(message, line)
    assert [path.name for path in tmp_path.iterdir()] == ["reviews.csv"]


# Fine-tuning


@pytest.mark.parametrize(
    ("task", "text", "answer"),
    [("classify", "very bad film", "neg"), ("tag", "Bo saw Rome", "Bo/B-PER saw/O Rome/B-LOC")],
)
def test_a_bert_learns_and_its_file_needs_nothing_else(task, text, answer, bert, tmp_path):
    source, file = shutil.copytree(bert, tmp_path / "own"), write(task, tmp_path)
    trained = tasks.train(task, file, tmp_path / "m", pretrained=source, **LEARNS)
    shutil.rmtree(source)
    model = tasks.load(tmp_path / "m")
    assert model.predict([text, "", "\x01"])[:2] == [answer, ""]
    assert model.evaluate(file) == trained.evaluate(file)
    assert model.settings.pretrained == "own"
    assert str(tmp_path).encode() not in (tmp_path / "m").read_bytes()
    was = models.from_pretrained(bert)
    assert npseq.equal(model.network.embedding.weight, was.embedding.weight)
    assert not npseq.equal(model.network.norm.weight, was.norm.weight)

    page = study.inspect(model, text)
    assert page.answer == answer and data_of(page)["blank"] == "[MASK]"
    if task == "classify":
        (((_, p),),) = model.predict([text], top=1)
        assert data_of(page)["outputs"][0]["p"][0] == pytest.approx(p)


@pytest.mark.parametrize("lines", [False, True])
def test_a_gpt2_learns_and_is_stored_once(lines, gpt2, tmp_path):
    file, out = write("lm", tmp_path, 200), tmp_path / "m"
    # A window of 48 is past the 32 positions.
    options = LEARNS | ({"lines": True} if lines else {"window": 48, "batch_size": 2})
    tasks.train("lm", file, out, pretrained=gpt2, **options)
    model = tasks.load(out)
    assert model.evaluate(file)["loss"] < tasks.load(gpt2).evaluate(file)["loss"] - 2
    (text,) = model.sample("the d", length=12, temperature=0)
    assert text == "the dog sat." if lines else text.startswith("the dog sat.\nthe")
    assert npseq.load(out)["weights"]["output.weight"] == "embedding.weight"
    assert model.model.output.weight is model.model.embedding.weight
    bits = [output["bits"] for output in data_of(study.inspect(model, "the cat"))["outputs"]]
    ids = [model.model.begin, *model.vocabulary.encode(model.tokenize("the cat"))]
    assert bits[1] * 0.693147 == pytest.approx(-log_p(model.model, ids[:2], ids[2]), abs=1e-4)


@pytest.mark.parametrize("task", ["classify", "tag"])
def test_a_long_text_is_read_to_its_end_whatever_is_beside_it(task, bert, tmp_path):
    model = tasks.train(task, write(task, tmp_path), pretrained=bert, epochs=1, quiet=True)

    def logits(*texts):
        with npseq.no_grad():
            return model._logits(model.cut(texts))

    long = "the film is good " * 30
    alone = logits(long + "bad")
    assert len(alone) == (1 if task == "classify" else 121)
    assert not npseq.allclose(alone[-1], logits(long + "cat")[-1])
    assert npseq.allclose(alone, logits("cat", long + "bad")[1:], atol=1e-5)
    with pytest.raises(ValueError, match="line 2.*past the limit of 4,096"):
        model.predict(["cat", ("x" * 99 + " ") * 42])


def test_the_tagger_sees_capitals_that_its_bert_does_not(bert, tmp_path):
    (file := tmp_path / "a.conll").write_text("the O\nCat B-PER\n\nthe O\ncat O\n\n" * 5)
    model = tasks.train("tag", file, pretrained=bert, **LEARNS | {"epochs": 30})
    assert model.predict(["the Cat", "the cat"]) == ["the/O Cat/B-PER", "the/O cat/O"]


@pytest.mark.parametrize("task", FINE_TUNED)
def test_fine_tuning_resumes_exactly_without_its_source(task, network_for, tmp_path, monkeypatch):
    source = shutil.copytree(network_for[task], tmp_path / "own")
    file, out = write(task, tmp_path, 100), tmp_path / "m"
    options = LEARNS | {"epochs": 3, "batch_size": 2, "dropout": 0.1, "pretrained": source}
    whole = tasks.train(task, file, **options)

    steps, loss = itertools.count(1), FINE_TUNED[task].loss

    def interrupting(self, batch):
        if next(steps) == 5:
            signal.raise_signal(signal.SIGINT)
        return loss(self, batch)

    monkeypatch.setattr(FINE_TUNED[task], "loss", interrupting)
    with pytest.raises(KeyboardInterrupt):
        tasks.train(task, file, out, **options)
    shutil.rmtree(source)
    with pytest.raises(ValueError, match="--pretrained own, not other"):
        tasks.train(task, file, out, resume=True, pretrained="other")
    tasks.train(task, file, out, resume=True, **options)
    resumed = tasks.load(out)
    assert resumed.history == whole.history and resumed.settings == whole.settings
    for name, weight in whole.model.state_dict().items():
        assert npseq.equal(weight, resumed.model.state_dict()[name]), name


def test_a_stored_file_of_format_3_still_loads():
    model = tasks.load(HERE / "format-3.npseq")
    assert model.sample("the d", temperature=0) == ["the dog sat."]
    assert model.settings.pretrained == "tiny-gpt2"


# From an earlier model

STILL = {"epochs": 1, "lr": 1e-12, "quiet": True}


@pytest.mark.parametrize(
    ("task", "kind"),
    [(task, kind) for task, own in tasks.train_and_load.TASKS.items() for kind in own.choices[::2]]
    + [("lm", "transformer"), ("translate", "transformer")],
)
def test_training_begins_with_the_earlier_model_s_answers(task, kind, tmp_path):
    file = write(task, tmp_path)
    old = tasks.train(task, file, tmp_path / "old", epochs=2, **small(kind))
    new = tasks.train(task, file, pretrained=tmp_path / "old", **STILL)
    assert new.evaluate(file) == pytest.approx(old.evaluate(file), rel=1e-4)
    assert new.settings.pretrained == "old" and new.settings.hidden == 8


@pytest.mark.parametrize("start", ["cnn", "bert"])
def test_new_words_and_labels_join_the_old_ones(start, bert, tmp_path):
    options = LEARNS | ({"pretrained": bert} if start == "bert" else small())
    old = tasks.train("classify", write("classify", tmp_path), tmp_path / "old", **options)
    (file := tmp_path / "new.csv").write_text("label,text\n" + "pos,good\nfelt,the cat\n" * 5)

    new = tasks.train("classify", file, pretrained=tmp_path / "old", **STILL)
    assert new.labels == ["felt", "pos"] and {"bad", "cat"} <= set(new.vocabulary)
    with npseq.no_grad():
        before, after = (model._logits(model.cut(["very bad"]))[0, 1] for model in (old, new))
    assert after.item() == pytest.approx(before.item(), abs=1e-5)

    tasks.train("classify", file, tmp_path / "old", pretrained=tmp_path / "old", **LEARNS)
    new = tasks.load(tmp_path / "old")
    assert new.predict(["the cat", "good"]) == ["felt", "pos"]
    assert new.settings.pretrained == ("old, from tiny-bert" if start == "bert" else "old")


@pytest.mark.parametrize(
    ("task", "text"),
    [
        ("tag", "Zoë B-ORG\nran O\n\n" * 4),
        ("lm", "猫 ran!\n" * 30),
        ("translate", "source\ttarget\nfünf\t五\nsix\t六\n"),
    ],
)
def test_every_task_learns_a_file_of_other_tokens(task, text, tmp_path):
    tasks.train(task, write(task, tmp_path), tmp_path / "old", epochs=2, **small(width=16))
    (file := tmp_path / "new.txt").write_text(text, "utf-8")
    options = LEARNS | {"epochs": 100, "lr": 0.03}
    tasks.train(task, file, tmp_path / "new", pretrained=tmp_path / "old", **options)
    model = tasks.load(tmp_path / "new")
    if task == "lm":
        assert model.sample("猫", length=5, temperature=0) == ["猫 ran!"]
    else:
        question, answer = ("Zoë ran", "Zoë/B-ORG ran/O") if task == "tag" else ("fünf", "五")
        assert model.predict([question]) == [answer]


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_a_file_of_an_older_format_is_a_start(name, tmp_path):
    old = tasks.load(HERE / f"{name}.npseq")
    new = tasks.train(
        old.name, write(old.name, tmp_path), pretrained=HERE / f"{name}.npseq", **STILL
    )
    assert list(new.vocabulary)[: len(list(old.vocabulary))] == list(old.vocabulary)

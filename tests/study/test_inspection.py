"""What the page of `npseq inspect` holds. test_page.py opens it in a browser."""

import html
import re

import numpy as np
import pytest
from support.data_files import small, write
from support.pages import data_of, trained, unpack

import npseq
from npseq import decoding, study, tasks
from npseq.cli import main
from npseq.study.inspection import run
from npseq.tasks.train_and_load import TASKS
from npseq.text import EOS, SOS, UNK

FLOAT16 = {"rtol": 1e-3, "atol": 1e-4}


def shown(data, text="input"):
    return [token["text"] for token in data["texts"][text]]


@pytest.mark.parametrize(
    ("task", "kind"), [(task, kind) for task in TASKS for kind in TASKS[task].choices]
)
def test_every_model_has_a_page_whose_views_fit_their_tokens(task, kind):
    model = trained(task, kind, epochs=1)
    model.model.zero_grad()
    state, page = npseq.get_rng_state(), study.inspect(model, "the good one 罗马")
    assert all(p.grad is None for p in model.model.parameters())
    assert npseq.equal(state, npseq.get_rng_state())
    if task != "lm":
        assert [page.answer] == model.predict(["the good one 罗马"])

    data = data_of(page)
    count = {name: len(text) for name, text in data["texts"].items()}
    assert unpack(data["matteredToEach"]).shape == (count["output"], count["input"])
    assert len(data["outputs"]) == count["output"]
    assert data["phrases"] or data["recurrent"] or data["attention"]
    for layer in data["recurrent"]:
        steps = count[layer["text"]]
        assert len(layer["gradients"]["a"]) == steps and any(layer["gradients"]["a"])
        assert all(unpack(q["values"]).shape == (layer["size"], steps) for q in layer["quantities"])
    for group in data["attention"]:
        for head in sum(group["layers"], []):
            assert unpack(head).shape == (count[group["queries"]], count[group["keys"]])
    if task == "translate":
        assert unpack(data["alignment"]["weights"]).shape == (count["output"], count["input"])


@pytest.mark.parametrize("kind", ["cnn", "bilstm"])
def test_what_mattered_is_what_hiding_a_word_does_to_the_prediction(kind):
    model, words = trained("classify", kind), ["the", "film", "bad", "was"]

    def log_odds(words):
        p = dict(model.predict([" ".join(words)], top=2)[0])
        return np.log(p["neg"] / p["pos"])

    data = data_of(study.inspect(model, " ".join(words)))
    falls = [log_odds(words) - log_odds([*words[:i], "zz", *words[i + 1 :]]) for i in range(4)]
    assert shown(data) == ["<sos>", *words, "<eos>"] and np.argmax(falls) == 2
    np.testing.assert_allclose(unpack(data["mattered"])[0], [0, *falls, 0], **FLOAT16)
    (output,) = data["outputs"]
    expected = dict(model.predict([" ".join(words)], top=2)[0])
    assert dict(zip(output["choices"], output["p"])) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("task", "kind", "options"),
    [("tag", None, {}), ("lm", "transformer", {"window": 6}), ("translate", None, {})],
)
def test_the_estimate_is_exact_for_small_changes(task, kind, options, tmp_path):
    model = tasks.train(task, write(task, tmp_path), epochs=1, **small(kind), **options)
    model.model.double()
    for embedding, _, _ in model.reading("the cat").inputs:  # each token is nearly UNK
        table = embedding.weight.data
        table[EOS + 1 :] = table[UNK] + 1e-4 * (table[EOS + 1 :] - table[UNK])
    with decoding.evaluating(model.model):
        done = run.Run(model.reading("Ada saw one cat"))
        exact, estimate = done.hiding_each()[done.focus].sum(0), done.estimated_falls()
    assert abs(exact).max() > 1e-10
    np.testing.assert_allclose(estimate, exact, atol=0.01 * abs(exact).max())


def test_a_long_text_gets_the_estimate():
    data = data_of(study.inspect(trained("classify", "cnn"), "the " * 398 + "bad film"))
    assert data["matteredToEach"] is None and unpack(data["mattered"]).argmax() == 399


def test_the_strongest_phrase_holds_the_telling_word():
    data = data_of(study.inspect(trained("classify", "cnn"), "the film was very good the film"))
    first, pushes = data["phrases"][0], [abs(phrase["push"]) for phrase in data["phrases"]]
    assert "good" in shown(data)[slice(*first["span"])] and first["push"] > 0
    assert pushes == sorted(pushes, reverse=True)


@pytest.mark.parametrize("kind", ["lstm", "transformer"])
@pytest.mark.parametrize("layout", [{"lines": True}, {"window": 8}])
def test_the_surprises_add_up_to_the_score_of_predict(kind, layout):
    model, text = trained("lm", kind, epochs=1, **layout), "the cat sat. the dog sat."
    reading = model.reading(text)
    with decoding.evaluating(model.model):
        end = run.Run(reading).log_p[-1, EOS if "lines" in layout else model.vocabulary["\n"]]
    data = data_of(study.inspect(model, text))
    bits = sum(output["bits"] for output in data["outputs"][:-1])
    assert shown(data, "output")[:-1] == list(text)
    assert end - bits * np.log(2) == pytest.approx(model.predict([text])[0], abs=1e-3)
    for group in data["attention"]:  # joined from several windows
        weights = unpack(group["layers"][1][2])
        np.testing.assert_allclose(weights.sum(1), 1, atol=2e-3)
        assert not np.triu(weights, 1).any()


def test_gates_stand_at_the_tokens_that_were_read_and_the_telling_units_first():
    model = trained("lm", "lstm", epochs=1, lines=True)
    page = study.inspect(model, "the c")
    with study.trace(model.model) as trace:
        model.model(npseq.tensor([[SOS, *model.vocabulary.encode("the c")]]))
    assert page.tokens["rnn"] == ["<sos>", *"the c"]
    (layer,) = data_of(page)["recurrent"]
    forget = next(q for q in layer["quantities"] if q["name"] == "Gamma_f")
    gate = trace["Gamma_f"][:, 0].T[forget["units"]]
    np.testing.assert_allclose(unpack(forget["values"]), gate, **FLOAT16)
    influence = (abs(page.trace["da"]) + abs(page.trace["dc"])).sum((0, 1))[forget["units"]]
    assert (np.diff(gate.std(1) * influence) <= 1e-7).all()


@pytest.mark.parametrize("kind", ["attention", "attention-before", "transformer"])
def test_the_alignment_is_the_attention_of_the_search(kind):
    model = trained("translate", kind, epochs=1)
    page, reading = study.inspect(model, "two one"), model.reading("two one")
    source, target = npseq.from_numpy(reading.inputs[0].ids[None]), reading.chosen
    with decoding.evaluating(model.model):
        steps = [model.model.start(source)]
        for token in target[:-1]:
            steps.append(model.model.step(npseq.tensor([token]), steps[-1].state))
        expected = npseq.cat([step.attention() for step in steps]).numpy()
    data = data_of(page)
    np.testing.assert_allclose(unpack(data["alignment"]["weights"]), expected, **FLOAT16)
    assert shown(data) == ["two", "one", "<eos>"]
    assert shown(data, "decoder") == ["<sos>", *shown(data, "output")[:-1]]


def test_a_frozen_model_in_training_mode_is_left_so(tmp_path):
    model = tasks.train("classify", write("classify", tmp_path), epochs=1, **small("gru"))
    before = study.inspect(model, "good film").html
    model.model.requires_grad_(False).train()
    with npseq.no_grad():
        assert study.inspect(model, "good film").html == before
    assert model.model.training


def test_a_notebook_gets_the_same_page_in_a_frame():
    page = study.inspect(trained("classify", "cnn"), '"><b>$x ${y} &amp;')
    assert html.unescape(re.search('srcdoc="([^"]*)"', page._repr_html_())[1]) == page.html
    assert "<b>$x" not in page.html and not re.search(r"https?:|\bsrc=|\bhref=", page.html)


def test_the_command(tmp_path, capsys):
    model, out = tmp_path / "m", tmp_path / "page.html"
    tasks.train("classify", write("classify", tmp_path), model, epochs=1, **small())
    for text, name, message in [
        (" \n", out, "the text is empty"),
        ("a " * 401, out, "401 tokens, past the limit of 400"),
        ("a" * 20_001, out, "past the limit of 20,000"),
        ("caf\udce9", out, "encoding"),
        ("good", model, "must end in .html"),
        ("good", tmp_path / "no" / "page.html", "No such file"),
    ]:
        assert main(["inspect", str(model), text, "--out", str(name)]) == 1
        assert message in capsys.readouterr().err and not out.exists()
    assert main(["inspect", str(model), "好 film", "--out", str(out)]) == 0
    assert out.read_text("utf-8") == study.inspect(tasks.load(model), "好 film").html
    with pytest.raises(ValueError, match="tasks.load"):
        study.inspect(str(model), "good")

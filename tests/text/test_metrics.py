import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import npseq
from npseq.text import accuracy, bleu, bleu_tokens, perplexity, span_f1, spans

sentences = st.lists(st.sampled_from("abc"), max_size=9)


def test_accuracy_and_perplexity():
    assert accuracy("abca", "abcc") == 0.75
    assert perplexity(math.log(27)) == pytest.approx(27)
    assert perplexity(1e4) == math.inf


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ("I-A I-A O I-A I-B", [("A", 0, 2), ("A", 3, 4), ("B", 4, 5)]),
        ("B-A I-A B-A O", [("A", 0, 2), ("A", 2, 3)]),
        ("S-A B-A E-A I-A", [("A", 0, 1), ("A", 1, 3), ("A", 3, 4)]),
        ("PER PER O", [("PER", 0, 2)]),
        ("B M E S S", [("", 0, 3), ("", 3, 4), ("", 4, 5)]),
        ("b_ns e_ns o s_nr", [("ns", 0, 2), ("nr", 3, 4)]),
        ("A-B A-I A-B", [("A", 0, 2), ("A", 2, 3)]),
        ("P P S S O", [("P", 0, 2), ("S", 2, 4)]),
    ],
)
def test_spans(tags, expected):
    assert spans(tags.split()) == expected


def test_a_span_counts_only_when_both_ends_are_right():
    expected = [["B-A", "I-A", "O"], ["B-B"], ["B-A"]]
    predicted = [["B-A", "O", "O"], ["I-B"], ["O"]]
    assert span_f1(predicted, expected) == pytest.approx(2 * 1 / (2 + 3))


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(sentences, sentences), min_size=1, max_size=5))
def test_bleu_equals_sacrebleu(pairs):
    sacrebleu = pytest.importorskip("sacrebleu")
    hypotheses, references = zip(*pairs)
    expected = sacrebleu.corpus_bleu(
        [" ".join(s) for s in hypotheses], [[" ".join(s) for s in references]], tokenize="none"
    )
    assert bleu(hypotheses, references) == pytest.approx(expected.score)


@pytest.mark.parametrize("metric", [accuracy, span_f1, bleu])
def test_unpaired_lists_are_refused(metric):
    with pytest.raises(ValueError, match="1 predictions and 2 answers"):
        metric([["O"]], [["O"], ["O"]])


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(["I", "BI", "BIES", "BMES", "BILU"]), st.booleans(), st.data())
def test_span_f1_equals_seqeval(places, bare, data):
    seqeval = pytest.importorskip("seqeval.metrics")
    kinds = [""] if bare else ["-A", "-B-C"]
    tag = st.sampled_from(["O", *(place + kind for place in places for kind in kinds)])
    pairs = st.lists(st.lists(st.tuples(tag, tag), min_size=1, max_size=7), min_size=1, max_size=3)
    drawn = data.draw(pairs)
    predicted, expected = ([[pair[i] for pair in row] for row in drawn] for i in (0, 1))

    def bioes(rows):  # the letters that seqeval knows
        return [[tag.translate(str.maketrans("MLU", "IES")) for tag in row] for row in rows]

    right = seqeval.f1_score(bioes(expected), bioes(predicted), zero_division=0)
    assert span_f1(predicted, expected) == pytest.approx(right)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(
        st.sampled_from([*"a1.,-'\" \n猫。“の", "&amp;", "&quot;", "lt;"])
        | st.characters(max_codepoint=127)
        | st.characters(min_codepoint=0x2000, max_codepoint=0x21000)
    ).map("".join),
    st.booleans(),
)
def test_bleu_tokens_are_those_of_sacrebleu(text, chinese):
    metric = pytest.importorskip("sacrebleu").BLEU(tokenize="zh" if chinese else None)
    assert bleu_tokens(text, chinese=chinese) == metric.tokenizer(text.rstrip()).split()


@pytest.mark.parametrize(
    "form", [npseq.tensor, np.array, iter, lambda rows: list(map(npseq.tensor, rows))]
)
def test_every_form_of_ids_gives_the_same_figure(form):
    ours, theirs = [[4, 5, 6, 7, 8, 9]], [[4, 5, 6, 7, 8, 4]]
    assert bleu(form(ours), form(theirs)) == bleu(form(ours), theirs) == bleu(ours, theirs) > 50
    assert accuracy(form(ours[0]), theirs[0]) == 5 / 6


def test_a_sentence_is_one_item_of_accuracy():
    assert accuracy([["a", "b"], ["c"], []], [("a", "b"), ("d",), ("e",)]) == 1 / 3


@pytest.mark.parametrize(
    ("metric", "arguments", "message"),
    [
        (bleu, (["a cat"], ["a cat"]), "split it"),
        (bleu, ([["a", "cat"]], [["a cat"]]), "split it"),
        (bleu, ([("a", "cat")], [[("a", "cat")]]), "one reference"),
        (bleu, ([4, 5], [4, 5]), "one list of tokens"),
        (bleu, ([[4, 5]], [["a", "cat"]]), "whole numbers with str"),
        (bleu, (npseq.tensor([[4, 5, 0]]), [[4, 5]]), "PAD"),
        (span_f1, (["B-A", "O"], ["B-B", "O"]), "a list of tags"),
        (span_f1, ([[1, 0]], [[1, 0]]), "a list of tags"),
        (span_f1, ([["B-A", "<pad>"]], [["B-A", "O"]]), "<pad>"),
        (spans, ("B-A O",), "a list of tags"),
        (accuracy, (npseq.ones(2, 1), npseq.ones(2)), "argmax"),
        (accuracy, ([[1], [0]], [1, 0]), "lists of whole numbers with whole"),
        (accuracy, ([0.9, 0.0], [1, 0]), "fractions"),
        (accuracy, (["1"], [1]), "str with whole"),
        (accuracy, ({1, 2}, [1, 2]), "in order"),
        (perplexity, (-2.0,), "not negative"),
    ],
)
def test_what_would_give_a_wrong_figure_is_refused(metric, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        metric(*arguments)

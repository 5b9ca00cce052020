import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from npseq.text import accuracy, bleu, perplexity, span_f1, spans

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


def test_bleu_refuses_untokenised_text():
    with pytest.raises(TypeError, match="split it"):
        bleu(["a cat"], ["a cat"])

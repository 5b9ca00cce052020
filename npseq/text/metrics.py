"""Accuracy, span F1, perplexity and corpus BLEU. They take lists, NumPy arrays and tensors."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import chain
from numbers import Real
from typing import SupportsFloat

from npseq.text.tags import Span, find_spans, scheme_of
from npseq.text.vocabulary import PAD


def accuracy(predicted: Iterable[object], expected: Iterable[object]) -> float:
    """The fraction of items that are equal. In a list of sentences, each sentence is one item."""
    if any(getattr(side, "ndim", 1) != 1 for side in (predicted, expected)):
        raise ValueError(
            "accuracy: expected one label for each item, in one dimension; take the argmax of "
            "scores, and select the real tokens of a padded batch"
        )
    guesses, answers = _paired("accuracy", predicted, expected)
    _check_comparable("accuracy", guesses, answers)
    return sum(p == e for p, e in zip(guesses, answers)) / len(answers)


def perplexity(loss: SupportsFloat) -> float:
    """exp(loss), for a mean cross-entropy in nats per token.

    A model of perplexity k is as unsure as one that picks among k tokens at random.
    """
    if float(loss) < -1e-6:
        raise ValueError(f"perplexity: expected −log p, which is not negative, got {float(loss):g}")
    try:
        return math.exp(loss)
    except OverflowError:
        return math.inf


def spans(tags: Iterable[str]) -> list[Span]:
    """The (kind, start, stop) of each span in a sentence of IO, BIO, BIOES, BMES or BILOU tags.

    A bare B or I has the kind "". A tag that gives no place, such as PER, counts as I-PER.
    """
    (sentence,) = _tag_lists("spans", [_plain("spans", tags)])
    return find_spans(sentence, scheme_of(sentence))


def span_f1(predicted: Iterable[Iterable[str]], expected: Iterable[Iterable[str]]) -> float:
    """F1 = 2PR / (P + R) = 2 · right / (predicted + expected), counted in whole spans.

    Both arguments hold one list of tags for each sentence. A span is right only if its kind and
    both its ends are. With no span on either side the score is 0.
    """
    guesses, answers = (_tag_lists("span_f1", s) for s in _paired("span_f1", predicted, expected))
    scheme = scheme_of(chain(*guesses, *answers))
    right = total = 0
    for p, e in zip(guesses, answers):
        if len(p) != len(e):
            raise ValueError(f"span_f1: {len(p)} tags predicted for a sentence of {len(e)}")
        found, names = set(find_spans(p, scheme)), set(find_spans(e, scheme))
        right += len(found & names)
        total += len(found) + len(names)
    return 2 * right / max(total, 1)


def bleu(hypotheses: Iterable[Iterable[object]], references: Iterable[Iterable[object]]) -> float:
    """Corpus BLEU-4 (Papineni et al. 2002), from 0 to 100, on lists of tokens or ids.

        BLEU = 100 · BP · exp(¼ Σₙ log pₙ),  n = 1 … 4
        pₙ   = matched n-grams / n-grams in the hypotheses, both summed over the corpus
        BP   = min(1, exp(1 − r / c)),  r and c the total lengths of references and hypotheses

    An n-gram matches at most as often as its reference holds it, so repeating a word gains
    nothing. Precision alone would reward saying little, which the brevity penalty BP offsets.
    As in sacrebleu, the k-th order with no match counts 1/2ᵏ of a match and so does not zero
    the score.
    """
    written, wanted = map(_token_lists, _paired("bleu", hypotheses, references))
    for side, rows in ((hypotheses, written), (references, wanted)):
        if hasattr(side, "ndim") and any(row[-1:] == (PAD,) for row in rows):
            raise ValueError("bleu: a row ends in PAD, which would count as a word; cut each row")
    _check_comparable("bleu", chain(*written), chain(*wanted))

    log_p, part_of_a_match = 0.0, 1.0
    for n in (1, 2, 3, 4):
        matched = total = 0
        for hypothesis, reference in zip(written, wanted):
            counts = _ngrams(hypothesis, n)
            matched += (counts & _ngrams(reference, n)).total()  # & keeps the smaller count
            total += counts.total()
        if total == 0 or (n == 1 and matched == 0):
            return 0.0
        if matched == 0:
            part_of_a_match /= 2
        log_p += math.log((matched or part_of_a_match) / total) / 4

    c, r = sum(map(len, written)), sum(map(len, wanted))
    return 100 * min(1.0, math.exp(1 - r / c)) * math.exp(log_p)


# The characters that sacrebleu's "zh" sets apart: Chinese ones, and many blocks of signs.
_APART_IN_CHINESE = (
    "[\u2001-\u2a6d\u2e80-\u2fdf\u2ff0-\u303f\u3100-\u312f\u31a0-\u31ef\u3200-\u4db5\u4e00-\u9fbb"
    "\uf900-\ufa2d\ufa30-\ufa6a\ufa70-\ufad9\ufe10-\ufe1f\ufe30-\ufe4f\uff00-\uffef]"
)
_MARKUP = {"<skipped>": "", "-\n": "", "&quot;": '"', "&amp;": "&", "&lt;": "<", "&gt;": ">"}


def bleu_tokens(text: str, *, chinese: bool = False) -> list[str]:
    """The tokens on which BLEU is published: those of NIST's mteval-v13a, sacrebleu's default.

    ASCII signs stand apart, except an apostrophe, a hyphen that follows no digit, and a point or
    comma within a number. With `chinese` they are those of sacrebleu's "zh".
    """
    if chinese:
        text = re.sub(_APART_IN_CHINESE, r" \g<0> ", text.strip())
    else:
        text = f" {text.rstrip()} "
        for written, meant in _MARKUP.items():
            text = text.replace(written, meant)
    text = re.sub(r"[!-&(-+/:-@\[-`{-~]|(?<=[0-9])-", r" \g<0> ", text)
    text = re.sub(r"(\D)([.,])", r"\1 \2 ", text, flags=re.ASCII)
    return re.sub(r"([.,])(\D)", r" \1 \2", text, flags=re.ASCII).split()


def _ngrams(tokens: Sequence[object], n: int) -> Counter[tuple[object, ...]]:
    return Counter(tuple(tokens[t : t + n]) for t in range(len(tokens) - n + 1))


def _plain(metric: str, value: object) -> object:
    """Python's own values, with a tuple for each sequence. A tensor is hashed by its identity, and
    a list never equals a tuple, so neither can be counted as it comes."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping | Set):
        raise TypeError(f"{metric}: expected items in order, got a {type(value).__name__}")
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return tuple(item if type(item) in (str, int) else _plain(metric, item) for item in value)
    return value


def _paired(metric: str, *sides: object) -> tuple[Sequence[object], Sequence[object]]:
    predicted, expected = (_plain(metric, side) for side in sides)
    if not isinstance(predicted, Sequence) or not isinstance(expected, Sequence):
        raise TypeError(f"{metric}: expected a list of predictions and a list of answers")
    if len(predicted) != len(expected) or len(expected) == 0:
        raise ValueError(
            f"{metric}: expected one prediction for each answer, and at least one, "
            f"but got {len(predicted)} predictions and {len(expected)} answers"
        )
    return predicted, expected


def _check_comparable(metric: str, *sides: Iterable[object]) -> None:
    """Refuse sides that could never be equal, such as ids and words, or scores and labels."""

    def kind(item: object) -> str:
        if isinstance(item, tuple):
            return f"lists of {kind(item[0])}" if item else ""
        if isinstance(item, Real):
            return "fractions" if item % 1 else "whole numbers"
        return type(item).__name__

    ours, theirs = (set(map(kind, side)) - {""} for side in sides)
    if ours and theirs and (not ours & theirs or "fractions" in ours ^ theirs):
        got = " with ".join(" and ".join(sorted(kinds)) for kinds in (ours, theirs))
        raise TypeError(f"{metric}: cannot compare {got}; give both sides in the same form")


def _tag_lists(metric: str, sentences: Iterable[object]) -> list[tuple[str, ...]]:
    lists = []
    for tags in sentences:
        if not isinstance(tags, tuple) or not all(isinstance(tag, str) for tag in tags):
            raise TypeError(
                f"{metric}: expected each sentence as a list of tags like 'B-PER', got {tags!r:.60}"
            )
        lists.append(tags)
    return lists


def _token_lists(sentences: Iterable[object]) -> list[tuple[object, ...]]:
    lists = []
    for tokens in sentences:
        if not isinstance(tokens, tuple) or any(
            isinstance(token, tuple) or (isinstance(token, str) and len(token.split()) > 1)
            for token in tokens
        ):
            raise TypeError(
                f"bleu: expected each sentence as one list of tokens, got {tokens!r:.60}; split "
                "it with bleu_tokens, and give one reference for each hypothesis"
            )
        lists.append(tokens)
    return lists

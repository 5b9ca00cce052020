"""Accuracy, span F1, perplexity and corpus BLEU."""

import math
from collections import Counter
from collections.abc import Sequence, Sized


def accuracy(predicted: Sequence[object], expected: Sequence[object]) -> float:
    """The fraction of items that are equal."""
    _check_pairs("accuracy", predicted, expected)
    return sum(bool(p == e) for p, e in zip(predicted, expected)) / len(expected)


def perplexity(loss: float) -> float:
    """exp(loss), for a mean cross-entropy in nats per token.

    A model of perplexity k is as unsure as one that picks among k tokens at random.
    """
    try:
        return math.exp(loss)
    except OverflowError:
        return math.inf


def spans(tags: Sequence[str]) -> list[tuple[str, int, int]]:
    """The (kind, start, stop) of each name in a sentence of IO, BIO or BIOES tags.

    B-X always opens a span, and I-X opens one unless it continues a span of kind X. A tag with
    no prefix, such as PER, counts as I-PER.
    """
    found: list[tuple[str, int, int]] = []
    open_kind = None
    for t, tag in enumerate(tags):
        prefix, kind = (tag[0], tag[2:]) if tag[:2] in ("B-", "I-", "E-", "S-") else ("I", tag)
        if tag == "O":
            open_kind = None
            continue
        if prefix in "IE" and kind == open_kind:
            found[-1] = (kind, found[-1][1], t + 1)
        else:
            found.append((kind, t, t + 1))
        open_kind = kind if prefix in "BI" else None
    return found


def span_f1(predicted: Sequence[Sequence[str]], expected: Sequence[Sequence[str]]) -> float:
    """F1 = 2PR / (P + R) = 2 · right / (predicted + expected), counted in whole spans.

    Both arguments hold one list of tags for each sentence. A span is right only if its kind and
    both its ends are. With no span on either side the score is 0.
    """
    _check_pairs("span_f1", predicted, expected)
    right = total = 0
    for p, e in zip(predicted, expected):
        if len(p) != len(e):
            raise ValueError(f"span_f1: {len(p)} tags predicted for a sentence of {len(e)}")
        guesses, names = set(spans(p)), set(spans(e))
        right += len(guesses & names)
        total += len(guesses) + len(names)
    return 2 * right / max(total, 1)


def bleu(hypotheses: Sequence[Sequence[object]], references: Sequence[Sequence[object]]) -> float:
    """Corpus BLEU-4 (Papineni et al. 2002), from 0 to 100, on lists of tokens.

        BLEU = 100 · BP · exp(¼ Σₙ log pₙ),  n = 1 … 4
        pₙ   = matched n-grams / n-grams in the hypotheses, both summed over the corpus
        BP   = min(1, exp(1 − r / c)),  r and c the total lengths of references and hypotheses

    An n-gram matches at most as often as its reference holds it, so repeating a word gains
    nothing. Precision alone would reward saying little, which the brevity penalty BP offsets.
    As in sacrebleu, the k-th order with no match counts 1/2ᵏ of a match and so does not zero
    the score.
    """
    _check_pairs("bleu", hypotheses, references)
    if any(isinstance(sentence, str) for sentence in (*hypotheses, *references)):
        raise TypeError("bleu: expected each sentence as a list of tokens, got a str; split it")

    log_p, part_of_a_match = 0.0, 1.0
    for n in (1, 2, 3, 4):
        matched = total = 0
        for hypothesis, reference in zip(hypotheses, references):
            counts = _ngrams(hypothesis, n)
            matched += (counts & _ngrams(reference, n)).total()  # & keeps the smaller count
            total += counts.total()
        if total == 0 or (n == 1 and matched == 0):
            return 0.0
        if matched == 0:
            part_of_a_match /= 2
        log_p += math.log((matched or part_of_a_match) / total) / 4

    c, r = sum(map(len, hypotheses)), sum(map(len, references))
    return 100 * min(1.0, math.exp(1 - r / c)) * math.exp(log_p)


def _ngrams(tokens: Sequence[object], n: int) -> Counter[tuple[object, ...]]:
    return Counter(tuple(tokens[t : t + n]) for t in range(len(tokens) - n + 1))


def _check_pairs(metric: str, predicted: Sized, expected: Sized) -> None:
    if len(predicted) != len(expected) or len(expected) == 0:
        raise ValueError(
            f"{metric}: expected one prediction for each answer, and at least one, "
            f"but got {len(predicted)} predictions and {len(expected)} answers"
        )

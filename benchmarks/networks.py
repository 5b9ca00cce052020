"""The models and the decoders."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sizes import Size, Step

import npseq
from npseq import Tensor, decoding, models
from npseq.text import PAD

Problem = tuple[Any, tuple[Tensor, ...], tuple[Tensor, ...]]  # model, forward's inputs, loss's
CLASSES, KEYS = 8, 88


def step_of(build: Callable[[Size], Problem], size: Size, training: bool) -> Step:
    model, inputs, example = build(size)
    model.train(training)
    if not training:
        return lambda: model(*inputs)
    optimizer = npseq.optim.Adam(model.parameters())

    def step() -> None:
        optimizer.zero_grad()
        model.loss(*example).backward()
        optimizer.step()

    return step


def sentences(s: Size) -> Tensor:
    """Ragged, and padded on the right."""
    return s.ids().masked_fill(npseq.arange(s.steps) >= s.lengths()[:, None], PAD)


def rnn_sizes(s: Size) -> dict[str, int]:
    return {"embedding_size": s.width, "hidden_size": s.width}


def transformer_sizes(s: Size) -> dict[str, int]:
    return {"width": s.width, "heads": s.heads, "layers": 2}


def classify(model: Any, s: Size) -> Problem:
    ids = sentences(s)
    return model, (ids,), (ids, npseq.randint(CLASSES, (s.batch,)))


def one_hot(kind: type, s: Size) -> Problem:
    return classify(kind(s.words, CLASSES, hidden_size=s.width), s)


def tag(s: Size) -> Problem:
    ids = sentences(s)
    return models.Tagger(s.words, CLASSES, **rnn_sizes(s)), (ids,), (ids, ids % CLASSES)


def compose(s: Size) -> Problem:
    styles = npseq.zeros(s.batch, dtype=npseq.long)
    pieces = (npseq.rand(s.batch, s.steps, KEYS) < 0.05).float()
    return models.MusicGenerator(1, KEYS, hidden_size=s.width), (styles, pieces), (styles, pieces)


def predict(model: Any, s: Size) -> Problem:
    ids = sentences(s)
    return model, (ids,), (ids,)


def translate(kind: type, sizes: Callable[[Size], Any], s: Size, **options: Any) -> Problem:
    pair = sentences(s), sentences(s)
    return kind(s.words, s.words, **sizes(s), **options), pair, pair


attend = partial(translate, models.AttentionEncoderDecoder, rnn_sizes)

MODELS: dict[str, Callable[[Size], Problem]] = {
    "TextRNN": partial(one_hot, models.TextRNN),
    "TextLSTM": partial(one_hot, models.TextLSTM),
    "BiLSTM": partial(one_hot, models.BiLSTM),
    "RNNClassifier": lambda s: classify(models.RNNClassifier(s.words, CLASSES, **rnn_sizes(s)), s),
    "TextCNN": lambda s: classify(
        models.TextCNN(s.words, CLASSES, embedding_size=s.width, filters=s.width), s
    ),
    "Tagger": tag,
    "MusicGenerator": compose,
    "RecurrentLanguageModel": lambda s: predict(
        models.RecurrentLanguageModel(s.words, **rnn_sizes(s)), s
    ),
    "TransformerLanguageModel": lambda s: predict(
        models.TransformerLanguageModel(s.words, **transformer_sizes(s)), s
    ),
    "EncoderDecoder": partial(translate, models.EncoderDecoder, rnn_sizes),
    "AttentionEncoderDecoder": attend,
    "AttentionEncoderDecoder-after": partial(attend, score="general", attend="after"),
    "AttentionEncoderDecoder-local": partial(attend, attention="local"),
    "AttentionEncoderDecoder-hard": partial(attend, attention="hard"),
    "TransformerEncoderDecoder": partial(
        translate, models.TransformerEncoderDecoder, transformer_sizes
    ),
}


def decode(decoder: Callable[..., object], name: str, cached: bool, s: Size) -> Step:
    """A quarter of the batch. Nothing ends early, so both libraries take every step."""
    model, (ids, *target), _ = MODELS[name](s)
    if hasattr(model, "use_cache"):
        model.use_cache = cached
    rows = max(s.batch // 4, 1)
    given = ids[:rows] if target else rows  # sources, or that many empty prompts
    return lambda: decoder(model, given, max_length=s.steps // 2, eos=None)


def decoding_step_of(build: Callable[[Size], Step], size: Size, training: bool) -> Step:
    return build(size)


DECODERS: dict[str, Callable[[Size], Step]] = {
    f"{decoder.__name__}-{name}{'-cached' * cached}": partial(decode, decoder, name, cached)
    for decoder, name, cached in [
        (decoding.sample, "RecurrentLanguageModel", False),
        (decoding.sample, "TransformerLanguageModel", False),
        (decoding.sample, "TransformerLanguageModel", True),
        (decoding.greedy, "AttentionEncoderDecoder", False),
        (decoding.greedy, "TransformerEncoderDecoder", False),
        (decoding.beam_search, "AttentionEncoderDecoder", False),
        (decoding.beam_search, "TransformerEncoderDecoder", True),
    ]
}

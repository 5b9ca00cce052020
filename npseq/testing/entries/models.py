"""The models, through their losses on ragged batches."""

from typing import Any

from npseq import Tensor, arange, models
from npseq.models.cells import CELLS
from npseq.testing.draw import Draw
from npseq.testing.registry import Case, register
from npseq.text import EOS, PAD

WORDS, CLASSES = 7, 3


def _sentences(draw: Draw, batch: int) -> tuple[Tensor, Tensor]:
    """Padded ids (batch, time), and their lengths."""
    steps = draw.integer(1, 4)
    lengths = draw.lengths(batch, steps)
    padding = arange(steps) >= lengths.unsqueeze(1)
    return draw.ids((batch, steps), WORDS, EOS).masked_fill(padding, PAD), lengths


def _recurrent(draw: Draw) -> dict[str, Any]:
    return {
        "hidden_size": draw.choice(2, 4),
        "cell": draw.choice(*CELLS),
        "layers": draw.choice(1, 1, 2),
        "dropout": draw.dropout(),
    }


def _loss(draw: Draw, model: Any, *batch: object, **options: object) -> Case:
    return Case(draw.module(model).loss, *batch, label_smoothing=draw.choice(0.0, 0.1), **options)


@register("RNNClassifier", "TextRNN", "TextLSTM", "BiLSTM", "TextCNN")
def _classifier(draw: Draw, name: str) -> Case:
    options: dict[str, object] = {"hidden_size": draw.integer(1, 3)}
    if name == "TextCNN":
        heights = draw.choice((1,), (2, 3))
        options = {"embedding_size": 2, "heights": heights, "filters": 2, "dropout": draw.dropout()}
    elif name == "RNNClassifier":
        options = _recurrent(draw) | {
            "embedding_size": draw.choice(2, None),
            "bidirectional": draw.flag(),
            "pooling": draw.choice("last", "max", "mean"),
        }
    ids, lengths = _sentences(draw, batch := draw.integer(1, 3))
    model = getattr(models, name)(WORDS, CLASSES, **options)
    return _loss(draw, model, ids, draw.ids((batch,), CLASSES), draw.choice(None, lengths))


@register("Tagger")
def _tagger(draw: Draw, name: str) -> Case:
    ids, lengths = _sentences(draw, draw.integer(1, 3))
    options, characters = _recurrent(draw), None
    if draw.flag():
        options |= {"num_characters": WORDS, "character_size": 2, "character_filters": 2}
        characters = draw.ids((*ids.shape, 3), WORDS, 1) * (ids != PAD).unsqueeze(2)
    options |= {"bidirectional": draw.flag(), "head_sizes": draw.choice((), (2,))}
    model = models.Tagger(WORDS, CLASSES, embedding_size=2, **options)
    return _loss(draw, model, ids, draw.ids(ids.shape, CLASSES), lengths, characters=characters)


@register(
    "EncoderDecoder", "AttentionEncoderDecoder", "RecurrentLanguageModel",
    "TransformerEncoderDecoder", "TransformerLanguageModel",
)  # fmt: skip
def _generating(draw: Draw, name: str) -> Case:
    options: dict[str, object]
    if "Transformer" in name:
        options = {"width": 4, "heads": draw.choice(1, 2), "layers": 1, "feedforward_size": 3}
        options |= {"dropout": draw.dropout(), "norm_first": draw.flag()}
    else:
        options = _recurrent(draw) | {"embedding_size": 2}
    if name in ("EncoderDecoder", "AttentionEncoderDecoder"):
        options["bidirectional"] = draw.flag()
    if name == "EncoderDecoder":
        options["context"] = draw.choice("last", "transform", "all")
    if name == "AttentionEncoderDecoder":
        options |= {
            "attention": draw.choice("soft", "local", "hard"),
            "score": draw.choice("additive", "dot", "general"),
            "attend": draw.choice("after", "before"),
            "position": draw.choice("monotonic", "predicted"),
            "window": draw.integer(1, 2),
        }
    sides, size = 1 if "LanguageModel" in name else 2, draw.integer(1, 3)
    model = getattr(models, name)(*[WORDS] * sides, tie_weights=draw.flag(), **options)
    batch = [_sentences(draw, size)[0] for _ in range(sides)]
    if options.get("attention") == "hard":  # its loss adds the gradient of an expectation
        return Case(draw.module(model), *batch)
    return _loss(draw, model, *batch)


@register("GPT2", "BERT")
def _pretrained(draw: Draw, name: str) -> Case:
    ids, lengths = _sentences(draw, draw.integer(1, 3))
    real = arange(ids.shape[1]) < lengths.unsqueeze(1)
    mask = draw.choice(None, real, real.flip(1))
    sizes = WORDS, 4, draw.choice(1, 2), 1, 4  # then the width, heads, layers and positions
    model = getattr(models, name)(*sizes, draw.dropout(), feedforward_size=3, eps=1e-5)
    types = [draw.choice(None, draw.ids(ids.shape, 2))] if name == "BERT" else []
    return Case(draw.module(model), ids, mask, *types)


@register("MusicGenerator")
def _music(draw: Draw, name: str) -> Case:
    batch, steps, keys = draw.shape(3, 3, empty=False)
    model = models.MusicGenerator(2, keys, input_dropout=draw.dropout(), **_recurrent(draw))
    roll = draw.mask((batch, steps, keys)).double()
    return Case(draw.module(model).loss, draw.ids((batch,), 2), roll, draw.lengths(batch, steps))

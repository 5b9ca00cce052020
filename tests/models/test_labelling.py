"""The classifiers and the tagger: equations, gradients, and padding that never leaks."""

from functools import partial

import numpy as np
import pytest

import npseq
from npseq import models, nn
from npseq.autograd import gradient_error
from npseq.errors import InputError
from npseq.nn import functional as F

WORDS, CLASSES = 9, 3
IDS = npseq.tensor([[4, 5, 0, 0, 0], [8, 7, 6, 5, 4], [6, 0, 0, 0, 0], [1, 8, 8, 3, 0]])
LENGTHS = [2, 5, 1, 4]
LABELS, TAGS = npseq.tensor([0, 2, 1, 2]), IDS % CLASSES
SPELLINGS = npseq.tensor([[i, i // 2, i // 4, i // 8] for i in range(WORDS)])  # 1 to 4 letters

SMALL = {"embedding_size": 3, "hidden_size": 2}
recurrent, tagger = partial(models.RNNClassifier, **SMALL), partial(models.Tagger, **SMALL)
spelling = partial(
    tagger, num_characters=WORDS, character_size=2, character_filters=3, character_heights=(1, 3)
)
MODELS = {
    "TextRNN": models.TextRNN,
    "TextLSTM": partial(models.TextLSTM, hidden_size=3),
    "BiLSTM": models.BiLSTM,
    "TextCNN": partial(models.TextCNN, embedding_size=3, heights=(1, 2, 4), filters=3),
    "tall TextCNN": partial(models.TextCNN, embedding_size=2, heights=(7,), filters=6),
    **{c: partial(recurrent, cell=c, layers=2, bidirectional=True) for c in models.CELLS},
    **{p: partial(recurrent, pooling=p, bidirectional=True) for p in ("max", "mean")},
    **{f"{c} tagger": partial(tagger, cell=c) for c in models.CELLS},
    "deep tagger": partial(tagger, cell=nn.GRU, layers=2, head_sizes=(6, 5)),
    "spelling tagger": spelling,
}
every_model = pytest.mark.parametrize("kind", MODELS.values(), ids=MODELS)
three_models = pytest.mark.parametrize("kind", [recurrent, MODELS["TextCNN"], tagger])


def build(kind, **options):
    npseq.manual_seed(0)
    return kind(WORDS, CLASSES, **options).double()


def extras(model, ids):
    return {"characters": SPELLINGS[ids]} if getattr(model, "reads_characters", False) else {}


def loss_of(model, ids=IDS, lengths=None):
    targets = TAGS if isinstance(model, models.Tagger) else LABELS
    return model.loss(ids, targets, lengths, **extras(model, ids))


def assert_close(a, b):
    assert a.shape == b.shape and npseq.allclose(a, b, 0, 1e-12)


@every_model
def test_gradient_of_every_parameter(kind):
    model = build(kind)
    assert gradient_error(lambda *_: loss_of(model), model.parameters(), sample=5) < 1e-6
    loss_of(model).backward()
    assert all(p.grad.any() for p in model.parameters())


@three_models
def test_dropout_acts_in_training_only(kind):
    model, plain = build(kind, dropout=0.5), loss_of(build(kind)).item()
    assert gradient_error(lambda *_: loss_of(model), model.parameters(), sample=3) < 1e-6
    assert loss_of(model).item() != plain == loss_of(model.eval()).item()


@every_model
def test_a_sample_is_the_same_alone_as_in_any_padded_batch(kind):
    model = build(kind)
    for batch in IDS, F.pad(IDS, (0, 4)):
        for ids, n, together in zip(batch, LENGTHS, model(batch, **extras(model, batch))):
            alone = model(ids[None, :n], **extras(model, ids[None, :n]))[0]
            assert_close(alone, together[:n] if alone.ndim == 2 else together)


@every_model
def test_with_lengths_the_padding_may_hold_anything(kind):
    model = build(kind)
    assert_close(loss_of(model, IDS.masked_fill(IDS == 0, 7), LENGTHS), loss_of(model))


@every_model
def test_float32_stays_float32(kind):
    assert loss_of(kind(WORDS, CLASSES)).dtype == npseq.float32


@pytest.mark.parametrize("pooling", ["last", "max", "mean"])
def test_pooling_equals_its_definition(pooling):
    model = build(recurrent, pooling=pooling, layers=2, bidirectional=True)
    for ids, n, logits in zip(IDS, LENGTHS, model(IDS)):
        a = model.rnn(model.embedding(ids[:n]))[0]
        pooled = {"last": npseq.cat([a[-1, :2], a[0, 2:]]), "max": a.max(0)[0], "mean": a.mean(0)}
        assert_close(logits, model.output(pooled[pooling]))


@pytest.mark.parametrize("name", ["TextCNN", "tall TextCNN"])
def test_text_cnn_equals_a_loop_over_windows(name):
    model = build(MODELS[name])
    for ids, n, logits in zip(IDS, LENGTHS, model(IDS)):
        features = []
        for layer in model.convolutions.layers:
            height = layer.weight.shape[2]
            x = F.pad(model.embedding(ids[:n]), (0, 0, 0, max(height - n, 0)))
            windows = [x[t : t + height].T for t in range(len(x) - height + 1)]
            responses = [((layer.weight * w).sum((1, 2)) + layer.bias).relu() for w in windows]
            features.append(npseq.stack(responses).max(0).values)
        assert_close(logits, model.output(npseq.cat(features)))


def test_the_taggers_loss_is_the_mean_over_real_tokens():
    model, real = build(tagger), IDS != 0
    log_p = model(IDS).log_softmax(2).gather(2, TAGS.unsqueeze(2)).squeeze(2)
    assert_close(model.loss(IDS, TAGS.masked_fill(~real, -1)), -log_p[real].mean())


@pytest.mark.parametrize("bidirectional", [False, True])
def test_only_a_bidirectional_tagger_sees_the_future(bidirectional):
    model = build(tagger, bidirectional=bidirectional, layers=2)
    a, b = model(npseq.tensor([[4, 5, 6], [4, 5, 7]]))[:, :2].detach().numpy()
    assert np.allclose(a, b, 0, 1e-12) != bidirectional


def test_spelling_counts_but_its_padding_does_not():
    model, characters = build(spelling), SPELLINGS[IDS]
    logits = model(IDS, characters=characters)
    assert_close(model(IDS, characters=F.pad(characters, (0, 3))), logits)
    assert not npseq.allclose(model(IDS, characters=SPELLINGS[WORDS - 1 - IDS]), logits)


@three_models
@pytest.mark.parametrize(
    ("ids", "lengths", "message"),
    [
        (npseq.tensor([[4, 5], [0, 0]]), None, "sequence 1 of the batch is empty"),
        (IDS[:, :0], None, "empty"),
        (IDS[:0], None, "empty"),
        (IDS[0], None, r"shape \(batch, time\)"),
        (IDS.float(), None, "integer ids"),
        (IDS, [1, 2], "need 4 whole lengths"),
        (IDS, [1, 2, 3, 6], "from 1 to 5"),
        (IDS, [1, 2, 3, -1], "from 1 to 5"),
        (IDS, [1, 2, 3, 1.5], "whole"),
        (IDS, [1, 0, 1, 1], "sequence 1 of the batch is empty"),
    ],
)
def test_bad_batches_are_refused(kind, ids, lengths, message):
    with pytest.raises(InputError, match=message):
        build(kind)(ids, lengths)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: build(recurrent, pooling="first"), "pooling"),
        (lambda: build(tagger, cell="mgu"), "cell must be"),
        (lambda: build(models.TextCNN, heights=()), "heights"),
        (lambda: build(models.TextCNN, heights=(0, 2)), "heights"),
        (lambda: build(spelling)(IDS), "characters"),
        (lambda: build(tagger)(IDS, characters=SPELLINGS[IDS]), "characters"),
        (lambda: build(spelling)(IDS, characters=SPELLINGS[IDS[:, :3]]), "third axis"),
        (lambda: build(tagger).loss(IDS, LABELS), "a tag for each id"),
    ],
)
def test_bad_settings_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()

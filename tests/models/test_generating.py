"""The models that write tokens: gradients, padding, causality, and steps against whole targets."""

import itertools

import numpy as np
import pytest

import npseq
from npseq import decoding, models
from npseq.autograd import gradient_error
from npseq.models.cells import CELLS
from npseq.text import EOS, PAD

SOURCE = npseq.tensor([[4, 5, 0, 0, 0], [6, 4, 5, 7, 6], [7, 0, 0, 0, 0]])
TARGET = npseq.tensor([[5, 6, 4, EOS], [7, EOS, 0, 0], [4, 4, EOS, 0]])


def attending(**options):
    return lambda: models.AttentionEncoderDecoder(8, 8, 3, 4, **options)


TRANSLATORS = {
    **{
        f"plain-{context}": lambda context=context: models.EncoderDecoder(
            8, 8, 3, 4, "lstm", 2, True, context=context
        )
        for context in ("last", "transform", "all")
    },
    **{f"attention-{cell}": attending(cell=cell) for cell in CELLS},
    "after-general-tied": attending(attend="after", score="general", tie_weights=True, layers=2),
    "dot-one-way": attending(score="dot", bidirectional=False),
    "local-predicted": attending(attention="local", window=1),
    "local-monotonic": attending(attention="local", window=1, position="monotonic", attend="after"),
    "hard": attending(attention="hard"),
    "transformer": lambda: models.TransformerEncoderDecoder(8, 8, 4, 2, 2, 6),
    "transformer-uncached": lambda: models.TransformerEncoderDecoder(
        8, 8, 4, 2, 1, 6, tie_weights=True, norm_first=True, use_cache=False
    ),
}
LANGUAGE_MODELS = {
    "recurrent-lm": lambda: models.RecurrentLanguageModel(8, 3, 4, layers=2, tie_weights=True),
    "transformer-lm": lambda: models.TransformerLanguageModel(8, 4, 2, 2, 6),
}
ALL = TRANSLATORS | LANGUAGE_MODELS


def build(name):
    npseq.manual_seed(0)
    return ALL[name]().double().eval(), (SOURCE, TARGET) if name in TRANSLATORS else (TARGET,)


def alone(ids, i):
    return ids[i][ids[i] != PAD].unsqueeze(0)


@pytest.mark.parametrize("name", ALL)
def test_loss_gradient_matches_finite_differences(name):
    model, batch = build(name)
    loss = lambda *_: model.loss(*batch, label_smoothing=0.1)  # noqa: E731
    assert gradient_error(loss, list(model.parameters()), sample=3) < 1e-5


@pytest.mark.parametrize("name", ALL)
def test_a_sample_scores_the_same_alone_as_in_a_padded_batch(name):
    model, batch = build(name)
    each = [model.log_probability(*[alone(ids, i) for ids in batch]).item() for i in range(3)]
    assert model.log_probability(*batch).tolist() == pytest.approx(each, abs=1e-10)
    assert model.loss(*batch).item() == pytest.approx(-sum(each) / 9)


@pytest.mark.parametrize("name", ALL)
def test_no_model_sees_the_future(name):
    model, batch = build(name)
    changed = TARGET.clone()
    changed[0, 1] = 7
    before, after = (model.features(*batch[:-1], target)[0] for target in (TARGET, changed))
    assert npseq.equal(before[:2], after[:2]) and not npseq.allclose(before[2], after[2])


@pytest.mark.parametrize("name", TRANSLATORS)
def test_decoded_scores_are_those_of_the_whole_target(name):
    model, _ = build(name)
    found = decoding.beam_search(model, SOURCE, width=3, n_best=3, max_length=5, length_penalty=1)
    for i, (beams, best) in enumerate(zip(found, decoding.greedy(model, SOURCE, max_length=5))):
        for h in [*beams, best]:
            whole = model.log_probability(alone(SOURCE, i), npseq.tensor([h.tokens]))
            assert h.log_probability == pytest.approx(whole.item(), abs=1e-10)


@pytest.mark.parametrize("name", LANGUAGE_MODELS)
def test_ragged_prompts_continue_as_they_would_alone(name):
    model, _ = build(name)
    for i, (h, _) in enumerate(
        decoding.beam_search(model, SOURCE, n_best=2, max_length=4, eos=None)
    ):
        prompt = alone(SOURCE, i)
        whole = model.log_probability(npseq.cat([prompt, npseq.tensor([h.tokens])], 1))
        assert h.log_probability == pytest.approx((whole - model.log_probability(prompt)).item())


@pytest.mark.parametrize("context", [None, 4, 7])
def test_cached_decoding_equals_uncached_and_keeps_to_the_context(context):
    model, _ = build("transformer-lm")
    model.context = context
    cached = decoding.greedy(model, SOURCE, max_length=8, eos=None)
    model.use_cache = False
    for i, h in enumerate(decoding.greedy(model, SOURCE, max_length=8, eos=None)):
        ids, total = [2, *alone(SOURCE, i)[0].tolist()], 0
        for token in h.tokens:
            logits, _ = model(npseq.tensor([ids[-(context or 99) :]]))
            total += logits[0, -1].log_softmax(0)[token].item()
            ids.append(token)
        assert cached[i].tokens == h.tokens
        assert [cached[i].log_probability, h.log_probability] == pytest.approx([total, total])


@pytest.mark.parametrize("name", ["attention-lstm", "transformer"])
def test_attention_weights_come_back_and_avoid_padding(name):
    model, _ = build(name)
    (h, *_), *_ = decoding.beam_search(model, SOURCE, max_length=3, attention=True)
    assert h.attention.shape == (len(h.tokens), 5) and not h.attention[:, 2:].any()
    np.testing.assert_allclose(h.attention.sum(1), 1)


@pytest.mark.parametrize("name", ["plain-last", "attention-gru", "transformer"])
def test_an_empty_source_is_refused(name):
    with pytest.raises(ValueError, match="sequence 1 of the batch is empty"):
        build(name)[0](npseq.tensor([[4], [PAD]]), TARGET[:2])


def test_the_recurrent_language_model_starts_from_the_zero_vector():
    model = models.RecurrentLanguageModel(8, 3, 4)
    assert npseq.allclose(model.start(1).logits, model.output(model.rnn(npseq.zeros(1, 3))[0]))


@pytest.mark.parametrize("attend", ["before", "after"])
def test_hard_attention_estimator_is_unbiased(attend):
    """Over all 3² choices, its expectation is the finite difference of the expected loss."""
    npseq.manual_seed(0)
    model = attending(attention="hard", attend=attend)().double()
    source, target = npseq.tensor([[4, 5, 6]]), npseq.tensor([[7, EOS]])

    def outcomes():
        for choices in itertools.product(range(3), repeat=2):
            left, chances = list(choices), []

            def choose(alpha, left=left, chances=chances):
                picked = [left.pop(0) for _ in alpha]
                chances += [row[j].item() for row, j in zip(alpha, picked)]
                return npseq.tensor(picked)

            model.attention.choose = choose
            model.attention.baseline.fill_(0.7)
            yield model.loss(source, target), np.prod(chances)

    for loss, chance in outcomes():
        (loss * chance).backward()
    for p in model.parameters():
        direction, expected = npseq.randn_like(p), []
        for step in (1e-6, -2e-6):
            p.data += step * direction
            expected.append(sum(loss.item() * chance for loss, chance in outcomes()))
        p.data += 1e-6 * direction
        slope = (expected[0] - expected[1]) / 2e-6
        assert (p.grad * direction).sum().item() == pytest.approx(slope, abs=1e-8)
    assert model.attention.v.weight.grad.abs().max() > 1e-6


def test_music_gradient_padding_causality_and_sampling():
    npseq.manual_seed(0)
    model = models.MusicGenerator(styles=2, keys=5, hidden_size=4).double()
    style, roll, lengths = npseq.tensor([0, 1]), npseq.rand(2, 4, 5) < 0.4, npseq.tensor([2, 4])
    parameters = list(model.parameters())
    assert gradient_error(lambda *_: model.loss(style, roll, lengths), parameters, sample=4) < 1e-5
    logits = model(style, roll, lengths)
    assert npseq.allclose(logits[0, :2], model(style[:1], roll[:1, :2])[0])
    step = model.start(style)  # which has been shown no chord yet
    assert npseq.allclose(step.logits, logits[:, 0])
    assert npseq.allclose(model.step(roll[:, 0].double(), step.state).logits, logits[:, 1])
    model.output.bias.data.copy_(npseq.tensor([50, -50, 50, -50, -50]))
    assert model.sample(style, 3).tolist() == [[[1, 0, 1, 0, 0]] * 3] * 2


@pytest.mark.slow
def test_the_original_size_takes_a_training_step():
    npseq.manual_seed(0)
    model = models.TransformerEncoderDecoder(8, 8, dropout=0)
    assert 44e6 < sum(p.numel() for p in model.parameters()) < 45e6
    loss = model.loss(SOURCE, TARGET)
    loss.backward()
    npseq.optim.Adam(model.parameters(), lr=1e-6).step()
    assert model.loss(SOURCE, TARGET) < loss

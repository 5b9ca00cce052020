"""Padding, decoding with the cache, and looking inside, on tiny models with drawn weights."""

import numpy as np
import pytest
from support.checkpoints import tiny_bert, tiny_gpt2

import npseq
from npseq import decoding, models, study

PROMPTS = [[0, 1, 2, 3, 200], [3], [2, 0, 0]]  # npseq's special ids are ordinary ones here


@pytest.fixture
def gpt(tmp_path):
    return models.GPT2.from_pretrained(tiny_gpt2(tmp_path, positions=12)).double()


@pytest.fixture(params=[tiny_gpt2, tiny_bert])
def model(request, tmp_path):
    return models.from_pretrained(request.param(tmp_path, positions=12)).double()


def log_p_after(gpt, ids):
    return gpt(npseq.tensor([ids]))[0, -1].log_softmax(0).detach()


def test_a_padded_row_equals_the_row_alone(model):
    ids = npseq.tensor([[7, 0, 9, 50, 51], [50, 51, 7, 0, 9], [50, 7, 0, 9, 51]])
    mask = npseq.tensor([[1, 1, 1, 0, 0], [0, 0, 1, 1, 1], [0, 1, 1, 1, 0]])
    alone = model(npseq.tensor([[7, 0, 9]]))
    for form in (mask, mask.bool(), mask.float()):
        y = model(ids, form)
        assert y.isfinite().all() and npseq.allclose(y[mask == 1].view(3, 3, -1), alone)


@pytest.mark.parametrize(
    ("ids", "mask", "problem"),
    [
        ([1, 2], None, r"shape \(batch, time\)"),
        ([[1.0]], None, "integer ids"),
        ([[]], None, "no ids"),
        ([[1] * 13], None, "13 tokens, but the model has 12 positions"),
        ([[1, 2], [3, 4]], [[1, 1]], "attention_mask has shape"),
        ([[1, 2]], [[0, -np.inf]], "1 at the tokens"),
    ],
)
def test_bad_input_is_refused(model, ids, mask, problem):
    with pytest.raises(ValueError, match=problem):
        model(npseq.tensor(ids), mask and npseq.tensor(mask))


def test_token_types_must_match_the_ids():
    bert, ids = models.BERT(9, 4, 2, 1), npseq.ones(2, 3).long()
    with pytest.raises(ValueError, match="token_type_ids has shape"):
        bert(ids, None, ids[0])


def test_each_layer_of_a_new_model_has_weights_of_its_own():
    for model in (models.GPT2(50, 32, 2, 2), models.BERT(50, 32, 2, 2, pad=0)):
        first, second = (layer.linear1.weight for layer in model.stack.layers)
        assert not npseq.equal(first, second) and 0.015 < first.std() < 0.025


@pytest.mark.parametrize("decode", [decoding.greedy, decoding.sample, decoding.beam_search])
def test_the_cache_gives_what_reading_everything_again_does(gpt, decode):
    npseq.manual_seed(0)
    for prompt, found in zip(PROMPTS, decode(gpt, PROMPTS, max_length=7, eos=None), strict=True):
        tokens, log_p, *_ = found[0] if decode is decoding.beam_search else found
        steps = [log_p_after(gpt, prompt + tokens[:t])[token] for t, token in enumerate(tokens)]
        assert len(tokens) == 7 and log_p == pytest.approx(sum(steps).item())


def test_every_form_of_prompt(gpt):
    expected = gpt.start([[5, 6], [7]]).logits
    for ids, mask in [([[5, 6], [7, 0]], [[1, 1], [1, 0]]), ([[5, 6], [0, 7]], [[1, 1], [0, 1]])]:
        assert npseq.equal(gpt.start((npseq.tensor(ids), npseq.tensor(mask))).logits, expected)
    assert npseq.allclose(gpt.start(npseq.tensor([[5, 6]])).logits, expected[:1])
    for empty in (2, [[], []], npseq.zeros(2, 0)):
        assert npseq.equal(gpt.start(empty).logits, gpt.start([[gpt.end]] * 2).logits)


@pytest.mark.parametrize("prompts", ["text", ["text"], [1, 2], [], 0, [[0.5]], npseq.tensor([1])])
def test_what_is_not_a_batch_of_prompts_is_refused(gpt, prompts):
    with pytest.raises(ValueError, match="GPT2: expected"):
        gpt.start(prompts)


@pytest.mark.parametrize("decode", [decoding.greedy, decoding.sample, decoding.beam_search])
def test_decoders_stop_at_the_models_own_end_and_at_no_other_id(gpt, decode):
    def written(token, **options):
        others = [i for i in range(gpt.config["vocabulary_size"]) if i != token]
        (found,) = decode(gpt, [[5]], max_length=3, banned=others, **options)
        return (found[0] if decode is decoding.beam_search else found).tokens

    assert [written(token) for token in range(4)] == [[token] * 3 for token in range(4)]
    assert written(gpt.end) == [gpt.end] and written(gpt.end, eos=None) == [gpt.end] * 3
    assert written(7, eos=7) == [7]


def test_a_text_that_outgrows_the_positions_drops_its_older_half(gpt):
    npseq.manual_seed(0)
    for prompt, found in zip(PROMPTS, decoding.sample(gpt, PROMPTS, max_length=30, eos=None)):
        window, log_p = prompt, 0
        for token in found.tokens:
            log_p += log_p_after(gpt, window)[token].item()
            window = [*window, token] if len(window) < 12 else [*window, token][-6:]
        assert len(found.tokens) == 30 and found.log_probability == pytest.approx(log_p)
    with pytest.raises(ValueError, match="13 tokens"):
        decoding.greedy(gpt, [[1] * 13])


def test_a_state_can_be_stepped_twice(gpt):
    with decoding.evaluating(gpt):
        state = gpt.start([[5]]).state
        for token in (6, 7):
            log_p = gpt.step(npseq.tensor([token]), state).logits[0].log_softmax(0)
            assert npseq.allclose(log_p, log_p_after(gpt, [5, token]))


@pytest.mark.parametrize("decode", [decoding.greedy, decoding.sample])
def test_each_token_is_heard_of_before_the_next_is_computed(gpt, decode):
    events = []
    gpt.output.register_forward_hook(lambda *_: events.append("step"))
    listen = lambda row, token: events.append((row, token))
    a, b = decode(gpt, PROMPTS[:2], max_length=[1, 2], eos=None, on_token=listen)
    assert events == ["step", (0, a.tokens[0]), (1, b.tokens[0]), "step", (1, b.tokens[1])]


def test_a_trace_has_every_head_of_every_layer(model):
    ids, mask = npseq.tensor([[4, 5, 6, 0]]), npseq.tensor([[1, 1, 1, 0]])
    with study.trace(model) as trace:
        y = model(ids, mask)
        y[0, 2, 0].backward()
    assert npseq.allclose(y, model(ids, mask))
    for n in range(2):
        weights = trace["weights", n]
        assert weights.shape == (1, 2, 4, 4) and trace["dweights", n, 1].any()
        assert np.allclose(weights.sum(-1), 1) and not weights[..., 3].any()
        assert np.triu(weights, 1).any() == isinstance(model, models.BERT)
    assert "stack.layers.1" in str(study.summary(model, ids))

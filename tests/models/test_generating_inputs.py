"""What the generating models make of input that is padded, or prepared, in another way."""

import numpy as np
import pytest

import npseq
from npseq import decoding, models, nn
from npseq.text import EOS, PAD, SOS

MODELS = {
    "plain": lambda: models.EncoderDecoder(8, 8, 3, 4),
    "attention": lambda: models.AttentionEncoderDecoder(8, 8, 3, 4),
    "transformer": lambda: models.TransformerEncoderDecoder(8, 8, 4, 2, 1),
    "recurrent-lm": lambda: models.RecurrentLanguageModel(8, 3, 4),
    "transformer-lm": lambda: models.TransformerLanguageModel(8, 4, 2, 1),
}
GOOD = npseq.tensor([[4, 5, EOS]])
MISTAKES = [
    ([[PAD, 4, EOS]], "sequence 0 of the batch goes on after PAD"),
    ([[4, PAD, EOS]], "sequence 0 of the batch goes on after PAD"),
    ([[4.5, 5.0, EOS]], "integer ids"),
    ([4, 5, EOS], r"shape \(batch, time\)"),
]


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("ids", "message"), [*MISTAKES, ([[SOS, 4, EOS]], "adds itself")])
def test_a_target_that_would_be_misread_is_refused(name, ids, message):
    source = () if name.endswith("lm") else (GOOD,)
    with pytest.raises(ValueError, match=message):
        MODELS[name]().loss(*source, npseq.tensor(ids))


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("ids", "message"), MISTAKES)
def test_a_source_or_prompt_that_would_be_misread_is_refused(name, ids, message):
    with pytest.raises(ValueError, match=message):
        decoding.greedy(MODELS[name](), npseq.tensor(ids))


def test_the_state_carried_between_chunks_ignores_padding():
    npseq.manual_seed(0)
    model = models.RecurrentLanguageModel(8, 3, 4, layers=2).double()
    _, state = model(npseq.tensor([[4, PAD, PAD], [5, 6, 7]]))
    chunked, _ = model(npseq.tensor([[6], [4]]), state)
    whole, _ = model(npseq.tensor([[4, 6]]))
    assert npseq.allclose(chunked[0, 0], whole[0, 1], atol=1e-12, rtol=0)


def test_the_plain_encoder_decoder_ties_weights_of_another_width():
    npseq.manual_seed(0)
    model = models.EncoderDecoder(8, 8, 3, 4, tie_weights=True).double()
    assert model.output.weight is model.embedding.weight
    (h,) = decoding.greedy(model, GOOD, max_length=4)
    whole = model.log_probability(GOOD, npseq.tensor([h.tokens]))
    assert h.log_probability == pytest.approx(whole.item(), abs=1e-10)


def test_a_single_step_cell_is_not_a_layer():
    with pytest.raises(ValueError, match="a layer class such as nn.GRU"):
        models.RecurrentLanguageModel(8, cell=nn.LSTMCell)


def test_arrays_in_a_state_follow_their_beams():
    state = decoding.select((np.array([10, 20]), npseq.tensor(3)), npseq.tensor([1, 1, 0]))
    assert state[0].tolist() == [20, 20, 10] and state[1].item() == 3


@pytest.mark.parametrize("name", MODELS)
def test_an_empty_target_is_refused(name):
    source = () if name.endswith("lm") else (GOOD,)
    with pytest.raises(ValueError, match="sequence 0 of the batch is empty"):
        MODELS[name]().loss(*source, npseq.tensor([[PAD]]))


@pytest.mark.parametrize("name", ["plain", "attention", "transformer"])
def test_each_source_needs_a_target(name):
    with pytest.raises(ValueError, match="a target for each of 2 sources, got 1"):
        MODELS[name]().loss(GOOD.repeat(2, 1), GOOD)


@pytest.mark.parametrize("name", MODELS)
def test_a_beam_finds_the_same_alone_as_in_a_padded_batch(name):
    npseq.manual_seed(0)
    model, rows, limits = MODELS[name]().double(), [[4], [5, 6, 7, 4], [7, 7]], [2, 6, 4]
    padded = nn.utils.rnn.pad_sequence([npseq.tensor(row) for row in rows], batch_first=True)
    options = {"width": 3, "n_best": 3, "length_penalty": 0.7}
    together = decoding.beam_search(model, padded, max_length=limits, **options)
    for row, limit, found in zip(rows, limits, together):
        (alone,) = decoding.beam_search(model, npseq.tensor([row]), max_length=limit, **options)
        assert [h.tokens for h in found] == [h.tokens for h in alone]
        assert [h.score for h in found] == pytest.approx([h.score for h in alone], abs=1e-10)


def test_a_beam_of_fractional_width_is_refused():
    """It would never be full, and so would grow exponentially."""
    with pytest.raises(ValueError, match="whole numbers"):
        decoding.beam_search(MODELS["plain"](), GOOD, width=2.5)


def test_music_takes_rolls_of_any_dtype_but_not_note_numbers():
    model, style = models.MusicGenerator(keys=3, hidden_size=4), npseq.tensor([0])
    roll = npseq.tensor([[[0, 1, 1], [1, 0, 0]]])
    assert model.loss(style, roll.double()).dtype == npseq.float32
    with pytest.raises(ValueError, match="not note numbers"):
        model.loss(style, 60 * roll)
    with pytest.raises(ValueError, match=r"expected rolls \(1, time, 3\)"):
        model.loss(style, roll[0])

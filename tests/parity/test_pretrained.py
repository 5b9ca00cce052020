"""GPT-2 and BERT beside those of `transformers`."""

import numpy as np
import pytest
from support.checkpoints import tiny_bert, tiny_gpt2

import npseq
from npseq import decoding, models

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

TEXTS = [
    "The history of the alphabet begins!",
    "Hi",
    "循环神经网络 reads one token at a time. " * 20,
]


def theirs_for(ours, name):
    is_gpt = isinstance(ours, models.GPT2)
    kind = transformers.GPT2LMHeadModel if is_gpt else transformers.BertModel
    return kind.from_pretrained(name, attn_implementation="eager")


@pytest.mark.parametrize(
    ("tiny", "settings"),
    [
        (tiny_gpt2, {}),
        (tiny_gpt2, {"activation_function": "relu", "layer_norm_epsilon": 0.1, "n_head": 4}),
        (tiny_bert, {}),
        (tiny_bert, {"hidden_act": "gelu_new", "layer_norm_eps": 0.1, "pad_token_id": 1}),
    ],
)
def test_values_and_gradients_in_float64(tiny, settings, tmp_path):
    ours = models.from_pretrained(tiny(tmp_path, **settings)).double()
    theirs, random = theirs_for(ours, tmp_path).double(), np.random.default_rng(0)
    ids, mask = random.integers(0, 9, (3, 7)), np.arange(7) < [[7], [1], [4]]
    given = {"attention_mask": mask.astype(int)}
    if tiny is tiny_bert:
        given["token_type_ids"] = random.integers(0, 2, ids.shape)
    y = ours(npseq.tensor(ids), **{k: npseq.tensor(v) for k, v in given.items()})
    expected = theirs(torch.tensor(ids), **{k: torch.tensor(v) for k, v in given.items()})[0]
    np.testing.assert_allclose(y.detach(), expected.detach().numpy(), 0, 1e-10)

    dy = random.normal(size=y.shape)
    y.backward(npseq.tensor(dy))
    expected.backward(torch.tensor(dy))
    for p in theirs.parameters():  # a checkpoint of the gradients brings them to our names
        p.data = p.data if p.grad is None else p.grad
    theirs.save_pretrained(tmp_path)
    gradients = models.from_pretrained(tmp_path).state_dict()
    for name, p in ours.named_parameters():
        np.testing.assert_allclose(p.grad, gradients[name], 0, 1e-9, err_msg=name)


@pytest.mark.parametrize(
    ("tiny", "rates"),
    [
        (tiny_gpt2, ["embd_pdrop", "attn_pdrop", "resid_pdrop"]),
        (tiny_bert, ["hidden_dropout_prob", "attention_probs_dropout_prob"]),
    ],
)
def test_dropout_is_in_the_same_places(tiny, rates, tmp_path):
    """One sequence, for which a seed gives both libraries the same masks."""
    ours = models.from_pretrained(tiny(tmp_path, **dict(zip(rates, (0.1, 0.2, 0.3))))).train()
    theirs, ids = theirs_for(ours, tmp_path).train(), [[5, 6, 7, 8]]
    npseq.manual_seed(1)
    torch.manual_seed(1)
    expected = theirs(torch.tensor(ids))[0].detach().numpy()
    np.testing.assert_allclose(ours(npseq.tensor(ids)).detach(), expected, 0, 1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "distilbert/distilgpt2",
        "sentence-transformers/all-MiniLM-L6-v2",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    ],
)
def test_real_models_in_a_padded_batch(name):
    ours = models.from_pretrained(f"hf://{name}")
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    given = tokenizer(TEXTS, padding=True, return_tensors="pt")
    ids, mask = (npseq.tensor(given[key].numpy()) for key in ("input_ids", "attention_mask"))
    for text, row, real in zip(TEXTS, ids, mask):
        assert ours.tokenizer.encode(text).ids == row[real == 1].tolist()
    with torch.no_grad(), npseq.no_grad():
        difference = ours(ids, mask).numpy() - theirs_for(ours, name)(**given)[0].numpy()
    assert np.abs(difference).max() < 1e-3


@pytest.mark.slow
def test_fifty_greedy_tokens_from_prompts_of_different_lengths():
    name = "distilbert/distilgpt2"
    ours = models.from_pretrained(f"hf://{name}")
    theirs, prompts = theirs_for(ours, name), [ours.tokenizer.encode(text).ids for text in TEXTS]
    for prompt, found in zip(prompts, decoding.greedy(ours, prompts, max_length=50), strict=True):
        ids = torch.tensor([prompt])
        expected = theirs.generate(ids, attention_mask=ids >= 0, max_new_tokens=50, do_sample=False)
        assert found.tokens == expected[0, len(prompt) :].tolist()

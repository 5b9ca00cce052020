"""Reading the files of a checkpoint: the forms that real ones have, and what is refused."""

import json
import tracemalloc

import numpy as np
import pytest
from support.checkpoints import rewrite_weights, tiny_bert, tiny_gpt2

import npseq
from npseq import models

both = pytest.mark.parametrize("tiny", [tiny_gpt2, tiny_bert])
ONES = np.ones(16, np.float32)


def weights_in(folder):
    return {k: v.numpy() for k, v in models.from_pretrained(folder).state_dict().items()}


def refusal(folder, kind=ValueError):
    with pytest.raises(kind) as caught:
        models.from_pretrained(folder)
    assert "\n" not in str(caught.value) and str(folder) in str(caught.value)
    return str(caught.value)


def without(name):
    return lambda weights: {k: v for k, v in weights.items() if not k.endswith(name)}


@both
def test_a_model_is_ready_to_use_and_to_train_and_drew_nothing(tiny, tmp_path):
    before = npseq.get_rng_state()
    model = models.from_pretrained(tiny(tmp_path))
    assert npseq.equal(before, npseq.get_rng_state())
    assert not any(module.training for module in model.modules())
    for parameter in model.parameters():
        assert parameter.requires_grad and parameter.is_contiguous()
        assert parameter.detach().numpy().flags.writeable


@both
def test_config_and_weights_rebuild_it(tiny, tmp_path):
    model, ids = models.from_pretrained(tiny(tmp_path)), npseq.tensor([[0, 5, 9]])
    config, weights = json.loads(json.dumps(model.config)), model.state_dict()
    drawn, lent = type(model)(**config).eval(), type(model).from_weights(config, weights)
    drawn.load_state_dict(weights)
    assert npseq.equal(drawn(ids), model(ids)) and npseq.equal(lent(ids), model(ids))
    assert drawn.tokenizer is None
    assert all(
        np.shares_memory(v.numpy(), weights[k].numpy()) for k, v in lent.state_dict().items()
    )
    with pytest.raises(ValueError, match="missing keys"):
        type(model).from_weights(config, {})


@both
def test_loading_holds_no_second_copy(tiny, tmp_path):
    models.from_pretrained(tiny(tmp_path, width=128, layers=6))
    tracemalloc.start()
    try:
        model = models.from_pretrained(tmp_path)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 1.25 * sum(4 * p.numel() for p in model.parameters())


def test_the_tokenizer_neither_cuts_nor_pads(tmp_path):
    tokenizer = models.BERT.from_pretrained(tiny_bert(tmp_path)).tokenizer
    assert [len(tokenizer.encode("cat " * n).ids) for n in (1, 50)] == [3, 52]


def old_gpt2(weights):
    weights = {k.removeprefix("transformer."): v for k, v in weights.items()}
    return weights | {"h.0.attn.bias": ONES > 0, "h.1.attn.masked_bias": ONES}


def gpt2_with_its_output(weights):
    return weights | {"lm_head.weight": weights["transformer.wte.weight"]}


def gpt2_with_only_its_output(weights):
    return without("wte.weight")(gpt2_with_its_output(weights))


def old_bert(weights):
    rename = lambda k: k.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")
    weights = {f"bert.{rename(k)}": v for k, v in weights.items()}
    return weights | {"cls.predictions.bias": ONES, "bert.embeddings.position_ids": np.arange(32)}


@pytest.mark.parametrize(
    ("tiny", "change"),
    [
        (tiny_gpt2, old_gpt2),
        (tiny_gpt2, gpt2_with_its_output),
        (tiny_gpt2, gpt2_with_only_its_output),
        (tiny_bert, old_bert),
    ],
)
def test_other_forms_of_the_same_network(tiny, change, tmp_path):
    expected = weights_in(tiny(tmp_path))
    rewrite_weights(tmp_path, change)
    np.testing.assert_equal(weights_in(tmp_path), expected)


@both
@pytest.mark.parametrize(
    ("stored", "loaded", "rtol"), [("f2", "f4", 2**-11), ("u2", "f4", 2**-7), ("f8", "f8", 0)]
)
def test_halves_are_widened_and_doubles_kept(tiny, stored, loaded, rtol, tmp_path):
    expected, path = weights_in(tiny(tmp_path)), tmp_path / "model.safetensors"
    values = (lambda v: v.view("u4") >> 16) if stored == "u2" else (lambda v: v)
    rewrite_weights(tmp_path, lambda w: {k: values(v).astype(stored) for k, v in w.items()})
    content = path.read_bytes()  # NumPy has no bfloat16, so the header is changed to say it
    end = 8 + int.from_bytes(content[:8], "little")
    header = content[8:end].replace(b'"U16"', b'"BF16"')
    path.write_bytes(len(header).to_bytes(8, "little") + header + content[end:])
    for name, weight in weights_in(tmp_path).items():
        assert weight.dtype == loaded
        np.testing.assert_allclose(weight, expected[name], rtol, 1e-7)


@pytest.mark.parametrize(
    ("tiny", "key", "value"),
    [
        (tiny_gpt2, "model_type", "gpt_neo"),
        (tiny_gpt2, "scale_attn_weights", False),
        (tiny_gpt2, "scale_attn_by_inverse_layer_idx", True),
        (tiny_gpt2, "tie_word_embeddings", False),
        (tiny_gpt2, "add_cross_attention", True),
        (tiny_gpt2, "activation_function", "swish"),
        (tiny_gpt2, "eos_token_id", [1, 2]),
        (tiny_gpt2, "n_layer", "2"),
        (tiny_gpt2, "n_embd", None),
        (tiny_gpt2, "attn_pdrop", 2),
        (tiny_gpt2, "rope_theta", 10000),
        (tiny_bert, "model_type", None),
        (tiny_bert, "position_embedding_type", "relative_key"),
        (tiny_bert, "is_decoder", True),
        (tiny_bert, "pruned_heads", {"0": [1]}),
        (tiny_bert, "hidden_act", ["gelu"]),
        (tiny_bert, "hidden_size", -16),
        (tiny_bert, "auto_map", {"AutoModel": "modeling.Model"}),
        (tiny_bert, "quantization_config", {"bits": 8}),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(tiny, key, value, tmp_path):
    message = refusal(tiny(tmp_path, **{key: value}))
    assert key in message and json.dumps(value) in message


@pytest.mark.parametrize(
    ("tiny", "settings", "problem"),
    [
        (tiny_gpt2, {"n_layer": 3}, "lacks the weight 'h.2.attn.c_attn.weight' and 11 more"),
        (tiny_gpt2, {"n_layer": 1}, "holds the weight 'h.1.attn.c_attn.bias' and 11 more"),
        (tiny_gpt2, {"n_inner": 8}, "h.0.mlp.c_fc.weight has shape (16, 64), but config.json"),
        (tiny_gpt2, {"n_head": 3}, "multiple of the number of heads"),
        (tiny_bert, {"vocab_size": 50}, "tokenizer.json has 122 tokens"),
        (tiny_bert, {"pad_token_id": 500}, "padding_idx"),
    ],
)
def test_files_that_disagree_are_refused(tiny, settings, problem, tmp_path):
    assert problem in refusal(tiny(tmp_path, **settings))


@pytest.mark.parametrize(
    ("tiny", "change", "problem"),
    [
        (tiny_bert, without("1.attention.self.key.bias"), "1.attention.self.key.bias'"),
        (tiny_gpt2, without("wte.weight"), "lacks the weight 'wte.weight'"),
        (tiny_bert, lambda w: w | {"encoder.layer.0.adapter.bias": ONES}, "adapter.bias"),
        (tiny_gpt2, lambda w: w | {"lm_head.bias": ONES}, "lm_head.bias"),
        (tiny_gpt2, lambda w: w | {"lm_head.weight": -w["transformer.wte.weight"]}, "tied"),
        (tiny_gpt2, lambda w: w | {"ln_f.bias": ONES}, "twice"),
        (tiny_gpt2, lambda w: w | {"transformer.ln_f.bias": ONES.astype("i1")}, "int8"),
    ],
)
def test_a_missing_or_unused_weight_is_refused(tiny, change, problem, tmp_path):
    rewrite_weights(tiny(tmp_path), change)
    assert problem in refusal(tmp_path)


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json"])
def test_a_damaged_or_missing_file_is_named(name, tmp_path):
    path = tiny_bert(tmp_path) / name
    for content in (path.read_bytes()[:-9], b"", b"[]", b"\xff\x80"):
        path.write_bytes(content)
        assert name in refusal(tmp_path)
    path.unlink()
    assert f"has no {name}" in refusal(tmp_path, OSError)


def test_a_class_takes_its_own_architecture_and_a_subclass_stays_itself(tmp_path):
    class Mine(models.BERT):
        pass

    assert type(Mine.from_pretrained(tiny_bert(tmp_path))) is Mine
    assert type(models.from_pretrained(tmp_path)) is models.BERT
    with pytest.raises(ValueError, match='must be "gpt2", but config.json has model_type "bert"'):
        models.GPT2.from_pretrained(tmp_path)

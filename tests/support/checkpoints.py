"""Tiny checkpoints with drawn weights, in the files and under the names of `transformers`."""

import json
import string
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

WORDS = ["the", "cat", "dog", "sat", "ran", "on", "mat", "good", "bad", "film", "is", "not", "very"]


def tiny_gpt2(folder, *, width=16, layers=2, positions=32, seed=0, **settings):
    """Its tokens are the 256 bytes, six merges and <|endoftext|>. `settings` join config.json."""
    merges = [("h", "e"), ("Ġ", "t"), ("Ġt", "he"), ("a", "t"), ("Ġ", "c"), ("Ġc", "at")]
    tokens = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    tokenizer = Tokenizer(models.BPE({token: i for i, token in enumerate(tokens)}, merges))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.post_processor = processors.ByteLevel(trim_offsets=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["<|endoftext|>"])
    end = len(tokens)
    config = {"model_type": "gpt2", "vocab_size": end + 1, "n_positions": positions}
    config |= {"n_embd": width, "n_head": 2, "n_layer": layers}
    config |= {"bos_token_id": end, "eos_token_id": end}
    shapes = {"wte.weight": (end + 1, width), "wpe.weight": (positions, width)}
    shapes |= _norm("ln_f", width)
    for n in range(layers):
        shapes |= _norm(f"h.{n}.ln_1", width) | _norm(f"h.{n}.ln_2", width)
        sizes = {"attn.c_attn": (1, 3), "attn.c_proj": (1, 1), "mlp.c_fc": (1, 4)}
        for name, (inputs, outputs) in (sizes | {"mlp.c_proj": (4, 1)}).items():
            shapes[f"h.{n}.{name}.weight"] = inputs * width, outputs * width
            shapes[f"h.{n}.{name}.bias"] = (outputs * width,)
    shapes = {f"transformer.{name}": shape for name, shape in shapes.items()}
    return _write(folder, config | settings, shapes, tokenizer, seed)


def tiny_bert(folder, *, width=16, layers=2, positions=32, seed=0, **settings):
    """Its tokens are a few words, and letters for the rest. Like MiniLM's, the stored tokenizer
    asks for texts to be cut and padded."""
    letters = string.ascii_lowercase + string.digits
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *letters, *string.punctuation]
    tokens += [f"##{letter}" for letter in letters]
    vocabulary = {token: i for i, token in enumerate(tokens)}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.decoder = decoders.WordPiece()
    tokenizer.add_special_tokens(tokens[:5])
    tokenizer.enable_truncation(8)
    tokenizer.enable_padding(length=8)
    config = {"model_type": "bert", "vocab_size": len(tokens), "hidden_size": width}
    config |= {"num_attention_heads": 2, "num_hidden_layers": layers}
    config |= {"intermediate_size": 2 * width, "max_position_embeddings": positions}
    tables = {"word": len(tokens), "position": positions, "token_type": 2}
    shapes = {f"embeddings.{name}_embeddings.weight": (n, width) for name, n in tables.items()}
    shapes |= _norm("embeddings.LayerNorm", width) | _linear("pooler.dense", width, width)
    for layer in (f"encoder.layer.{n}" for n in range(layers)):
        for name in ("self.query", "self.key", "self.value", "output.dense"):
            shapes |= _linear(f"{layer}.attention.{name}", width, width)
        shapes |= _linear(f"{layer}.intermediate.dense", width, 2 * width)
        shapes |= _linear(f"{layer}.output.dense", 2 * width, width)
        shapes |= _norm(f"{layer}.attention.output.LayerNorm", width)
        shapes |= _norm(f"{layer}.output.LayerNorm", width)
    return _write(folder, config | settings, shapes, tokenizer, seed)


def rewrite_weights(folder, change):
    """Replace the checkpoint's dict of arrays with change(arrays)."""
    path = Path(folder, "model.safetensors")
    save_file(change(load_file(path)), path, {"format": "pt"})


def _norm(name, width):
    return {f"{name}.weight": (width,), f"{name}.bias": (width,)}


def _linear(name, inputs, outputs):
    return {f"{name}.weight": (outputs, inputs), f"{name}.bias": (outputs,)}


def _write(folder, config, shapes, tokenizer, seed):
    folder, random = Path(folder), np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    weights = {}
    for name, shape in shapes.items():
        is_scale = len(shape) == 1 and name.endswith("weight")
        weights[name] = random.normal(float(is_scale), 0.25, shape).astype(np.float32)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    (folder / "config.json").write_text(json.dumps(config))
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder

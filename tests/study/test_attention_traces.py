"""Traced attention against the equations, worked step by step in NumPy."""

import numpy as np
import pytest

import npseq
from npseq import decoding, models, nn, study
from npseq.functions.watching import watcher
from npseq.nn import functional as F

NAMES = ["queries", "keys", "values", "scores", "weights"]


@pytest.fixture(autouse=True)
def seeded():
    npseq.manual_seed(0)


def array(x):
    return x.detach().numpy()


def randn(*shape):
    return npseq.randn(*shape).double().requires_grad_()


def assert_close(traced, expected, name=""):
    assert traced.shape == expected.shape, name
    np.testing.assert_allclose(traced, expected, rtol=0, atol=1e-12, err_msg=name)


def softmax(s):
    e = np.exp(s - s.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def by_hand(q, k, v, hidden, dy):
    scale = q.shape[-1] ** -0.5
    s = np.where(hidden, -np.inf, scale * q @ k.mT)
    w, dw = softmax(s), dy @ v.mT
    ds = w * (dw - (w * dw).sum(-1, keepdims=True))
    values = q, k, v, s, w, scale * ds @ k, scale * ds.mT @ q, w.mT @ dy, ds, dw
    return dict(zip([*NAMES, *("d" + name for name in NAMES)], values))


def heads_by_hand(layer, x, memory, hidden, doutput):
    def split(x):
        return x.reshape(*x.shape[:2], layer.num_heads, -1).swapaxes(1, 2)

    W, b = np.split(array(layer.in_proj_weight), 3), np.split(array(layer.in_proj_bias), 3)
    q, k, v = (split(array(x) @ W[i].T + b[i]) for i, x in enumerate([x, memory, memory]))
    return by_hand(q, k, v, hidden, split(array(doutput) @ array(layer.out_proj.weight)))


def test_the_function():
    q, k, v, dy = randn(2, 3, 4, 5), randn(2, 3, 6, 5), randn(2, 3, 6, 7), randn(2, 3, 4, 7)
    with study.trace(F.scaled_dot_product_attention) as trace:
        y = F.scaled_dot_product_attention(q, k.detach(), v, is_causal=True)
    y.backward(dy)
    expected = by_hand(*map(array, (q, k, v)), ~np.tri(4, 6, dtype=bool), array(dy))
    assert trace.names == list(expected)
    for name, value in expected.items():
        assert_close(trace[name], value, name)
        assert_close(trace[name, 0, 2], value[:, 2], name)


@pytest.mark.parametrize("norm_first", [False, True])
def test_every_layer_and_head_of_a_transformer(norm_first):
    model = nn.Transformer(8, 2, 2, 2, 16, 0.0, batch_first=True, norm_first=norm_first).double()
    layers = {path: m for path, m in model.named_modules() if isinstance(m, nn.MultiheadAttention)}
    seen = {}

    def note(layer, args, output):
        output[0].retain_grad()
        seen[layer] = args[0], args[1], output[0]

    for layer in layers.values():
        nn.init.normal_(layer.in_proj_bias)
        layer.register_forward_hook(note)
    padding = npseq.tensor([[False] * 5, [False] * 3 + [True] * 2])
    masks = {"src_key_padding_mask": padding, "memory_key_padding_mask": padding}
    with study.trace(model) as trace, study.trace(model.encoder) as encoder:
        y = model(randn(2, 5, 8), randn(2, 4, 8), tgt_is_causal=True, **masks)
    y.backward(randn(2, 4, 8))

    assert list(trace.parts) == list(layers) and len(layers) == 6
    for path, layer in layers.items():
        is_causal = path.startswith("decoder") and path.endswith("self_attn")
        hidden = ~np.tri(4, dtype=bool) if is_causal else array(padding)[:, None, None]
        x, memory, output = seen[layer]
        for name, value in heads_by_hand(layer, x, memory, hidden, output.grad).items():
            assert_close(trace.parts[path][name], value, f"{path} {name}")
    last = trace.parts["encoder.layers.1.self_attn"]
    assert_close(encoder["dscores", 1, 1], last["dscores"][:, 1])
    with pytest.raises(ValueError, match=r"say which part.*decoder.layers.1.multihead_attn"):
        trace["weights"]


def test_steps_with_a_cache_join_into_the_whole_pass():
    layer = nn.TransformerDecoderLayer(8, 2, 16, 0.0, batch_first=True)
    model = nn.TransformerDecoder(layer, 2).double()
    x, memory, dy = randn(2, 6, 8), randn(2, 5, 8), randn(2, 6, 8)
    with study.trace(model) as whole:
        model(x, memory, tgt_is_causal=True).backward(dy)
    with study.trace(model) as stepped:
        cache = nn.KeyValueCache()
        ys = [
            model(part, memory, tgt_is_causal=True, cache=cache) for part in x.split([3, 1, 2], 1)
        ]
        npseq.cat(ys, 1).backward(dy)
    for path, part in whole.parts.items():
        visible = np.isfinite(part["scores"])  # a key that is yet to come has no weight to vary
        for name in part.names:
            keep = visible if name == "dweights" else 1
            assert_close(stepped.parts[path][name] * keep, part[name] * keep, f"{path} {name}")
    own = stepped.parts["layers.0.self_attn"]
    assert [call["keys"].shape[2] for call in own.calls] == [3, 4, 6]


def test_a_decoder_is_traced_as_it_writes():
    model = models.TransformerLanguageModel(12, 8, 2, 2).double()
    with study.trace(model) as writing:
        decoding.greedy(model, npseq.tensor([[5, 6]]), max_length=4, banned=[3])
    ids = writing["ids"]
    assert ids[0, :3].tolist() == [2, 5, 6] and ids.shape[1] >= 6
    with study.trace(model) as reading:
        model(npseq.from_numpy(ids))
    assert_close(writing["weights", 1], reading["weights", 1])


@pytest.mark.parametrize("score", ["dot", "general", "additive"])
def test_the_attention_of_a_recurrent_decoder(score):
    layer = nn.SoftAttention(4, 4, score).double()
    s, a, dy, lengths = randn(2, 3, 4), randn(2, 5, 4), randn(2, 3, 4), npseq.tensor([5, 2])
    with study.trace(layer) as trace:
        steps = [layer(s_t, a, lengths).context for s_t in s.split(1, 1)]
    npseq.cat(steps, 1).backward(dy)

    q, v, k, dy = array(s), array(a), array(layer.keys(a)), array(dy)
    if score == "additive":
        W, u = array(layer.query.weight), array(layer.v.weight)[0]
        h = np.tanh((q @ W.T)[:, :, None] + k[:, None])
    e = h @ u if score == "additive" else q @ k.mT
    e[1, :, 2:] = -np.inf
    w, dw = softmax(e), dy @ v.mT
    de = w * (dw - (w * dw).sum(-1, keepdims=True))
    dq, dk = de @ k, de.mT @ q
    if score == "additive":
        dz = de[..., None] * u * (1 - h**2)
        dq, dk = dz.sum(2) @ W, dz.sum(1)
    for name, value in zip(trace.names, [q, k, v, e, w, dq, dk, w.mT @ dy, de, dw], strict=True):
        assert_close(trace[name], value, name)
    assert_close(trace["weights", 0, 0], w)


@pytest.mark.parametrize("kind", [nn.LocalAttention, nn.HardAttention])
def test_local_and_hard_weights_are_the_ones_that_were_used(kind):
    layer, a, dy = kind(4, 4).double(), randn(2, 9, 4), randn(2, 3, 4)
    with study.trace(layer) as trace:
        seen = layer(randn(2, 3, 4), a)
    seen.context.backward(dy)
    assert_close(trace["weights"], array(seen.weights))
    assert_close(trace["dweights"], array(dy) @ array(a).mT)


@pytest.mark.parametrize(
    "make",
    [
        lambda: models.TransformerEncoderDecoder(12, 12, 8, 2, 2, dropout=0.3),
        lambda: models.AttentionEncoderDecoder(12, 12, 4, 6, dropout=0.3),
        lambda: models.AttentionEncoderDecoder(12, 12, 4, 6, attention="hard"),
        lambda: models.AttentionEncoderDecoder(12, 12, 4, 6, attention="local", attend="after"),
    ],
)
def test_tracing_changes_no_result_and_no_draw(make):
    def run(model):
        model.loss(npseq.tensor([[4, 5, 6], [7, 3, 0]]), npseq.tensor([[8, 3], [3, 0]])).backward()
        return [array(p.grad) for p in model.parameters()] + [array(npseq.rand(3))]

    plain = run(make().double())
    npseq.manual_seed(0)
    with study.trace(model := make().double()) as trace:
        traced = run(model)
    assert watcher.get() is None and "dweights" in trace.names
    for a, b in zip(traced, plain, strict=True):
        assert_close(a, b)


class Block(nn.Module):
    """Attention as users write it, with a view that needs the fused operation's layout."""

    def __init__(self):
        super().__init__()
        self.qkv, self.out = nn.Linear(8, 24), nn.Linear(8, 8)

    def forward(self, x):
        q, k, v = (t.view(2, 5, 2, 4).transpose(1, 2) for t in self.qkv(x).chunk(3, -1))
        return self.out(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).view(2, 5, 8))


@pytest.mark.parametrize("dtype", [npseq.float16, npseq.float32])
def test_a_users_module_that_calls_the_function_is_a_part(dtype):
    model, other, x = nn.Sequential(Block(), Block()).to(dtype), Block(), npseq.randn(2, 5, 8)
    with study.trace(model) as trace:
        y = model(x.to(dtype))
        other(x)
    assert [(path, len(part.calls)) for path, part in trace.parts.items()] == [("0", 1), ("1", 1)]
    assert trace["weights", 1, 0].shape == (2, 5, 5)
    assert y.dtype == dtype and npseq.allclose(y, model(x.to(dtype)), atol=1e-6)


def test_a_query_with_every_key_hidden_attends_to_nothing():
    layer, x = nn.MultiheadAttention(4, 2).double(), randn(3, 4)
    with study.trace(layer) as trace:
        y, weights = layer(x, x, x, attn_mask=npseq.ones(3, 3).triu().bool())
    y.sum().backward()
    assert not trace["weights"][:, 0].any() and np.isfinite(trace["dqueries"]).all()
    assert_close(trace["weights"].mean(0), array(weights))


def test_misuse_is_named():
    layer = nn.MultiheadAttention(4, 2).double()
    with study.trace(layer) as trace:
        with pytest.raises(ValueError, match="nothing was recorded"):
            trace["weights"]
        for x in randn(2, 3, 1, 4):
            layer(x, x, x)
    first = trace.calls[0]
    for source, key, message in [
        (trace, "weights", "different keys"),
        (trace, "alpha", "the names are queries"),
        (trace, ("weights", 1), "layers"),
        (first, "dweights", "backward"),
        (first, ("weights", 0, 2), r"heads are \[0, 1\]"),
    ]:
        with pytest.raises(ValueError, match=message):
            source[key]

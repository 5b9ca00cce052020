"""MultiheadAttention against PyTorch and against its equations, and its refusals."""

import numpy as np
import pytest
from support.parity import assert_parity, pytorch

import npseq
from npseq import nn
from npseq.autograd import gradcheck
from npseq.errors import InputError

B, L, S, E, HEADS = 3, 4, 5, 6, 2


@pytest.fixture(autouse=True)
def seeded():
    npseq.manual_seed(0)


def randn(*shape):
    return npseq.randn(*shape, dtype=npseq.float64).requires_grad_()


def mask_of(side, kind, *shape):
    if kind == "additive":
        return side.randn(*shape)  # its gradient is compared too
    hidden = np.random.default_rng(shape).random(shape) < 0.4
    hidden[..., 0] = False  # PyTorch gives NaN for a query with no key
    return side.leaf(hidden)


@pytest.mark.parametrize("layout", ["time first", "batch first", "unbatched"])
@pytest.mark.parametrize("inputs", ["self", "memory", "separate", "other widths"])
@pytest.mark.parametrize(
    ("padding", "mask", "each_head"),
    [
        (None, None, False),
        ("boolean", None, False),
        ("boolean", "boolean", False),
        ("additive", "additive", True),
        (None, "boolean", True),
        ("boolean", "additive", False),
    ],
)
def test_equals_pytorch(layout, inputs, padding, mask, each_head):
    def case(side):
        kdim, vdim = (3, 7) if inputs == "other widths" else (E, E)
        options = {"kdim": kdim, "vdim": vdim, "batch_first": layout != "time first"}
        layer = side.layer(
            side.torch.nn.MultiheadAttention(E, HEADS, bias=not each_head, **options)
        )
        batch = () if layout == "unbatched" else (B,)

        def sequence(n, width):
            return (
                side.randn(n, B, width) if layout == "time first" else side.randn(*batch, n, width)
            )

        keys, q = L if inputs == "self" else S, sequence(L, E)
        k = q if inputs == "self" else sequence(keys, kdim)
        v = k if inputs in ("self", "memory") else sequence(keys, vdim)
        rows = (HEADS * (B if batch else 1),) if each_head else ()
        masks = {
            "key_padding_mask": padding and mask_of(side, padding, *batch, keys),
            "attn_mask": mask and mask_of(side, mask, *rows, L, keys),
        }
        return (
            layer(q, k, v, **masks),
            layer(q, k, v, **masks, average_attn_weights=False),
            layer(q, k, v, **masks, need_weights=False),
        )

    assert_parity(case)


@pytest.mark.parametrize("options", [{}, {"kdim": 100, "vdim": 30}, {"bias": False}], ids=str)
def test_starts_as_pytorch_does(options):
    theirs = pytorch().nn.MultiheadAttention(64, 4, **options).named_parameters()
    ours = nn.MultiheadAttention(64, 4, **options).named_parameters()
    for (name, a), (expected, b) in zip(ours, theirs, strict=True):
        assert name == expected
        assert a.abs().max().item() == pytest.approx(b.abs().max().item(), rel=0.02)


def test_equals_its_equations_head_by_head():
    layer = nn.MultiheadAttention(E, HEADS).double()
    nn.init.normal_(layer.in_proj_bias)
    inputs, d = (randn(L, E), randn(S, E), randn(S, E)), E // HEADS
    W, b, W_o, b_o = (p.detach().numpy() for p in layer.parameters())
    q, k, v = (
        x.detach().numpy() @ w.T + c for x, w, c in zip(inputs, np.split(W, 3), np.split(b, 3))
    )
    heads = []
    for i in range(0, E, d):
        e = np.exp(q[:, i : i + d] @ k[:, i : i + d].T / np.sqrt(d))
        heads.append(e / e.sum(1, keepdims=True) @ v[:, i : i + d])
    np.testing.assert_allclose(layer(*inputs)[0].detach().numpy(), np.hstack(heads) @ W_o.T + b_o)


def test_gradients_with_dropout_and_a_learned_mask():
    layer = nn.MultiheadAttention(4, 2, dropout=0.3).double()
    x, memory, bias = randn(2, 2, 4), randn(3, 2, 4), randn(2, 3)
    inputs = [x, memory, bias, *layer.parameters()]
    assert gradcheck(lambda *_: layer(x, memory, memory, attn_mask=bias), inputs)


def test_dropout_acts_on_the_weights_in_training_only():
    layer, x = nn.MultiheadAttention(E, HEADS, dropout=0.5).double(), randn(L, B, E)
    dropped = layer(x, x, x, average_attn_weights=False)[1]
    whole = layer.eval()(x, x, x, average_attn_weights=False)[1]
    assert (whole > 0).all() and (dropped == 0).any()
    assert npseq.allclose(dropped, 2 * whole * (dropped != 0))


@pytest.mark.parametrize("average", [True, False])
def test_results_are_contiguous(average):
    x = randn(B, L, E)
    layer = nn.MultiheadAttention(E, HEADS, batch_first=True).double()
    assert all(y.is_contiguous() for y in layer(x, x, x, average_attn_weights=average))


@pytest.mark.parametrize("additive", [False, True])
def test_a_query_with_no_key_attends_to_nothing(additive):
    layer, x = nn.MultiheadAttention(E, HEADS, batch_first=True).double(), randn(2, L, E)
    padding = npseq.tensor([[False] * L, [True] * L])
    if additive:
        padding = npseq.zeros(2, L).masked_fill(padding, -npseq.inf)
    output, weights = layer(x, x, x, key_padding_mask=padding)
    assert (weights[1] == 0).all() and (output[1] == 0).all() and (output[0] != 0).all()
    (output.sum() + (weights * weights).sum()).backward()
    assert all(np.isfinite(t.grad.numpy()).all() for t in [x, *layer.parameters()])


def test_an_empty_source_gives_zeros():
    layer, nothing = nn.MultiheadAttention(E, HEADS).double(), randn(0, B, E)
    output, weights = layer(randn(L, B, E), nothing, nothing)
    assert npseq.equal(output, npseq.zeros(L, B, E).double()) and weights.shape == (B, L, 0)


def test_is_causal_needs_no_mask_and_adds_to_one():
    layer, x, bias = nn.MultiheadAttention(E, HEADS).double(), randn(L, B, E), randn(L, L)
    future = nn.Transformer.generate_square_subsequent_mask(L)
    for given, meant in [(None, future), (future, future), (bias, bias + future)]:
        output = layer(x, x, x, attn_mask=given, is_causal=True)[0]
        assert npseq.allclose(output, layer(x, x, x, attn_mask=meant)[0])


def test_float32_stays_float32_under_a_float64_mask():
    x, mask = npseq.randn(L, B, E), randn(L, L)
    output, weights = nn.MultiheadAttention(E, HEADS)(x, x, x, attn_mask=mask)
    output.sum().backward()
    assert (output.dtype, weights.dtype, mask.grad.dtype) == (x.dtype, x.dtype, mask.dtype)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        *[("key_padding_mask", s) for s in [(S, B), (S,), (1, S), (B, L), (B, 1, S)]],
        *[("attn_mask", s) for s in [(S, L), (1, S), (S,), (B, L, S), (B, HEADS, L, S)]],
    ],
)
def test_a_mask_of_the_wrong_shape_is_refused(name, shape):
    x, memory = npseq.randn(L, B, E), npseq.randn(S, B, E)
    with pytest.raises(InputError, match=f"MultiheadAttention: {name} has shape"):
        nn.MultiheadAttention(E, HEADS)(x, memory, memory, **{name: npseq.zeros(shape).bool()})


def test_an_integer_mask_is_refused():
    x = npseq.randn(L, B, E)
    with pytest.raises(InputError, match="must be boolean"):
        nn.MultiheadAttention(E, HEADS)(x, x, x, attn_mask=npseq.ones(L, L).long())


@pytest.mark.parametrize(
    "shapes",
    [
        [(L, B, E), (S, 1, E), (S, 1, E)],
        [(L, B, E), (S, B, E), (L, B, E)],
        [(L, B, E + 1), (S, B, E), (S, B, E)],
        [(L, E), (S, B, E), (S, B, E)],
        [(E,)] * 3,
    ],
)
def test_inputs_that_do_not_fit_are_refused(shapes):
    with pytest.raises(InputError, match="MultiheadAttention: expected query"):
        nn.MultiheadAttention(E, HEADS)(*map(npseq.zeros, shapes))


@pytest.mark.parametrize(
    "kind", [nn.MultiheadAttention, nn.TransformerDecoderLayer, nn.Transformer]
)
@pytest.mark.parametrize(("width", "heads"), [(10, 4), (4, 8), (4, 0)])
def test_the_heads_must_divide_the_width(kind, width, heads):
    with pytest.raises(InputError, match=f"embed_dim={width} and num_heads={heads}"):
        kind(width, heads)

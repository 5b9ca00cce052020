"""The Transformer's layers and stacks: PyTorch's results, causality and padding."""

import inspect

import numpy as np
import pytest
from support.parity import assert_parity, pytorch

import npseq
from npseq import nn
from npseq.autograd import gradient_error
from npseq.errors import InputError

SOURCE_PADDING = np.arange(5) >= np.array([[5], [2], [3]])
TARGET_PADDING = np.arange(4) >= np.array([[3], [4], [1]])


@pytest.fixture(params=[False, True], ids=["norm after", "norm first"])
def model(request):
    npseq.manual_seed(0)
    return nn.Transformer(4, 2, 2, 2, 6, 0.0, batch_first=True, norm_first=request.param).double()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"batch_first": True, "activation": "gelu"},
        {"norm_first": True, "layer_norm_eps": 0.1},
        {"norm_first": True, "batch_first": True, "bias": False},
        {"activation": lambda x: x.tanh()},
    ],
)
@pytest.mark.parametrize("masked", [False, True])
def test_equals_pytorch(options, masked):
    def case(side):
        transformer = side.layer(side.torch.nn.Transformer(6, 3, 2, 2, 7, 0.0, **options))
        src, tgt = side.randn(5, 3, 6), side.randn(4, 3, 6)
        if options.get("batch_first"):
            src, tgt = src.transpose(0, 1), tgt.transpose(0, 1)
        if not masked:
            return transformer(src, tgt), transformer(src[0], tgt[0])
        future = transformer.generate_square_subsequent_mask(4, dtype=side.torch.float64)
        masks = side.leaf(np.eye(5, k=2, dtype=bool)), future, side.randn(4, 5)
        paddings = map(side.leaf, [SOURCE_PADDING, TARGET_PADDING, SOURCE_PADDING])
        return transformer(src, tgt, *masks, *paddings, tgt_is_causal=True)

    assert_parity(case)


@pytest.mark.parametrize("method", ["__init__", "forward"])
@pytest.mark.parametrize(
    "name", [name for name in dir(nn) if name.startswith(("Transformer", "Multihead"))]
)
def test_signatures_are_pytorchs(name, method):
    def arguments(library):
        found = inspect.signature(getattr(getattr(library, name), method)).parameters.values()
        return [
            (p.name, getattr(p.default, "__name__", p.default))
            for p in found
            if p.kind != p.KEYWORD_ONLY
        ]

    assert arguments(nn) == arguments(pytorch().nn)


def test_starts_as_pytorch_does():
    sizes = 64, 4, 2, 2, 400
    theirs = pytorch().nn.Transformer(*sizes, batch_first=True).named_parameters()
    for (name, a), (expected, b) in zip(
        nn.Transformer(*sizes).named_parameters(), theirs, strict=True
    ):
        assert name == expected
        tolerance = 0.02 if a.ndim == 2 else 0.3  # the largest of a few draws varies more
        assert a.abs().max().item() == pytest.approx(b.abs().max().item(), rel=tolerance)


def test_a_stack_has_separate_copies_of_its_layer():
    layer = nn.TransformerEncoderLayer(4, 2, 6)
    first, second = nn.TransformerEncoder(layer, 2).layers
    first.linear1.weight.data.zero_()
    assert npseq.equal(second.linear1.weight, layer.linear1.weight)
    assert second.linear1.weight.any()


def test_gradients_with_dropout():
    npseq.manual_seed(0)
    model = nn.Transformer(4, 2, 1, 1, 6, 0.2, batch_first=True).double()
    src, tgt = (npseq.randn(3, n, 4).double().requires_grad_() for n in (5, 4))
    padding = npseq.tensor(SOURCE_PADDING)
    masks = {"src_key_padding_mask": padding, "memory_key_padding_mask": padding}
    error = gradient_error(
        lambda *_: model(src, tgt, tgt_is_causal=True, **masks),
        [src, tgt, *model.parameters()],
        sample=4,
    )
    assert error < 1e-7


def test_a_sample_is_the_same_alone_as_in_a_padded_batch(model):
    src, tgt = npseq.randn(3, 5, 4).double(), npseq.randn(3, 4, 4).double()
    paddings = map(npseq.tensor, [SOURCE_PADDING, TARGET_PADDING, SOURCE_PADDING])
    together = model(src, tgt, None, None, None, *paddings)
    for i, (s, t) in enumerate(zip((~SOURCE_PADDING).sum(1), (~TARGET_PADDING).sum(1))):
        assert npseq.allclose(model(src[i, :s], tgt[i, :t]), together[i, :t], 0, 1e-12)


@pytest.mark.parametrize("t", range(4))
def test_a_causal_stack_sees_the_past_and_not_the_future(model, t):
    x, memory = npseq.randn(4, 4).double().requires_grad_(), npseq.randn(3, 4).double()
    for y in model.encoder(x, is_causal=True), model(memory, x, tgt_is_causal=True):
        (dx,) = npseq.autograd.grad(y[t, 0], x)
        assert (dx != 0).any(1).tolist() == [i <= t for i in range(4)]


def test_a_layer_that_knows_nothing_of_caches_can_be_stacked():
    class Doubling(nn.Module):
        def forward(self, src, src_mask=None, src_key_padding_mask=None, is_causal=False):
            return 2 * src

    assert nn.TransformerEncoder(Doubling(), 3)(npseq.ones(1, 1)).item() == 8


def test_an_unknown_activation_is_refused():
    with pytest.raises(InputError, match="TransformerEncoderLayer: activation.*'swish'"):
        nn.TransformerEncoderLayer(4, 2, activation="swish")

"""Feeding a sequence in pieces through a KeyValueCache equals feeding it whole."""

import copy
import pickle

import numpy as np
import pytest

import npseq
from npseq import nn
from npseq.errors import InputError

B, T, S, E = 3, 7, 4, 6
PIECES = [[1] * T, [3, 1, 1, 2], [1, 6], [T]]
PADDING = npseq.tensor([[0] * T, [1, 1, 0, 0, 0, 0, 0], [0, 0, 1, 0, 1, 0, 0]]).bool()
MEMORY_PADDING = npseq.arange(S) >= npseq.tensor([[4], [1], [3]])


@pytest.fixture(autouse=True)
def seeded():
    npseq.manual_seed(0)


def randn(*shape):
    return npseq.randn(*shape).double()


def transformer(**options):
    return nn.Transformer(E, 2, 2, 2, 8, 0.0, **{"batch_first": True, **options}).double()


def assert_same(a, b):
    np.testing.assert_allclose(a.detach().numpy(), b.detach().numpy(), 0, 1e-12, strict=True)


def causal_model(kind):
    """(module, call), where call(x, end, cache=...) reads the positions that stop at `end`."""
    model, memory = transformer(norm_first=kind == "decoder"), randn(B, S, E)
    if kind == "attention":
        layer = model.encoder.layers[0].self_attn
        return layer, lambda x, end, **c: layer(x, x, x, PADDING[:, :end], is_causal=True, **c)[0]
    if kind == "decoder only":
        return model.encoder, lambda x, end, **c: model.encoder(
            x, None, PADDING[:, :end], True, **c
        )
    part = model.decoder.layers[0] if kind == "decoder layer" else model.decoder
    causal = True, kind == "causal memory"
    return part, lambda x, end, **c: part(
        x, memory, None, None, PADDING[:, :end], MEMORY_PADDING, *causal, **c
    )


def in_pieces(call, x, pieces):
    cache, outputs = nn.KeyValueCache(), []
    for piece, end in zip(x.split(pieces, 1), np.cumsum(pieces)):
        outputs.append(call(piece, end, cache=cache))
        assert cache.length == end
    return npseq.cat(outputs, 1)


@pytest.mark.parametrize("pieces", PIECES, ids=str)
@pytest.mark.parametrize(
    "kind", ["attention", "decoder only", "decoder layer", "decoder", "causal memory"]
)
def test_outputs_and_gradients_equal_the_uncached_ones(kind, pieces):
    (module, call), x, dy = causal_model(kind), randn(B, T, E).requires_grad_(), randn(B, T, E)
    whole, inputs = call(x, T), [x, *module.parameters()]
    with npseq.no_grad():
        assert_same(in_pieces(call, x, pieces), whole)
    got = npseq.autograd.grad(in_pieces(call, x, pieces), inputs, dy)
    for a, b in zip(got, npseq.autograd.grad(whole, inputs, dy)):
        assert_same(a, b)


@pytest.mark.parametrize("shape", [(T, B, E), (T, E)])
@npseq.no_grad()
def test_time_first_and_unbatched_with_rows_of_a_mask(shape):
    stack, x, cache = transformer(batch_first=False).encoder, randn(*shape), nn.KeyValueCache()
    mask = randn(T, T) + nn.Transformer.generate_square_subsequent_mask(T)
    steps = [stack(x[t : t + 1], mask[t : t + 1, : t + 1], cache=cache) for t in range(T)]
    assert_same(npseq.cat(steps), stack(x, mask))


@npseq.no_grad()
def test_select_reorders_rows_and_leaves_the_original_alone():
    decoder, x, memory, cache = (
        transformer().decoder,
        randn(B, T, E),
        randn(B, S, E),
        nn.KeyValueCache(),
    )
    whole, rows = decoder(x, memory, tgt_is_causal=True), npseq.tensor([2, 0, 2, 2])
    for piece in x[:, :2], x[:, 2:4]:
        decoder(piece, memory, tgt_is_causal=True, cache=cache)
    chosen = cache.select(rows)
    assert_same(
        decoder(x[rows, 4:], memory[rows], tgt_is_causal=True, cache=chosen), whole[rows, 4:]
    )
    assert (chosen.length, cache.length) == (T, 4)
    assert_same(decoder(x[:, 4:], memory, tgt_is_causal=True, cache=cache), whole[:, 4:])


@npseq.no_grad()
def test_appending_seldom_copies_and_the_memory_is_projected_once():
    layer, memory, cache = transformer().decoder.layers[0], randn(B, S, E), nn.KeyValueCache()
    own, cross = [], []
    for _ in range(100):
        cache = copy.copy(cache)  # as a model's step does
        layer(randn(B, 1, E), memory, cache=cache)
        own.append(cache.entries[layer.self_attn, 0].keys.tensor.numpy())
        cross.append(cache.entries[layer.multihead_attn, 0].keys.tensor)
    assert sum(not np.may_share_memory(a, b) for a, b in zip(own, own[1:])) <= 7
    assert all(keys is cross[0] for keys in cross)


@pytest.mark.parametrize(
    ("batch", "source", "masks"),
    [
        (B + 1, S, {}),
        (B, S + 1, {}),
        (B, S, {"tgt_key_padding_mask": PADDING[:, :1]}),  # it must cover the cached keys too
        (B, S, {"memory_key_padding_mask": PADDING}),
    ],
)
@pytest.mark.parametrize("one_layer", [False, True])
@npseq.no_grad()
def test_a_refused_call_leaves_the_cache_as_it_was(batch, source, masks, one_layer):
    decoder, x, memory, cache = (
        transformer().decoder,
        randn(B, 3, E),
        randn(B, S, E),
        nn.KeyValueCache(),
    )
    decoder = decoder.layers[0] if one_layer else decoder
    for t in range(2):
        decoder(x[:, t : t + 1], memory, cache=cache)
    with pytest.raises(InputError, match="MultiheadAttention"):
        decoder(randn(batch, 1, E), randn(batch, source, E), cache=cache, **masks)
    assert_same(
        decoder(x[:, 2:], memory, cache=cache), decoder(x, memory, tgt_is_causal=True)[:, 2:]
    )


@pytest.mark.parametrize("rows", [[B], [-1], [[0]], [0.0]], ids=str)
def test_select_refuses_what_is_not_a_row(rows):
    cache = nn.KeyValueCache()
    transformer().encoder(randn(B, 2, E), cache=cache)
    with pytest.raises((InputError, IndexError), match="KeyValueCache"):
        cache.select(npseq.tensor(rows))


@pytest.mark.parametrize("shared", ["layer", "attention", "self and cross"])
@pytest.mark.parametrize("grad", [False, True])
def test_a_layer_that_is_used_twice_keeps_two_histories(shared, grad):
    stack, x, memory = transformer().decoder, randn(B, T, E), randn(B, S, E)
    first, second = stack.layers
    if shared == "layer":
        stack.layers[1] = first
    else:
        setattr(second, "self_attn" if shared == "attention" else "multihead_attn", first.self_attn)

    def call(x, end, **cache):
        return stack(x, memory, tgt_is_causal=True, **cache)

    with npseq.set_grad_enabled(grad):
        assert_same(in_pieces(call, x, PIECES[1]), call(x, T))


def test_one_step_lets_a_loop_of_ones_own_use_a_layer_twice():
    layer, x = transformer().encoder.layers[0], randn(B, T, E)

    def twice(x, end, cache):
        with cache.one_step():
            return layer(layer(x, is_causal=True, cache=cache), is_causal=True, cache=cache)

    assert_same(in_pieces(twice, x, PIECES[1]), layer(layer(x, is_causal=True), is_causal=True))


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
@pytest.mark.parametrize("grad", [False, True])
def test_copies_branch_in_any_order(duplicate, grad):
    stack, rng = transformer().encoder, np.random.default_rng(0)
    branches = [(randn(B, 0, E), nn.KeyValueCache())]
    with npseq.set_grad_enabled(grad):
        for _ in range(40):
            before, cache = branches[rng.integers(-min(3, len(branches)), 0)]
            x, cache = npseq.cat([before, randn(B, 1, E)], 1), duplicate(cache)
            assert_same(stack(x[:, -1:], cache=cache), stack(x, is_causal=True)[:, -1:])
            branches.append((x, cache))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@npseq.no_grad()
def test_a_cache_that_is_copied_with_its_model_serves_the_copy(duplicate):
    stack, x, cache = transformer().encoder.layers[0].self_attn, randn(B, 4, E), nn.KeyValueCache()
    for new in x[:, :2], x[:, 2:3]:
        stack(new, new, new, is_causal=True, cache=cache)
    (twin, copied), new = duplicate((stack, cache)), x[:, 3:]
    with pytest.raises(InputError, match="other layers"):
        stack(new, new, new, cache=copied)
    assert_same(twin(new, new, new, cache=copied)[0], stack(new, x, x)[0])

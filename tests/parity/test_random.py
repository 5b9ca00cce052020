"""A seed gives PyTorch's numbers, and leaves the generator where PyTorch leaves it."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.parity import assert_both_refuse, assert_parity, cases, pytorch

import npseq
from npseq.ops.dropout import EXACT_UP_TO

SETUP = "torch.manual_seed({seed}); g = torch.Generator().manual_seed({seed} + 1)\n"
SETUP += "D, init, n, m, kind = torch.utils.data, nn.init, {n}, {m}, torch.{kind}\n"
SETUP += "E = lambda *shape: torch.zeros(*shape, dtype=kind)\n"
SETUP += "Categorical = torch.distributions.Categorical\n"
AFTERWARDS = "[f(1, generator=h) for h in (None, g) for f in (torch.randn, torch.rand)]"

DRAWS = """
torch.rand(n, m, dtype=kind)
torch.randn(n, m, dtype=kind)
torch.randn(n, generator=g), torch.rand(size=(m,), generator=g), torch.randn(()), torch.randn(0)
torch.rand_like(E(n, m).T), torch.randn_like(E(n, m).T), torch.randn_like(E(n, 2 * m)[:, ::2])
torch.randn_like(E(m).expand(n, m)), torch.rand_like(E(n, 1, m).permute(2, 1, 0))
E(n, m).uniform_(-2, 3), E(n, m, 2).permute(1, 2, 0).uniform_(generator=g)
E(n, m).normal_(1, 3), E(n, m).T.normal_(), E(n, 2 * m)[:, ::2].normal_(generator=g)
torch.normal(1, 2, (n, m)), torch.normal(E(n, m).T + 1, 2), torch.normal(1, E(n) + 2, generator=g)
torch.normal(E(n, 1), E(m) + 2), torch.normal(0, 0.1, size=(n,), requires_grad=True)
torch.randint(n, (m,)), torch.randint(-3, n, (m, 2), generator=g), torch.randint(9, (), dtype=kind)
[torch.randint(high, (m,)) for high in (2**28 - 1, 2**28, 2**32, 2**40 + n, 2**63 - 1)]
torch.randint(-(2**63), 2**63 - 1, (m,)), torch.randint(2**30, (m,), dtype=torch.int32)
[E(n, m).T.to(t).random_() for t in (kind, torch.int64, torch.int32, torch.uint8, torch.bool)]
E(n).random_(5), E(n).long().random_(-4, 9, generator=g), E(n).random_(to=3)
torch.randperm(n), torch.randperm(n * m * 9, generator=g), torch.randperm(0)
torch.bernoulli(torch.rand(n, m, dtype=kind).T), torch.rand(n).bernoulli(generator=g)
E(n, m).T.bernoulli_(0.3), E(n, m).bool().bernoulli_(torch.rand(m)), torch.bernoulli(E(n), 0.6)
torch.multinomial(torch.rand(n, m, dtype=kind), 1), torch.rand(n, m).T.multinomial(1, True)
torch.multinomial(torch.rand(n, dtype=kind), n, generator=g), torch.rand(m, n).multinomial(n)
torch.multinomial(torch.rand(n, m, dtype=kind), 7, True, generator=g)
Categorical(torch.rand(n, m)).sample(), Categorical(logits=torch.randn(2, n, m)).sample((3, 2))
F.dropout(E(n, m) + 1, 0.3), nn.Dropout(0.8)(E(n, m, 3).permute(2, 0, 1) + 1)
F.dropout(E(n) + 1, 1.0), F.dropout(E(n) + 1, 0.0), F.dropout(torch.ones(m).expand(n, m))
init.xavier_uniform_(E(n, m)), init.xavier_normal_(E(n, m, 2), generator=g)
init.kaiming_uniform_(E(n, m), 0.2), init.kaiming_normal_(E(n, m, 3), mode='fan_out')
init.orthogonal_(E(n, m).double(), 2), init.orthogonal_(E(3, 2, 4), generator=g)
init.trunc_normal_(E(n, m), 0.5, 2), init.trunc_normal_(E(n, m).T, a=1, b=2, generator=g)
[list(D.DataLoader(range(n), m, True)) for _ in 'ab'], list(D.DataLoader(range(n), m))
list(D.DataLoader(range(n), m, True, generator=g)), next(iter(D.DataLoader(range(n), 1, True)))
list(zip(*[D.DataLoader(range(n), m, True)] * 2))
[list(D.RandomSampler(range(n), r, 9 * m, h)) for r in (False, True) for h in (None, g)]
[s.indices for h in (g, torch.manual_seed(n)) for s in D.random_split(range(n + m), [n, m], h)]
list(D.SubsetRandomSampler(range(5, 5 + n))), list(D.WeightedRandomSampler([1, 5, 2], n))
list(D.DataLoader(range(3), sampler=D.WeightedRandomSampler(torch.rand(3), 2, False, g)))
torch.initial_seed(), g.initial_seed(), torch.rand(2, generator=torch.Generator())
""".strip().splitlines()
LAYERS = """
Linear(n, m, dtype=kind); Embedding(n, m, 0); Conv1d(n, m, 2); Conv2d(n, m, (2, 3), bias=False)
RNN(n, m, 2); GRU(n, m, bidirectional=True); LSTM(n, m, 2, bidirectional=True, dtype=kind)
RNNCell(n, m); GRUCell(n, m); LSTMCell(n, m, bias=False); LayerNorm(n)
MultiheadAttention(2 * m, 2); MultiheadAttention(m, 1, kdim=n, vdim=3)
TransformerEncoderLayer(2 * m, 2, n); TransformerDecoderLayer(2 * m, 2, n)
Transformer(2 * m, 2, 2, 2, n, batch_first=True)
""".strip().replace("\n", "; ").split("; ")  # fmt: skip
DRAWS += [f"dict(nn.{layer}.state_dict())" for layer in LAYERS]


def assert_same_draws(lines, seed=123, n=7, m=5, kind="float32"):
    results = "".join(f"({line}), " for line in lines)
    assert_parity(SETUP.format(seed=seed, n=n, m=m, kind=kind) + results + AFTERWARDS)


@pytest.mark.parametrize("sizes", [(3, 1, "float32"), (7, 5, "float32"), (16, 7, "float64")])
@cases(DRAWS)
def test_each_draw(case, sizes):
    assert_same_draws([case], 123, *sizes)


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from(DRAWS), min_size=2, max_size=6),
    st.integers(-(2**63), 2**64 - 2),
    st.integers(1, 20),
    st.integers(1, 9),
    st.sampled_from(["float32", "float64"]),
)
def test_sequences_of_draws_and_layers(lines, seed, n, m, kind):
    assert_same_draws(lines, seed, n, m, kind)


@cases(f"""
torch.rand(70_001), torch.randn(70_001), torch.randn(70_001, dtype=torch.float64)
torch.randperm(100_003), torch.randperm(401), torch.randperm(400)
F.dropout(torch.ones({EXACT_UP_TO}), 0.1)
torch.multinomial(torch.rand(5000), 2000, True), torch.multinomial(torch.rand(4, 50_000), 1)
torch.rand(9000, dtype=torch.float16), torch.randn(37, dtype=torch.float16)
""")
def test_large_and_half_draws(case):
    assert_same_draws([case])


@pytest.mark.parametrize("batch_first", [False, True])
@cases("""
nn.LSTM(4, 3, 3, dropout=0.4, bidirectional=True, batch_first={})(x)
nn.GRU(4, 3, 2, dropout=0.4, batch_first={})(x)
nn.RNN(4, 3, 2, dropout=0.4)(rnn.pack_padded_sequence(x, [2, 3, 1], {}, False))[1]
F.dropout(nn.LSTM(4, 3, batch_first={})(x)[0])
F.dropout(nn.GRU(4, 3, bidirectional=True, batch_first={})(x)[0])
F.dropout(nn.Conv1d(3, 5, 2, bias={})(x))
F.dropout(nn.Conv2d(1, 5, 2, bias={})(x[:, None]).relu())
nn.MultiheadAttention(4, 2, 0.4, batch_first={})(x, x, x)
F.dropout(nn.MultiheadAttention(4, 2, 0.4, batch_first={})(x, x, x, need_weights=False)[0])
F.scaled_dot_product_attention(x[None], x[None], x[None], dropout_p=0.4, is_causal={})
nn.Transformer(4, 2, 2, 2, 8, 0.3, batch_first={})(x, x)
nn.TransformerEncoderLayer(4, 2, 8, 0.3, norm_first=True, batch_first={})(x)
""")
def test_dropout_in_and_after_layers(case, batch_first):
    assert_parity("torch.manual_seed(0); x = torch.randn(3, 3, 4); " + case.format(batch_first))


@pytest.mark.parametrize("drawn", [0, 3, 156, 1000])
def test_a_state_carries_over_in_both_directions(drawn):
    for source, target in [(npseq, pytorch()), (pytorch(), npseq)]:
        source.manual_seed(5)
        source.randn(drawn)
        target.set_rng_state(target.tensor(source.get_rng_state().numpy()))
        assert target.initial_seed() == 5
        np.testing.assert_allclose(target.randn(9).numpy(), source.randn(9).numpy(), atol=1e-6)


def test_a_state_of_the_first_release_goes_on_repeatably():
    def draws(seed):
        words = [*np.random.SFC64(seed).state["state"]["state"].tolist(), 0, 0]
        npseq.set_rng_state(npseq.tensor(np.array(words, "<u8").view(np.uint8)))
        return npseq.randn(5).tolist()

    assert draws(1) == draws(1) != draws(2)


@pytest.mark.parametrize("size", [0, 47, 5056, 10_112])
def test_other_bytes_are_no_state(size):
    with pytest.raises(ValueError, match="not a generator's state"):
        npseq.set_rng_state(npseq.zeros(size, dtype=npseq.uint8))


def test_a_copied_generator_goes_its_own_way():
    g = npseq.Generator()
    seed = g.seed()
    twins = [g, copy.deepcopy(g), pickle.loads(pickle.dumps(g))]
    twins += [npseq.Generator().set_state(g.get_state()), npseq.Generator().manual_seed(seed)]
    assert len({npseq.rand(1, generator=twin).item() for twin in twins}) == 1
    assert npseq.seed() == npseq.initial_seed() != seed
    with pytest.raises(TypeError, match="npseq.Generator"):
        npseq.rand(1, generator=np.random.default_rng())


def test_large_masks_repeat_from_the_seed_and_differ_from_each_other():
    def masks():
        npseq.manual_seed(0)
        return np.array([npseq.nn.Dropout(0.25)(npseq.ones(10**5)).numpy() > 0 for _ in "ab"])

    first, second = masks()
    assert (masks() == [first, second]).all()
    assert abs(first.mean() - 0.75) < 0.005 and abs((first & second).mean() - 0.75**2) < 0.005


@cases("""
d = torch.distributions.Categorical(pos); d.probs, d.logits, d.entropy(), d.log_prob(labels)
d = torch.distributions.Categorical(logits=x); d.probs, d.logits, d.perplexity(), d.log_prob(ids)
d = torch.distributions.Categorical(logits=v); d.log_prob(labels[0]), d.batch_shape, d.entropy()
torch.distributions.Categorical(logits=x.masked_fill(mask, -inf)).entropy()
""")
def test_categorical(case):
    assert_parity(case)


@cases("""
torch.distributions.Categorical()
torch.distributions.Categorical(x)
torch.distributions.Categorical(logits=x * nan)
torch.distributions.Categorical(pos).log_prob(labels - 1)
torch.distributions.Categorical(pos).log_prob(labels + 0.5)
torch.bernoulli(x)
torch.normal(0.0, -1.0, (2,))
torch.normal(x, y)
torch.randint(300, (2,), dtype=torch.uint8)
torch.zeros(2).random_(3, 3)
torch.utils.data.WeightedRandomSampler([[1.0]], 1)
torch.utils.data.DataLoader(torch.utils.data.IterableDataset(), shuffle=True)
""")
def test_refusals(case):
    assert_both_refuse(case)


@pytest.mark.parametrize(
    "options", [{}, {"batch_size": None}, {"batch_size": 2, "drop_last": True}]
)
def test_an_iterable_dataset(options):
    def case(side):
        data = side.torch.utils.data

        class Lines(data.IterableDataset):
            def __iter__(self):
                assert data.get_worker_info() is None
                return ((i, np.full(2, i)) for i in range(5))

        loader = data.DataLoader(Lines(), **options)
        return [list(loader), list(loader)]

    assert_parity(case)


@pytest.mark.parametrize(
    "options",
    [{}, {"precision": 2}, {"sci_mode": False}, {"sci_mode": True, "linewidth": 50},
     {"threshold": 5, "edgeitems": 1}, {"profile": "short"}, {"profile": "full"}],
)  # fmt: skip
def test_tensors_print_as_in_pytorch(options):
    rng = np.random.default_rng(0)
    arrays = [rng.standard_normal(shape) for shape in [(), 6, 7, 30, (2, 2, 9), 1001, (8, 9, 20)]]
    arrays += [np.array([0, np.nan, -np.inf, 2]), np.array([1e-6, 0, -3]), np.zeros((2, 0))]
    arrays += [a.astype(np.float32) for a in arrays] + [np.arange(-5, 2000), np.eye(2) > 0]

    def printed(torch):
        torch.set_printoptions(**options)
        try:
            tensors = [torch.tensor(a, requires_grad=a.dtype.kind == "f") for a in arrays]
            return [repr(t).replace("npseq.", "torch.") for t in tensors]
        finally:
            torch.set_printoptions(profile="default")

    for ours, theirs in zip(printed(npseq), printed(pytorch())):
        assert ours == theirs


@pytest.mark.parametrize("dtype, most", [(npseq.uint8, 256), (npseq.float16, 2049)])
def test_randperm_refuses_a_dtype_that_would_repeat_numbers(dtype, most):
    assert sorted(npseq.randperm(most, dtype=dtype).tolist()) == list(range(most))
    with pytest.raises(ValueError, match="cannot hold every integer"):
        npseq.randperm(most + 1, dtype=dtype)

"""What books and courses call beyond the core: more functions, layers and the default dtype."""

import numpy as np
import pytest
from support.parity import assert_both_refuse, assert_parity, cases

import npseq

OPERANDS = ["x", "s", "empty", "cube.transpose(0, 2)", "col.expand(3, 4)", "f", "i", "mask"]
ANYWHERE = "sinh cosh tan expm1 square sign reciprocal isinf isfinite logical_not nan_to_num"


@pytest.mark.parametrize("operand", OPERANDS)
@pytest.mark.parametrize("name", [*ANYWHERE.split(), "log2", "log10", "log1p", "rsqrt"])
def test_elementwise(name, operand):
    operand += "" if name in ANYWHERE or operand == "mask" else ".abs()"
    assert_parity(f"torch.{name}(input={operand}), {operand}.{name}()")


@cases("""
torch.floor(x * 3), x.ceil(), i.floor(), torch.ceil(i), ties.sign(),
    torch.tensor([nan, -inf]).sign()
torch.log2(torch.tensor([8.0, 0, -1])) == 3, torch.log1p(s * 1e-12) * 1e12,
    (s * 1e-12).expm1() * 1e12
torch.remainder(x, 0.3), torch.remainder(i, -4), torch.remainder(7, labels + 1),
    x.remainder(other=pos)
torch.clip(x, -0.5, 0.5), x.clip(min=0), x.clone().clip_(max=y)
torch.logaddexp(x, v), x.logaddexp(1e3 * y), torch.logaddexp(f, f[0]), torch.logaddexp(s, s)
z = torch.tensor([-inf, inf, 1, nan]); torch.logaddexp(z, z), torch.logaddexp(z[:, None], z)
z = leaf([nan, inf, -inf, 2]); z.nan_to_num(1, 2, 3), z.isinf(), z.isfinite(),
    torch.nan_to_num(z.detach())
torch.isclose(x, x + 1e-9), x.isclose(y, atol=0.5), i.isclose(i + 1, 0.3), torch.isclose(s, s * nan)
torch.logical_and(mask, i), torch.logical_or(ties, mask[0]), ties.logical_and(x),
    mask.logical_or(mask)
torch.lerp(x, y, 0.3), x.lerp(v, 0.8), x.lerp(y, prob), x.clone().lerp_(y, 1) == y,
    f.lerp(f * 2, 0.1)
x.clone().addcmul_(y, v, value=0.5), x.clone().addcdiv_(y, pos, value=-2), torch.addcmul(i, i, i)
x.clone().addcmul_(0.5, y, v), x.clone().addcdiv_(-2, y, pos), torch.addcdiv(x, y, pos)
torch.outer(v, x[:, 0]), v.outer(i32), torch.mv(x, v), i.mv(i[0])
torch.addmm(w[0], x, w), torch.addmm(s, x, w, beta=0.5, alpha=2), (w[0] + nan).addmm(x, w, beta=0)
torch.baddbmm(col, cube, batch), torch.baddbmm(w[0], cube, batch, beta=0, alpha=0.5)
torch.prod(x), x.prod(1), x.prod(0, True), ties.prod(1), i.prod(), mask.prod(0), s.prod(),
    empty.prod(0)
f.prod(dtype=torch.float64), cube.prod(dim=-2, keepdim=True), s.prod(0), x.prod(axis=1)
torch.cumprod(x, 1), ties.cumprod(0), ties.cumprod(1), i32.cumprod(0), s.cumprod(0),
    empty.cumprod(0)
leaf([2.0, 0, 3, 0, 5]).cumprod(0), f.cumprod(-1), mask.cumprod(1)
torch.logcumsumexp(x, 1), (x * 500).logcumsumexp(0), f.logcumsumexp(-1), s.logcumsumexp(0)
torch.tensor([-inf, -inf, 0, -inf, inf, 1]).logcumsumexp(0), empty.logcumsumexp(0)
torch.amax(ties, 1), ties.amin((0, 1)), cube.amax((0, 2), keepdim=True), x.amax(), torch.amin(i, -1)
torch.diag(v), v.diag(1), i32.diag(-2), x.diag(), torch.diag(x, diagonal=-1), x.diag(9)
torch.diagonal(x), cube.diagonal(1, -1, -2), cube.diagonal(offset=-1, dim1=0, dim2=2)
z = sq.clone(); z.diagonal().fill_(0); z.diagonal(1).mul_(v[:3]); z
z = sq.clone(); d = z.diagonal(); z.mul_(sq); d
torch.scatter_add(x, 1, ids, y[:, :3]), x.clone().scatter_add_(0, i % 3, y),
    i.scatter_add(1, ids, i)
torch.zeros(4, dtype=torch.long).scatter_add_(0, labels, labels),
    s.scatter_add(0, labels * 0, v[:3])
x.clone().index_add_(0, labels % 2, y), x.clone().index_add_(1, labels, y[:, :3], alpha=-2)
i.clone().index_add_(1, labels, ids), x.clone().index_add_(0, labels[:0], y[:0])
x.clone().index_fill_(1, labels, -1), x.clone().index_fill_(0, labels[:2], s),
    i.clone().index_fill_(-1, -labels[0], 7)
torch.tile(x, (2,)), x.tile(2, 1, 2), s.tile((3,)), cube.tile(dims=[2, 1])
torch.hstack([x, col]), torch.hstack((v, s)), torch.vstack([v, x]), torch.vstack((s, s)),
    torch.concat([x, y], dim=1), torch.concat((i, x), axis=0)
torch.movedim(cube, 0, -1), cube.movedim((0, 1), (2, 0)), s.movedim(0, 0), cube.movedim((), ())
torch.unflatten(x, 1, (2, 2)), cube.unflatten(-1, [-1, 1, 2]), empty.unflatten(1, (-1, 1))
torch.meshgrid(v, x[:, 0], indexing='ij'), torch.meshgrid([v, s, w[0]], indexing='xy'),
    torch.meshgrid(labels, labels), torch.meshgrid(v, indexing='xy')
v.unfold(0, 2, 1), cube.unfold(-1, 3, 2), w.unfold(1, 2, 3), i.unfold(0, 3, 1), w.unfold(1, 4, 1)
z = x.clone(); z.unfold(1, 2, 2)[:, 0].mul_(3); z
x.reshape_as(cube[0].T), cube.mT, x.new_empty(2, 3).shape, i.new_empty((0,)), x.element_size()
cube.stride(), cube.mT.stride(), x[:, ::2].stride(-1), col.expand(3, 4).stride(), s.stride()
torch.zeros(0, 3).stride(), x[None].stride(), x[:, None].stride(), torch.cosine_similarity(x, y)
torch.count_nonzero(ties), ties.count_nonzero(1), torch.count_nonzero(mask, dim=(0, 1))
torch.unique(ids), ties.detach().unique(return_counts=True), mask.unique(), labels[0].unique(),
    torch.unique(ids, return_inverse=True, return_counts=True), torch.tensor([nan, nan, 1]).unique()
torch.cat([ids, ids]).unique(dim=0, return_inverse=True), ids.unique(dim=-1, return_counts=True)
torch.bincount(labels), labels.bincount(minlength=6), labels[:0].bincount(), u8.bincount(),
    labels.bincount(v.detach()[:3]), labels.bincount(f.detach()[0, :3]), labels.bincount(labels)
z = x.detach(); torch.histogram(z, 5),
    z.histogram(3, range=(-1, 1), weight=z * z, density=True).hist
torch.histogram(f.detach(), density=True),
    torch.histogram(ties.detach(), ties.new_tensor([0, 2, 5]))
torch.histogram(torch.ones(3), bins=2).bin_edges, torch.histogram(torch.ones(0), 2)
[(n.min, n.max, n.bits, n.dtype) for n in map(torch.iinfo, (torch.long, torch.uint8, torch.int32))]
""")
def test_functions(case):
    assert_parity(case)


@cases("""
F.silu(x), nn.SiLU()(f), F.silu(x * 1e3), nn.SiLU(True)(x * 2), F.silu(s)
F.leaky_relu(ties), nn.LeakyReLU(0.2)(x), F.leaky_relu(x * 2, 0.3, True), F.leaky_relu(f, -1)
F.softplus(x), F.softplus(x * 1e3), nn.Softplus(2, 1)(x), F.softplus(f, beta=0.5), F.softplus(s)
F.logsigmoid(x), F.logsigmoid(x * 1e3), F.logsigmoid(f), F.logsigmoid(s + 30) * 1e13
z = torch.tensor([-inf, inf, nan]); F.logsigmoid(z), F.softplus(z), F.leaky_relu(z)
F.glu(x), F.glu(cube, 0), F.normalize(x), F.normalize(cube, 1, -1), F.normalize(ties, eps=0.1)
F.cosine_similarity(x, y), F.cosine_similarity(x[:, None], y, -1), F.cosine_similarity(v, x, dim=0)
F.cosine_similarity(x, col), F.cosine_similarity(ties.detach(), x), F.cosine_similarity(f, x)
F.l1_loss(x, y), nn.L1Loss(reduction='none')(x, y), F.l1_loss(x, y, weight=pos.detach())
F.kl_div(x, prob, reduction='batchmean'), nn.KLDivLoss(reduction='none')(x, ties.detach().abs())
nn.KLDivLoss(reduction='batchmean', log_target=True)(x, y),
    nn.KLDivLoss(size_average=False)(x, prob)
F.rms_norm(x, (4,)), F.rms_norm(cube, [3, 4], y, 0.1), layer(nn.RMSNorm(4))(cube),
    F.rms_norm(x * 0, [4])
F.rms_norm(f * 1e-4, (4,)), layer(nn.RMSNorm((3, 4), 1e-3, False))(cube)
F.rms_norm(f.detach().to(torch.float16) * 1e-2, (4,)).float().round(decimals=1)
m = layer(nn.BatchNorm1d(4)); m(x), m(batch), m.eval()(y), m(batch), m.state_dict()
m = layer(nn.BatchNorm1d(4, 0.1, None)); m(x), m(y), m(batch), m.eval()(x[:1]), m.state_dict()
m = layer(nn.BatchNorm1d(4, affine=False, track_running_stats=False)); m(x), m.eval()(y),
    m.state_dict()
m = nn.BatchNorm1d(4); a = m(f); m.track_running_stats = False; a, m(f * 2), m.eval()(f),
    m.state_dict()
m = nn.BatchNorm1d(3); m(cube.float()); m.reset_parameters(); m.state_dict()
a, b = v.detach() * 0, pos.detach()[0] * 1; F.batch_norm(x, a, b, v, None, True, 0.3), a, b
F.batch_norm(randn(2, 3, 2, 2), None, None, training=True), layer(nn.BatchNorm1d(3))(empty)
m = layer(nn.BatchNorm1d(4)); m(x).relu_(), m(batch).view(-1)
m = layer(nn.BatchNorm1d(64)); m(randn(40, 64, 60)), m(randn(2100, 64)), m.state_dict()
F.avg_pool1d(batch, 2), F.avg_pool1d(x, 3, 1, 1),
    nn.AvgPool1d(3, 2, 1, count_include_pad=False)(batch)
[nn.AdaptiveAvgPool1d(n)(batch) for n in (1, 2, 3, 5, 7)], nn.AdaptiveAvgPool1d([2])(x)
[nn.AdaptiveMaxPool1d(n)(batch) for n in (1, 2, 3, 5, 7)], nn.AdaptiveMaxPool1d(2)(ties)
nn.ZeroPad2d(1)(cube), nn.ZeroPad2d((1, 0, 2, -1))(x)
layer(nn.Conv1d(4, 4, 3, padding=2, groups=4))(batch), layer(nn.Conv1d(4, 8, 2, 2, groups=4))(w)
layer(nn.Conv1d(4, 6, 2, dilation=2, groups=2))(batch),
    layer(nn.Conv1d(4, 2, 1, groups=2, bias=False))(w)
layer(nn.Conv2d(3, 3, (2, 3), (2, 1), 1, groups=3))(randn(2, 3, 5, 4)),
    layer(nn.Conv2d(4, 4, 2, groups=2))(randn(4, 3, 3))
F.conv1d(cube.mT, randn(4, 1, 3), padding='same', groups=4).view(-1),
    F.conv1d(batch[:0], w[:, None], groups=4)
layer(nn.Conv1d(64, 64, 4, padding=3, groups=64))(randn(16, 100, 64).mT)
torch.manual_seed(0); nn.Conv1d(4, 6, 3, groups=2).state_dict()
rnn.pack_sequence([x, y[:2], w.T[:2]]),
    rnn.pack_sequence([labels[:1], labels], enforce_sorted=False)
m = nn.ParameterList([nn.Parameter(v.detach()), x.detach()]); m.append(y.detach());
    m[0] = w.detach();
    m += [s.detach()]; m.state_dict(), len(m), list(m[1:]), m[-1],
    [n for n, _ in m.named_parameters()]
m = nn.ParameterDict({'b': v.detach(), 'a': nn.Parameter(x.detach())}); m['c'] = y.detach();
    m.update([('z', s.detach()), ('d', s.detach())]); del m['b'];
    m.pop('c'), m.state_dict(), 'a' in m, m.a, list(m.keys()), len(m), m.get('b')
m = nn.Sequential(nn.ReLU(), nn.ModuleDict({'keys_': nn.Tanh()}));
    m.get_submodule('1.keys_')(x), m.get_submodule('') is m
m = nn.Tanh(); m.register_forward_pre_hook(lambda m, a: a[0] * 2);
    h = m.register_forward_pre_hook(lambda m, a: (a[0] + 1,), prepend=True); m(x), h.remove(), m(x)
m = nn.Tanh();
    m.register_forward_pre_hook(lambda m, a, k: ((k['input'] * 2,), {}), with_kwargs=True);
    m.register_forward_hook(lambda m, a, out: out + a[0]); m(input=x)
""")
def test_layers(case):
    assert_parity(case)


def test_kl_div_warns_of_its_mean():
    with pytest.warns(UserWarning, match="batchmean"):
        assert_parity("nn.KLDivLoss()(x, prob)")


@cases("""
torch.outer(x, v)
x.mv(w)
torch.addmm(cube[..., :1], x, w)
torch.baddbmm(s, x, w)
torch.lerp(i, i, 0.5)
torch.logaddexp(x, w)
i.logcumsumexp(0)
empty.amax(0)
cube.diag()
v.diagonal()
x.diagonal(0, 1, 1)
x.scatter_add(1, ids + 2, y)
x.scatter_add(1, ids, f)
x.clone().index_add_(0, labels, y)
x.clone().index_add_(1, labels, y)
x.clone().index_add_(1, -labels, y[:, :3])
x.clone().index_fill_(0, labels, 1)
x.clone().index_fill_(1, ids, 1)
x.index_fill_(1, labels, 1)
x.unflatten(1, (3, -1))
x.unflatten(1, ())
cube.movedim((0, 1), 2)
cube.movedim((0, 0), (1, 2))
torch.meshgrid(x, v, indexing='ij')
torch.meshgrid(v, labels, indexing='ij')
v.unfold(0, 5, 1)
v.unfold(0, 2, 0)
v.mT
i32.bincount()
ids.bincount()
torch.histogram(torch.tensor([nan]))
torch.iinfo(torch.float32)
torch.set_default_dtype(torch.long)
F.glu(x, 0)
F.silu(i)
F.rms_norm(x, (3,))
nn.BatchNorm1d(4)(f[:1])
nn.BatchNorm1d(3)(f)
nn.BatchNorm1d(4)(f[0])
nn.BatchNorm1d(4)(x)
F.batch_norm(x, None, None)
F.avg_pool1d(cube, 2, padding=2)
nn.Conv1d(4, 3, 1, groups=2)
F.conv1d(batch, w[:, None], groups=2)
F.conv1d(batch, w[:, None], groups=0)
rnn.pack_sequence([x[:1], y])
torch.optim.RMSprop([x], alpha=-1)
torch.optim.Adadelta([x], rho=2)
torch.optim.lr_scheduler.ReduceLROnPlateau(torch.optim.SGD([x]), factor=1)
torch.optim.lr_scheduler.ReduceLROnPlateau(torch.optim.SGD([x]), min_lr=[0, 0])
""")
def test_refusals(case):
    assert_both_refuse(case)


@cases("""
torch.tensor(0.1), torch.tensor([1, 2.5]), torch.as_tensor([0.1]), torch.Tensor([0.1]),
    torch.Tensor(0)
torch.zeros(2), torch.ones(2), torch.empty(0), torch.full((2,), 0.1), torch.eye(2),
    torch.FloatTensor([1])
torch.arange(0, 1, 0.3), torch.arange(3), torch.linspace(0, 1, 4), torch.tensor([]),
    torch.finfo().eps
i / 3, i * 0.1, i.exp(), labels.sqrt(), mask + 0.5, torch.where(mask, 0.1, 0.0), f * 0.1,
    i.reciprocal()
i.type(torch.Tensor), i.logsumexp(0), torch.get_default_dtype(), repr(torch.ones(1)),
    torch.mul(0.1, 2)
torch.manual_seed(0); torch.rand(3), torch.randn(20), torch.randn(3), torch.normal(0, 1, (3,))
torch.manual_seed(0); nn.Linear(4, 2)(x), nn.LSTM(4, 2)(cube), nn.Embedding(4, 2)(ids),
    nn.LayerNorm(4)(x)
nn.BatchNorm1d(2).state_dict(), nn.Transformer.generate_square_subsequent_mask(3)
torch.manual_seed(0);
    nn.TransformerEncoderLayer(4, 2, 8, 0.0)(cube, src_key_padding_mask=mask[:, :2])
""")
def test_the_default_dtype(case):
    def in_float64(side):
        side.torch.set_default_dtype(side.torch.float64)
        try:
            return side.run(case)
        finally:
            side.torch.set_default_dtype(side.torch.float32)

    assert_parity(in_float64)


def test_the_number_of_threads():
    assert_parity(
        "n = torch.get_num_threads(); torch.set_num_threads(1); one = torch.get_num_threads();"
        "torch.set_num_threads(n); one"
    )


def test_a_missing_submodule_is_named():
    with pytest.raises(AttributeError, match="`weight`"):
        npseq.nn.Sequential(npseq.nn.Linear(1, 1)).get_submodule("0.weight")


def test_what_has_no_probability_gives_no_nan():
    x = npseq.tensor([-np.inf, 0.0], requires_grad=True)
    loss = npseq.nn.functional.kl_div(x, npseq.tensor([0.0, 1.0]), reduction="sum")
    (loss + 3 * x.logcumsumexp(0)[-1]).backward()
    assert loss == 0 and x.grad.tolist() == [0, 2]

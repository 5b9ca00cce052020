"""Module, its containers and the initialisers."""

import copy

import numpy as np
import pytest
from support.parity import assert_both_refuse, assert_parity, cases, pytorch, to_numpy

import npseq


def network(side):
    """Tied weights, a layer used twice, buffers, containers and awkward attribute names."""
    torch, nn = side.torch, side.torch.nn

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(4, 3)
            self.scale = nn.Parameter(torch.ones(3))
            self.register_buffer("bias", torch.arange(3.0))
            self.register_buffer("count", torch.tensor(0))
            self.register_buffer("cache", torch.ones(1), persistent=False)
            self.register_parameter("absent", None)
            shared = nn.Linear(3, 3)
            self.body = nn.ModuleList([shared, nn.Dropout(0.0), shared])
            self.heads = nn.ModuleDict({"z": nn.Linear(3, 4, bias=False), "a": nn.Tanh()})
            self.heads["z"].weight = self.embed.weight
            self.device, self.size = "cpu", 3

        def forward(self, ids):
            h = self.embed(ids) * self.scale + self.bias
            for part in self.body:
                h = part(h)
            return self.heads.a(self.heads["z"](h))

    return side.layer(Net()), torch.tensor([[1, 3, 1]])


def names(pairs):
    return [name for name, _ in pairs]


def on_network(check):
    """Turn check(torch, net, ids), whose result is compared, into a test."""

    def test():
        assert_parity(lambda side: check(side.torch, *network(side)))

    return test


@on_network
def test_registration_order(torch, net, ids):
    return (
        net(ids),
        list(net.parameters()),
        list(net.parameters(recurse=False)),
        names(net.named_parameters()),
        names(net.named_parameters(prefix="net", remove_duplicate=False)),
        names(net.named_buffers()),
        names(net.named_children()),
        names(net.named_modules()),
        names(net.named_modules(prefix="net", remove_duplicate=False)),
        [type(m).__name__ for m in [*net.children(), *net.modules()]],
        net.state_dict(),
        net.state_dict(prefix="net.", keep_vars=True),
        (net.device, net.size, net.absent),
    )


@on_network
def test_state_dict_shares_storage(torch, net, ids):
    state = net.state_dict()
    state["scale"].mul_(2)
    net.bias += 1
    net.count = net.count + 1
    return net(ids), state, net.state_dict()


@on_network
def test_loose_loading(torch, net, ids):
    scale = net.scale
    result = net.load_state_dict({"scale": torch.zeros(3), "other": ids}, strict=False)
    return result.missing_keys, result.unexpected_keys, net.scale is scale, net(ids)


@on_network
def test_loading_by_assignment(torch, net, ids):
    net = copy.deepcopy(net)
    state = {name: tensor.float() for name, tensor in net.state_dict().items()}
    net.load_state_dict(state, assign=True)
    state["scale"].zero_()
    return net.state_dict(), net.scale.requires_grad


@on_network
def test_deepcopy_keeps_ties_and_shares_nothing(torch, net, ids):
    twin = copy.deepcopy(net)
    twin.scale.data.zero_()
    tied = twin.heads["z"].weight is twin.embed.weight
    return net(ids), twin(ids), tied, type(twin.scale).__name__, twin.body[0] is twin.body[2]


@on_network
def test_conversions_keep_parameters_and_integers(torch, net, ids):
    scale = net.scale
    net(ids).sum().backward()
    same = net.float() is net and net.cpu() is net and net.to("cpu") is net and net.scale is scale
    single = [net.scale.dtype, net.scale.grad.dtype, net.cache.dtype, net.count.dtype]
    return (
        same,
        single,
        net.to(torch.float64)(ids),
        net.to(device="cpu", dtype=torch.float32)(ids).dtype,
    )


@on_network
def test_modes_apply_and_zero_grad(torch, net, ids):
    order = []
    net.apply(lambda m: order.append(type(m).__name__))
    modes = [m.training for m in net.eval().modules()], net.train().body[1].training
    net(ids).sum().backward()
    net.zero_grad(set_to_none=False)
    zeros = net.scale.grad.clone()
    net.zero_grad()
    net.body.requires_grad_(False)
    return order, modes, zeros, net.scale.grad, net.train(False).training, net(ids)


@on_network
def test_forward_hooks(torch, net, ids):
    seen = []
    net.embed.register_forward_hook(lambda m, args, out: seen.append((args, out)))
    doubling = net.register_forward_hook(lambda m, args, out: out * 2)
    net.register_forward_hook(lambda m, args, out: out + 1, prepend=True)
    net.register_forward_hook(lambda m, a, k, out: seen.append(list(k)), with_kwargs=True)
    hooked = net(ids=ids)
    doubling.remove()
    return hooked, net(ids), seen


@on_network
def test_replacing_and_deleting(torch, net, ids):
    net.absent = torch.nn.Parameter(torch.zeros(1))
    net.embed = torch.nn.Embedding.from_pretrained(torch.ones(4, 3))
    net.add_module("extra", torch.nn.ReLU())
    net.body[0].bias = None
    net.size = torch.nn.Parameter(torch.ones(1))
    del net.scale, net.cache
    return net.state_dict(), names(net.named_children()), hasattr(net, "scale"), net.size


@cases("""
m = layer(nn.Sequential(nn.Linear(4, 3), nn.Tanh(), nn.Linear(3, 2))); m(x), m[:2](x), m[-1].bias,
    len(m)
from collections import OrderedDict;
    m = layer(nn.Sequential(OrderedDict(a=nn.Linear(4, 2), b=nn.ReLU())));
    m(x), m.a.bias, m[0].bias, list(m[:1].state_dict())
m = nn.Sequential(); m.append(nn.Tanh()); m.add_module('last', nn.ReLU()); m[0] = nn.Sigmoid();
    m(x), nn.Sequential()(y)
m = nn.ModuleList(nn.Linear(1, n) for n in (1, 2)); m.append(nn.Linear(1, 3));
    m.extend([nn.Linear(1, 4)]);
    m += [nn.Linear(1, 5)]; m.insert(0, nn.Linear(1, 6)); del m[1]; m[-1] = nn.Linear(1, 7);
    [a.out_features for a in m], [a.out_features for a in m[1:3]], list(m.state_dict()),
    m[labels[0]].out_features
m = nn.ModuleDict(dict(b=nn.Tanh())); m['a'] = nn.ReLU(); m.update([('c', nn.Linear(1, 1))]);
    del m['b'];
    list(m), list(m.keys()), len(m.values()), 'a' in m, len(m), [k for k, _ in m.items()],
    list(m.state_dict())
m = nn.Module(); m.register_buffer('a', f); m.register_buffer('b', i, False);
    m.b = nn.Parameter(v); m.double().state_dict(), f.dtype
p = nn.Parameter(x.data); p.data.zero_(); p.requires_grad, isinstance(p, torch.Tensor),
    type(p * 2).__name__
nn.Parameter(i, requires_grad=False), nn.Parameter(x * 2).is_leaf, nn.Parameter().shape,
    type(nn.Parameter(x).data).__name__
repr(nn.Sequential(nn.Linear(2, 3), nn.ReLU(), nn.Dropout(0.1), nn.Embedding(3, 2)))
nn.Linear(2, 3, device='cpu', dtype=torch.float64).weight.dtype, nn.Linear(2, 3, bias=False).bias
[nn.init.calculate_gain(g) for g in ('linear', 'conv1d', 'tanh', 'relu', 'leaky_relu', 'selu',
    'sigmoid')]
""")
def test_containers_and_parameters(case):
    assert_parity(case)


@cases("""
nn.Linear(1, 1).load_state_dict({})
nn.Linear(1, 1, bias=False).load_state_dict({'weight': one, 'bias': s})
nn.Linear(1, 1, bias=False).load_state_dict({'weight': s})
nn.Linear(1, 1, bias=False).load_state_dict({'weight': x}, strict=False)
nn.Linear(1, 1, bias=False).load_state_dict({'weight': [[1.0]]})
nn.Linear(1, 1).load_state_dict('model.pt')
nn.Linear(1, 1).weight = one
nn.Sequential(nn.ReLU())[1]
nn.Sequential(torch.relu)
nn.Sequential([nn.ReLU()])
nn.ModuleList([1])
nn.ModuleList([nn.ReLU()])(x)
nn.ModuleDict()['a']
nn.Module()(x)
nn.Module().register_buffer('a.b', i)
nn.Module().register_buffer('a', [1])
nn.Linear(1, 1).register_buffer('weight', i)
nn.Linear(1, 1).to(torch.long)
nn.Linear(1, 1).train('yes')
nn.Parameter(i)
nn.init.xavier_uniform_(v)
nn.init.orthogonal_(v)
nn.init.kaiming_uniform_(x, mode='both')
nn.init.calculate_gain('swish')
""")
def test_refusals(case):
    assert_both_refuse(case)


@cases("""
[torch.rand(200, 100), torch.randn(200, 100), torch.randint(-3, 9, (20000,))]
[torch.multinomial(torch.tensor([1.0, 2, 7]).expand(20000, 3), 2)[:, n] for n in (0, 1)]
[torch.empty(20000).uniform_(-1, 3), torch.empty(20000).normal_(2, 3),
    F.dropout(torch.ones(20000), 0.3)]
[nn.init.uniform_(torch.empty(200, 100), -1, 2), nn.init.normal_(torch.empty(200, 100), 1, 0.1)]
[g(torch.empty(100, 40, 5), gain=2) for g in (nn.init.xavier_uniform_, nn.init.xavier_normal_)]
[nn.init.kaiming_uniform_(torch.empty(100, 40, 5), nonlinearity=g) for g in ("relu", "tanh")]
[nn.init.kaiming_uniform_(torch.empty(400, 50), 2, 'fan_out'),
    nn.init.orthogonal_(torch.empty(400, 50), 3)]
[nn.Linear(100, 200).weight, nn.Linear(4, 20000).bias, nn.Embedding(200, 100).weight]
[nn.Conv1d(40, 100, 5).weight, nn.Conv2d(20, 100, (2, 5)).weight, nn.Conv1d(2, 20000, 3).bias]
[nn.LSTM(50, 100).weight_ih_l0, nn.GRU(5, 100).weight_hh_l0, nn.RNNCell(100, 200).weight_ih]
""")
def test_random_values_have_pytorchs_distribution(case):
    """The Kolmogorov-Smirnov distance of two samples of 20,000 passes 0.025 once in 10⁵."""
    samples = []
    for torch in (npseq, pytorch()):
        torch.manual_seed(0)
        drawn = eval(case, {"torch": torch, "nn": torch.nn, "F": torch.nn.functional})
        samples.append([np.sort(to_numpy(tensor), axis=None) for tensor in drawn])
    for ours, theirs in zip(*samples, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        points = theirs + 1e-6
        distance = np.abs(np.searchsorted(ours, points) - np.searchsorted(theirs, points)).max()
        assert distance / ours.size < 0.025


@pytest.mark.parametrize("shape", [(3, 5), (5, 3), (4, 4), (2, 2, 3)])
def test_orthogonal(shape):
    def case(side):
        weight = side.torch.empty(shape, dtype=side.torch.float64)
        matrix = side.torch.nn.init.orthogonal_(weight, gain=2).view(shape[0], -1)
        return matrix @ matrix.T if len(matrix) < matrix.size(1) else matrix.T @ matrix

    assert_parity(case)

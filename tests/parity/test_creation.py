"""Making tensors, their dtypes, and Python's protocols."""

import itertools

import pytest
from support.parity import assert_both_refuse, assert_parity, assert_refused, cases

import npseq


@cases("""
torch.Tensor([np.ones(3), np.arange(3.0)])
torch.Tensor(np.arange(3.0)), torch.Tensor([1, 2]), torch.Tensor([]), torch.Tensor()
torch.Tensor(2, 3).zero_(), torch.FloatTensor(2).zero_(), torch.Tensor(x.shape).zero_()
torch.LongTensor(5).zero_(), torch.LongTensor([5]), torch.LongTensor(2, 3).zero_()
torch.LongTensor([[1, 2], [3, 4]]), torch.LongTensor(np.arange(3)), torch.LongTensor(range(3))
torch.LongTensor((2, 3)), torch.FloatTensor((2, 3)), torch.LongTensor([1.7]), torch.LongTensor(i)
torch.FloatTensor([[1, 2]]), torch.FloatTensor(np.eye(2)), torch.FloatTensor(f)
torch.Tensor(f), torch.Tensor(i), torch.Tensor(f * 2)
a = np.zeros(2, 'f'); torch.Tensor(torch.FloatTensor(a))[0] = 1; a
torch.inf, torch.nan, torch.pi, float(torch.finfo(f.dtype).min), torch.numel(x)
torch.LongTensor([labels[0], labels[1]]), torch.LongTensor([np.arange(2), np.arange(2)])
x.type(torch.FloatTensor), x.type(torch.LongTensor), i.type(torch.float64), x.type(x.type())
x.type().split('.')[1], i.type().split('.')[1], mask.type().split('.')[1]
isinstance(f, torch.FloatTensor), isinstance(x, torch.FloatTensor), isinstance(i, torch.LongTensor)
isinstance(torch.FloatTensor([1]), torch.Tensor), torch.is_tensor(x), torch.is_tensor(1)
torch.tensor(1), torch.tensor(1.5), torch.tensor(True), torch.tensor([]), torch.tensor([[], []])
torch.tensor([1, 2.5]), torch.tensor([True, 2]), torch.tensor(range(3)), torch.tensor((1, 2))
torch.tensor(np.float64(2)), torch.tensor([np.float64(2), 1.0]), torch.tensor([np.float32(2), 1.0])
torch.tensor([np.ones(2), np.zeros(2)]), torch.tensor([np.int32(1)]), torch.tensor([[np.int64(1)]])
torch.tensor([labels[0], labels[1]]), torch.tensor([s.detach(), s.detach()])
torch.tensor([torch.tensor([1]), torch.tensor([2])]), torch.tensor([f[0, 0], f[1, 1]])
torch.tensor([0.1], dtype=torch.float64), torch.tensor([1.9, -1.9], dtype=torch.long)
torch.tensor([0, 2], dtype=torch.bool), torch.tensor([1], dtype=torch.uint8, device='cpu')
torch.tensor([1], dtype=float), torch.tensor([1.5], dtype=int), torch.zeros(1, dtype=bool)
torch.tensor([1.0], requires_grad=True), torch.tensor(data=[1], dtype=torch.int32)
a = np.ones(2); t = torch.tensor(a); a[0] = 5; t
a = np.ones(2); t = torch.as_tensor(a); a[0] = 5; t
a = np.ones(2); t = torch.from_numpy(a); a[0] = 5; t[1] = 7; t, a
[torch.from_numpy(np.ones(2, d)) for d in 'f4 f8 i4 i8 u1 ?'.split()]
torch.as_tensor(x) is x, torch.as_tensor(x, dtype=torch.float32), torch.as_tensor([1, 2])
torch.zeros(2, 3), torch.zeros((2, 3)), torch.zeros([2]), torch.zeros(()), torch.zeros(0)
torch.zeros(size=(2, 1)), torch.ones(x.shape), torch.ones(*x.size()), torch.ones(np.int64(2))
torch.zeros(labels[0], 2), torch.ones(2, dtype=torch.long), torch.ones(2, requires_grad=True)
torch.zeros(2, device=torch.device('cpu'), dtype=torch.double, pin_memory=False)
torch.empty(2, 3).fill_(1), torch.empty((2,), dtype=torch.int64).fill_(1)
torch.full((2,), 3), torch.full((2,), 3.0), torch.full([2, 1], True), torch.full((), -inf)
torch.full((2,), 3, dtype=torch.float), torch.full(size=(2,), fill_value=np.float64(1))
torch.full((2,), labels[0]), torch.full((2,), np.int64(3))
torch.eye(3), torch.eye(2, 3), torch.eye(2, dtype=torch.bool), torch.eye(0), torch.eye(n=2, m=1)
torch.zeros_like(x), torch.ones_like(i), torch.ones_like(x.T, dtype=torch.bool), torch.ones_like(s)
torch.zeros_like(x, requires_grad=True), torch.full_like(x, 2), torch.empty_like(i).zero_()
x.new_zeros(2, 3), i.new_zeros((2,)), x.new_zeros(2, dtype=torch.long), x.new_zeros(size=(1,))
x.new_ones(2), i.new_full((2,), 7), x.new_tensor([1, 2]), x.data.new(2, 3).zero_(), i.new([4])
torch.arange(4), torch.arange(1, 4), torch.arange(5, 0, -2), torch.arange(0), torch.arange(3.0)
torch.arange(0, 1, 0.1), torch.arange(0.0, 6, 2), torch.arange(3, dtype=torch.float)
torch.arange(labels[0]), torch.arange(np.int64(2)), torch.arange(end=2), torch.arange(0, 4, step=2)
torch.arange(start=1, end=3), torch.arange(0, 1, 0.1, dtype=torch.float64), torch.arange(2.5)
torch.linspace(0, 1, 5), torch.linspace(0, 1, steps=1), torch.linspace(2, -2, 0)
torch.linspace(0, 10, 4, dtype=torch.long), torch.linspace(0, 1, 7, dtype=torch.float64)
[t.zero_() for t in (torch.rand(2, 3), torch.randn((2,)), torch.randn(()), torch.rand(size=[1]))]
torch.randn(2, dtype=torch.float64).zero_(), torch.randn(2, requires_grad=True).requires_grad
torch.randn_like(x).zero_(), torch.rand_like(f).zero_()
torch.randint(1, (2, 3)), torch.randint(4, 5, (2,)), torch.randint(4, 5, size=(2,))
torch.randint(high=1, size=()), torch.randint(low=2, high=3, size=[1]), torch.randint(1, size=(1,))
torch.randint(3, 4, (2,), dtype=torch.float32)
torch.randperm(5).sort()[0], torch.randperm(0), torch.randperm(1, dtype=torch.int32)
torch.multinomial(torch.tensor([0, 7.0, 0]), 1), torch.eye(3).multinomial(2, replacement=True)
torch.multinomial(pos, num_samples=4).sort()[0]
torch.manual_seed(3); a = torch.rand(3); torch.manual_seed(3); torch.equal(a, torch.rand(3))
torch.manual_seed(-1); torch.manual_seed(2**63); torch.manual_seed(np.int64(1)); torch.rand(0)
state = torch.get_rng_state(); a = torch.randn(3); torch.set_rng_state(state);
    torch.equal(a, torch.randn(3)), state.dtype, state.dim()
torch.cuda.manual_seed(1), torch.cuda.manual_seed_all(1)
torch.tensor([0.1]) == torch.tensor(0.1, dtype=torch.float64), u8 > labels[0]
""")
def test_construction(case):
    assert_parity(case)


@cases("""
torch.float, torch.float32, torch.double, torch.float64, torch.long, torch.int64, torch.int32
torch.bool, torch.uint8, torch.int, x.dtype == torch.double, x.dtype is torch.float64
x.dtype.is_floating_point, i.dtype.is_floating_point, x.is_floating_point()
x.float(), x.double(), x.long(), x.bool(), pos.byte(), x.int(), i.float(), mask.long()
x.double() is x, x.to('cpu') is x, x.cpu() is x, x.to(torch.float64, copy=True) is x
x.to(torch.float32), x.to(f), x.to('cpu', torch.long), x.to(dtype=torch.float, device=x.device)
x.to(torch.device('cpu'), non_blocking=True), x.type_as(f), i.type_as(x), x.type_as(i)
x.to(None), x.to(device=None), x.to('cpu:0')
f / np.sqrt(4), np.sqrt(4) * f, f ** np.float64(2), f + np.int64(1), np.float64(1) - f
i * 0.5, i / 2, i / i, i * np.float64(0.5), i + True, mask * 2, mask * 0.5, i32 * 2, u8 + 100
f * s, s * f, i32 * labels[0], i * s, f[0, 0] * s, mask * labels[0], i32 * f[0, 0]
mask + mask, mask * mask, mask / mask.any(), 1 - mask.long(), u8 * 0.5, i32 + u8
torch.cat([f, x]), torch.cat([i, f]), torch.stack([mask, i]), torch.where(mask, f, x)
torch.where(mask, 1, 0), torch.where(mask, 1.0, 0), torch.where(mask, i, 0.5), f.where(mask, s)
i32.sum(), u8.sum(), mask.sum(), mask.cumsum(0), i32.cumsum(0), i32.max(), i.clamp(0.5, 2)
i.sum(dtype=torch.float32), i.mean(dtype=torch.float64), f.sum(0, dtype=torch.float64)
f.softmax(1, dtype=torch.float64), i.log_softmax(0, dtype=torch.float32), i.cumsum(0, dtype=f.dtype)
i == 4.0, i > 0.5, torch.tensor([0.1]) == 0.1, u8 == 456 - 256, mask == 0, i32 < i
x.device == torch.device('cpu'), x.device.type, str(x.device), x.is_cuda, x.device.index
torch.device('cuda:1').type, torch.device('cuda', 0).index, str(torch.device('cuda:0'))
torch.device(x.device) == x.device, len({torch.device('cpu'), x.device})
""")
def test_dtypes_and_devices(case):
    assert_parity(case)


KINDS = ["x", "f", "i", "i32", "u8", "mask", "s", "f[0, 0]", "labels[0]", "2", "2.5", "True"]


@pytest.mark.parametrize("operator", ["+", "*", "/", "<"])
def test_promotion_of_every_pair(operator):
    pairs = [pair for pair in itertools.product(KINDS, KINDS) if pair[0] in KINDS[:-3]]
    dtypes = [f"({a} {operator} {b}).dtype, ({b} {operator} {a}).dtype" for a, b in pairs]
    for case in dtypes:
        assert_parity(case)


@cases("""
'{:.6f}'.format(s), f'{x.sum():8.3f}', f'{labels[0]:03d}', f'{s}', '%.3f %d' % (s, labels[0])
x[0, 0], x[0][0], list(v), [row for row in x], len(x), list(reversed(labels)), list(empty)
one.item(), s.item(), labels[0].item(), mask[0, 0].item(), float(one), int(one), bool(one)
[10, 20, 30][labels[0]], [10, 20, 30][labels[:1]], list(range(labels[2])), 'abc'[: labels[0]]
len({x, x, x.detach()}), {x: 1}[x], x in {x}
2 in labels, 7 in labels, labels[0] in [1, 2], labels[0] == 2, x == None, x != None
x.tolist(), s.tolist(), i.tolist(), mask.tolist(), empty.tolist(), x.T.tolist()
x.detach().numpy(), s.detach().numpy(), np.asarray(i), np.array([labels[0], labels[1]])
np.array(i, dtype=np.float32), np.mean([s.detach(), s.detach()]), np.exp(s.item())
a = torch.zeros(2); a.numpy()[0] = 3; a
x.shape, x.size(), x.size(-1), x.size(dim=0), s.shape, x.dim(), s.ndim, x.numel(), empty.numel()
isinstance(x.shape, torch.Size), isinstance(x.shape[1:], torch.Size), x.shape == (3, 4)
x.shape[:1] + (2,), torch.Size([2, 3]).numel(), (x.shape + (1,)).numel(),
    repr(x.shape).split('.')[1]
sum([x, y]), sum(v), max(v), min(labels), sorted(labels), abs(x), +x, -x
import math; math.exp(s), math.isnan(s), round(s.item(), 2)
c = copy.deepcopy(x); c.data.zero_(); c.detach(), c.requires_grad, copy.copy(i)
import pickle; pickle.loads(pickle.dumps(i)), pickle.loads(pickle.dumps(x.dtype))
x.nelement(), x.is_contiguous(), x.T.is_contiguous()
repr(labels), repr(labels[0]), repr(mask[0]), repr(torch.tensor([0.5, 1.25])), str(i)
""")
def test_protocols(case):
    assert_parity(case)


@cases("""
torch.tensor([[1, 2], [3]])
torch.tensor(['a'])
torch.tensor(None)
torch.tensor([1], requires_grad=True)
torch.tensor([2**70])
torch.tensor([300], dtype=torch.uint8)
torch.LongTensor([nan])
torch.from_numpy([1])
torch.from_numpy(np.array(['a']))
torch.zeros(-1)
torch.zeros(2.0)
torch.arange(0, 3, 0)
torch.arange(3, 0)
torch.randint(2, 2, (1,))
torch.multinomial(torch.zeros(3), 1)
torch.multinomial(torch.tensor([1.0, -1.0]), 1)
torch.multinomial(torch.tensor([1.0, nan]), 1)
torch.multinomial(torch.tensor([1.0, inf]), 1)
torch.multinomial(torch.ones(2), 3)
torch.multinomial(cube.abs(), 1)
torch.device('gpu')
x.item()
bool(x)
bool(empty)
float(v)
len(s)
list(s)
[1, 2][s]
x.numpy()
x.size(2)
i.requires_grad_()
""")
def test_refusals(case):
    assert_both_refuse(case)


@cases(["x.to('cuda')", "x.cuda()", "torch.zeros(1, device='cuda:0')", "nn.Linear(1, 1).cuda()"])
def test_there_is_no_gpu(case):
    assert npseq.cuda.is_available() is False
    assert_refused(case, match="CPU")

"""Arithmetic, reductions, products and shapes, as functions and as methods."""

import pytest
from support.parity import assert_both_refuse, assert_parity, cases

ODD_SHAPES = ["x", "s", "one", "empty", "cube.transpose(0, 2)", "col.expand(3, 4)", "f"]


@pytest.mark.parametrize("operand", [*ODD_SHAPES, "i", "ties"])
@pytest.mark.parametrize(
    "name", ["exp", "abs", "sin", "cos", "erf", "tanh", "sigmoid", "relu", "isnan", "neg", "round"]
)
def test_elementwise(name, operand):
    assert_parity(f"torch.{name}(input={operand}), {operand}.{name}()")


@pytest.mark.parametrize("operand", [*ODD_SHAPES, "i"])
@pytest.mark.parametrize("name", ["log", "sqrt"])
def test_elementwise_on_positive_numbers(name, operand):
    assert_parity(f"torch.{name}({operand}.abs()), {operand}.abs().{name}()")


@pytest.mark.parametrize("operator", ["+", "-", "*", "/", "==", "!=", "<", "<=", ">", ">="])
@pytest.mark.parametrize(
    "a, b", [("x", "y"), ("col", "v"), ("s", "cube"), ("x", "2"), ("2.5", "x"), ("empty", "s")]
)
def test_operators_broadcast(a, operator, b):
    assert_parity(f"{a} {operator} {b}")


@cases("""
x ** 2, x ** 3, pos ** 0.5, pos ** -1, 2 ** x, pos ** y, torch.pow(x, 2), torch.pow(10000, v)
i ** 3, i ** 3.0, x.topk(1, 0), torch.tensor([1, nan]).topk(1)
x.pow(exponent=2), ties ** 0, ties ** 1, ties ** 2, i ** 2, i.abs() ** 0.5, 2 ** labels, 2.0 ** i
ties.abs() ** pos.detach().add(1), ties.detach().abs() ** pos
i // 2, i % 3, -7 // labels[:1], 7 % labels[:1], x.detach() // 0.3, x % 0.3
torch.div(i, 2, rounding_mode='floor'), torch.div(i, 2, rounding_mode='trunc'), i.div(2)
torch.add(x, y, alpha=2), x.sub(y, alpha=0.5), torch.mul(x, 2), x.div(pos), x.add(1)
x.add(i, alpha=0.1), x.sub(f, alpha=0.1), i.add(i, alpha=2), x.sub(2, alpha=3)
~mask, mask & (x > 0), mask | (x > 0), mask ^ (x > 0), i & 1, mask & True, u8 & mask
torch.eq(i, 4), torch.gt(x, y), x.eq(x), i.ne(1), x.gt(other=0), x.lt(0), i.ge(4), i.le(4)
torch.log(torch.tensor([0.0, -1])), torch.sqrt(torch.tensor(-1.0)), torch.ones(1) / 0, i / 0
torch.exp(torch.tensor(1e3)), torch.tensor(inf) - inf, torch.tensor(inf) * 0, f.detach() * 1e39
torch.isnan(torch.tensor([nan, inf, 1])), torch.relu(torch.tensor([nan, -inf, inf]))
torch.clamp(x, -0.5, 0.5), x.clamp(min=0), x.clamp(max=0), x.clamp(1, -1), i.clamp(0, 3)
ties.clamp(0, 3), s.clamp(0, 1)
x.clamp(min=y), x.clamp(y - 1, y + 1), x.clamp(max=s)
torch.where(mask, x, y), torch.where(mask, x, 0.0), torch.where(mask[0], -inf, col),
    x.where(mask, y)
torch.where(mask), torch.where(labels > 0), mask.nonzero(), labels.nonzero(as_tuple=True)
x.masked_fill(mask, -inf), x.masked_fill(mask[0], 2), i.masked_fill(mask, 0), x.masked_fill(mask, s)
f.masked_fill(mask, -1e9), x.masked_fill(mask=mask, value=1), v.masked_fill(mask, 0)
torch.max(x, y), torch.min(x, v), x.max(y), torch.max(ties, ties.flip(1)), torch.maximum(x, y)
torch.allclose(x, x + 1e-9), x.allclose(y), torch.allclose(x, x + 0.1, atol=0.2),
    x.allclose(x, 0, 0)
n = torch.tensor(nan); torch.allclose(n, n), torch.allclose(n, n, equal_nan=True), torch.equal(n, n)
torch.equal(x, x.clone()), x.equal(y), torch.equal(x, x[None]), torch.equal(empty, empty)
""")
def test_arithmetic(case):
    assert_parity(case)


@pytest.mark.parametrize("name", ["sum", "mean", "std", "var"])
@pytest.mark.parametrize(
    "arguments",
    ["", "0", "-1", "(0, 2)", "[2, 1]", "dim=1, keepdim=True", "dim=None", "axis=1, keepdims=True"],
)
def test_reductions(name, arguments):
    assert_parity(f"torch.{name}(cube, {arguments}), cube.permute(2, 0, 1).{name}({arguments})")


@pytest.mark.parametrize("name", ["max", "min", "argmax", "argmin"])
@pytest.mark.parametrize("arguments", ["", "0", "-1, True", "dim=1, keepdim=True", "axis=1"])
@pytest.mark.parametrize("operand", ["cube", "ties", "i", "one", "x.T"])
def test_extremes(name, arguments, operand):
    assert_parity(f"torch.{name}({operand}, {arguments}), {operand}.{name}({arguments})")


@pytest.mark.parametrize("name", ["softmax", "log_softmax", "logsumexp", "cumsum"])
@pytest.mark.parametrize("operand", [*ODD_SHAPES, "(x * 500)"])
def test_along_an_axis(name, operand):
    assert_parity(f"torch.{name}({operand}, 0), {operand}.{name}(dim=-1)")


@cases("""
s.sum(), s.sum(0), s.mean(-1), s.max(), s.max(0), s.argmax(), s.sum(0, True), x.sum(1, True)
empty.sum(), empty.sum(0), empty.sum(1), empty.mean(1), empty.max(1), empty.detach().mean()
x.sum(()), x.mean([]), x.argmax(keepdim=True)
x.std(unbiased=False), x.var(1, False), x.var(1, unbiased=False, keepdim=True), x.std(False)
x.std(correction=0), x.var(1, correction=2), x.std(0, True, True)
ties.std(1), ties.var(1), (x + 1e6).var()
m = x.max(1); m.values, m.indices, x.topk(2).values, x.sort().indices, x.min(0).indices
mask.max(), mask.max(1), u8.argmax(), torch.tensor([1, nan, 3]).max(0)
torch.logsumexp(cube, (0, 2), keepdim=True), i.logsumexp(1), x.masked_fill(mask, -inf).logsumexp(1)
torch.full((2,), -inf).logsumexp(0), torch.tensor([inf, 1]).logsumexp(0)
x.masked_fill(mask, -inf).softmax(1), x.masked_fill(mask, -inf).log_softmax(1).exp()
torch.topk(x, 2), x.topk(1, dim=0), x.topk(3, largest=False), x.topk(k=4), x.topk(0), i.topk(2)
cube.topk(2, 1, True, True), s.topk(1), u8.topk(2), x.topk(2, sorted=False)[0].sort()[0]
torch.tensor([1, nan, 3, -inf]).topk(2), torch.tensor([1, nan, 3]).sort(descending=True)
torch.sort(x), x.sort(0, True), x.sort(dim=1, descending=True), s.sort(), empty.sort(),
    u8.sort(0, True)
ties.sort(stable=True), ties.sort(descending=True, stable=True), mask.sort(stable=True)
x.argsort(), torch.argsort(x, dim=0, descending=True)
x.norm(), x.norm(1), x.norm(2, 1), x.norm(dim=1, keepdim=True), x.norm(p=3, dim=0), x.norm(inf)
x.norm('fro'), cube.norm(dim=(1, 2)), ties.norm(dim=1), torch.norm(v), s.norm(), x.norm(-inf)
ties.detach().norm(0), f.norm(dtype=torch.float64), empty.norm(), ties.norm(1), ties.norm(inf, 1)
x.norm('nuc'), cube.norm('nuc', (2, 0), keepdim=True)
mask.all(), mask.any(), mask.all(0), mask.any(dim=1, keepdim=True), i.all(), ties.any(1)
empty.all(), empty.any(), torch.all(mask), torch.any(mask, 0), u8.any(), mask.all((0, 1))
""")
def test_reductions_with_options(case):
    assert_parity(case)


@cases("""
x @ w, v @ w, x @ v, v @ v, cube @ w, cube @ batch, x @ batch, cube @ v, v @ batch
torch.matmul(cube[:, None], batch), x.matmul(x.T), empty @ x, empty.T @ empty, i @ i.T
torch.mm(x, w), x.mm(mat2=w), torch.bmm(cube, batch), cube.bmm(cube.transpose(1, 2))
torch.dot(v, x[0]), v.dot(v), torch.dot(labels, labels)
torch.bmm(cube[:, :1], batch), torch.bmm(cube[:, :, :1], batch[:, :1])
torch.einsum('ij,jk->ik', x, w), torch.einsum('ij,jk', x, w), torch.einsum('ij,jk->ki', [x, w])
torch.einsum('bld, bde -> ble', cube, batch), torch.einsum('...d,de->...e', cube, w)
torch.einsum('ii', sq), torch.einsum('ii->i', sq), torch.einsum('ij->', x), torch.einsum('ji', x)
torch.einsum('ij->j', x), torch.einsum('i,j->ij', v, v), torch.einsum('ij,ij->i', x, y)
torch.einsum('ij,jk,kl->il', x, sq, w), torch.einsum('ij,kl->ik', x, w), torch.einsum(',i', s, v)
torch.einsum('ij,ij->ij', col, x), torch.einsum('...ij,...jk->...ik', cube[:, None], batch)
torch.einsum('...i,...i', cube, x), torch.einsum('...i->i', cube), torch.einsum('aB,Bc', x, w)
torch.einsum('iij,j->i', randn(3, 3, 4), v), torch.einsum('ij,kj', i, i),
    torch.einsum('ij->i', empty)
torch.einsum('nqhd,nkhd->nhqk', [randn(2, 3, 2, 4), randn(2, 5, 2, 4)])
""")
def test_products(case):
    assert_parity(case)


@cases("""
x.view(-1), x.view(2, 6), x.view((6, -1)), x.view([12]), x.view(y.size()), s.view(1, 1),
    one.view(())
x.view(size=(12,)), x.view(x.shape[:1] + (2, 2)), empty.view(3, 0), x.view_as(y.T),
    x.view(labels[0], -1)
cube.transpose(0, 1).view(3, 2, 2, 2), x[:, :2].view(3, 2, 1), col.T.view(-1), x[::2].view(2, 2, 2)
x.T.reshape(-1), torch.reshape(x, (2, -1)), x.reshape(shape=(4, 3)), x.T.contiguous().view(-1)
x.contiguous() is x, (x.T * 2).reshape(-1), x.T.clone()
cube.flatten(), cube.flatten(1), torch.flatten(cube, 0, 1), cube.flatten(start_dim=-2), s.flatten()
empty.flatten(), cube.flatten(1, 1), cube.transpose(0, 2).flatten(end_dim=1)
cube.transpose(0, 1), torch.transpose(cube, -1, 0), cube.transpose(dim0=1, dim1=1),
    s.transpose(0, -1)
x.T, x.t(), v.t(), s.t(), v.T, cube.permute(2, 0, 1), cube.permute((1, -1, 0))
cube.permute(dims=[0, 2, 1]), torch.permute(cube, (1, 0, 2))
col.squeeze(), col.squeeze(0), col.squeeze(-1), one.squeeze(), one.squeeze((0, 1)), s.squeeze(0)
x.unsqueeze(0), x.unsqueeze(-1), x.unsqueeze(dim=2), s.unsqueeze(0), torch.unsqueeze(x, -3)
torch.squeeze(col, dim=1), col.squeeze(()), torch.cat([torch.zeros(0)], 1)
x.expand(2, 3, 4).sigmoid().view(-1), F.dropout(x.expand(2, 3, 4)).view(-1).shape
x.T.masked_fill(mask.T, 0).view(-1), cube.transpose(0, 1).any(2).view(-1)
col.expand(3, 4), col.expand(2, -1, 4), s.expand(2), col.expand((3, 0)), v.expand_as(cube)
x.repeat(2, 1), v.repeat(2, 3), s.repeat(3), x.repeat((1, 2)), x.repeat(2, 1, 0), x.T.repeat([2, 2])
x.repeat_interleave(2, dim=0), v.repeat_interleave(2), torch.repeat_interleave(x, labels, 0)
torch.cat([x, y]), torch.cat((x, col, x), 1), torch.cat([x], dim=-1), torch.cat([ids, empty])
torch.cat([torch.tensor([]), f], 1), torch.cat(tensors=[x, y], axis=1), torch.cat([empty, empty])
torch.stack([x, y]), torch.stack((x, y, x), -1), torch.stack([s, s]), torch.stack([x.T, y.T], dim=1)
x.split(3, 1), torch.split(x, 1), x.split([1, 0, 3], dim=-1), x.split(9), empty.split(2)
torch.split(x, split_size_or_sections=2), x.split(split_size=(1, 2)), x.split(2, 1)[1]
x.chunk(2, 1), torch.chunk(x, 2), x.chunk(3, dim=1), x.chunk(chunks=9), empty.chunk(2)
x.unbind(), cube.unbind(-1), v.unbind(dim=0), torch.unbind(x, 1)[2], empty.unbind()
torch.gather(x, 1, ids), x.gather(-1, labels[:, None]), x.gather(1, ids[:2, :2]),
    v.gather(0, labels)
sq.gather(dim=0, index=ids), i.gather(1, ids), x.T.gather(0, ids), x.gather(1, ids[:, :0])
x.index_select(1, labels), torch.index_select(w, 0, labels), x.narrow(1, 1, 2),
    x.masked_select(mask)
x.narrow(-1, -2, 2), v.masked_select(mask), s.masked_select(mask[0, 0])
torch.tril(x), torch.triu(x, 1), cube.tril(-1), mask.triu(diagonal=1),
    torch.triu(sq * inf, 9).detach()
torch.full((3, 3), -inf).triu(1), i.tril(2)
torch.roll(x, 1), x.roll(-1, 1), torch.roll(cube, (1, 2), (0, 2)), x.roll(shifts=7, dims=0)
torch.flip(x, [0]), x.flip(1), cube.flip(0, 2), cube.flip(dims=(-1,)), x.flip(0).view(-1)
a = torch.zeros(3); a.flip(0).add_(1); a.roll(0).add_(1); a.repeat(1).add_(1); a.clone().add_(1); a
a = torch.zeros(2, 2); torch.cat([a]).add_(1); torch.einsum('ij,->ij', a, a[0, 0]).add_(1);
    (a ** 1).add_(1); a.sum(0).add_(1); a[0, 0].sum().add_(1); a[0, 0].mean(0).add_(1); a
""")
def test_shapes(case):
    assert_parity(case)


@cases("""
x[1], x[-1, -1], x[1:], x[:, ::2], x[None], x[..., 1], x[:, None, 1:3], x[5:], x[()], s[None],
    s[...]
x[[0, 2, 0]], x[[0, 1], [3, 3]], x[:, [1, 1]], sq[ids], x[range(3), labels], x[np.array([1, -1])]
x[mask], x[mask[:, 0]], x[:, mask[0]], x[x > 9], cube[:, mask], x[[True, False, True]], x[[]]
x[labels[0]], x[labels[1], labels[2]], x[: labels[0]], x[np.int64(1)], v[i32 % 4], x[True]
cube[[0, 1], :, [1, 2]], cube[:, [0, 1], [1, 2]], cube[..., labels],
    x[torch.arange(3)[:, None], ids]
cube[0, :, [1, 2]], cube[1, :, labels], cube[labels[1], :, labels], cube[[0, 1], :, 0]
cube[:, ids % 3].view(-1), x[:, labels].view(-1), x.T[labels].contiguous().view(-1)
x[[[0, 1], [1, 2]]], x[[range(3), labels]], x[[labels % 3, 0]], x[[np.int64(1), 2]]
x[mask.numpy()], x[:, (0, 2)], v[mask[0].byte()]
a = torch.zeros(3, 2); a[labels[0]].add_(1); a[[0]].add_(1); a[1, 1].add_(2); a
""")
def test_indexing(case):
    assert_parity(case)


@cases("""
x + w
x @ x
f @ w
i @ w
s @ v
torch.mm(cube, w)
torch.mm(v, w)
torch.bmm(x, w)
torch.bmm(cube, batch[:1])
torch.dot(x, x)
torch.dot(v, v[:1])
torch.einsum('ij,jk->ik', x, x)
torch.einsum('ijk->i', x)
torch.einsum('ij->k', x)
mask - mask
1 - mask
-mask
~x
x & y
i // 0
i % 0
i ** -1
x + 'a'
x + [1, 2, 3, 4]
x.clamp()
i.mean()
i.std()
i.norm()
i.softmax(0)
x.sum(2)
x.sum((0, 0))
x.softmax(-3)
empty.max()
empty.max(0)
empty.argmax()
x.topk(5)
x.topk(-1)
torch.where(i, x, y)
x.masked_fill(i, 0)
x.masked_fill(mask.T, 0)
i.masked_fill(mask, -inf)
torch.allclose(x, f)
x.view(5)
x.view(-1, -1)
x.view(-2, 6)
x.T.view(-1)
empty.view(-1, 0)
cube.flatten(2, 1)
cube.t()
cube.permute(0, 1)
cube.permute(0, 0, 1)
x.transpose(0, 2)
x.unsqueeze(3)
x.squeeze(2)
x.expand(3, 8)
x.expand(4)
x.expand(-1, 3, 4)
x.repeat(2)
torch.cat([])
torch.cat([x, w])
torch.cat([s, s])
torch.cat([x, v])
torch.cat([x, [1]])
torch.cat(x, y)
torch.stack([x, col])
torch.stack([])
x.split([1, 1])
x.split(0)
x.split([4, -1])
x.chunk(0)
x.gather(1, labels)
x.gather(1, -ids)
x.gather(1, ids + 2)
x.gather(1, ids.float())
x[:1].gather(1, ids)
v.tril()
x.narrow(0, 2, 2)
x.flip(0, 0)
x.roll((1, 2), 0)
x[3]
x[0, 0, 0]
x[::-1]
x[1.0]
x[v]
x[labels]
x[mask.T]
""")
def test_refusals(case):
    assert_both_refuse(case)

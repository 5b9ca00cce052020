"""Writes in place, shared storage, and the controls of the backward pass."""

import contextlib

import numpy as np
import pytest
from support.parity import assert_both_refuse, assert_parity, cases


@pytest.mark.parametrize(
    "write",
    [
        "add_(y)",
        "add_(v,alpha=2)",
        "add_(1)",
        "sub_(y)",
        "sub_(col,alpha=0.5)",
        "mul_(y)",
        "mul_(2)",
        "div_(pos)",
        "div_(2)",
        "clamp_(-0.5,0.5)",
        "clamp_(min=0)",
        "copy_(y)",
        "copy_(v)",
        "copy_(i)",
        "copy_(f)",
        "fill_(3)",
        "fill_(s)",
        "zero_()",
        "masked_fill_(mask,-1e9)",
        "masked_fill_(mask[0],0)",
        "scatter_(1,labels[:,None],col)",
        "scatter_(1,ids,1.5)",
        "scatter_(dim=1,index=labels[:,None],src=y[:,:1])",
        "scatter_(0,ids[:1],value=2)",
        "unsqueeze_(1)",
        "uniform_(2,2)",
        "normal_(2,0)",
        "squeeze_()",
        "add_(f)",
        "add_(-0.5,y)",
        "exp_()",
        "tanh_()",
        "sigmoid_()",
        "pow_(2).sqrt_()",
        "tril_()",
        "triu_(1)",
        "transpose_(0,1)",
    ],
)
@pytest.mark.parametrize(
    "target", ["x + 0", "x.detach().clone()", "x.detach().T.contiguous().T * 1"]
)
def test_in_place_methods(target, write):
    assert_parity(f"a = {target}; b = a.{write}; a, b is a")


@cases("""
out = torch.zeros(3, 4, dtype=x.dtype); out[0] = v; out[2] = x[1] * 2; out
out = torch.zeros(3, 4); out[1] = v; out[:, 0] = col[:, 0]; out[2, 2] = s; out
out = torch.zeros(3, 4).double(); out[1] = v; out[1] = x[0]; out[0] = out[1] * 2; out
out = torch.zeros(3, 4).double(); out[1] += v; out[1] += x[0]; out[:, 1:] *= 2; out
out = torch.zeros(2, 3, 4).double(); out[0][1] = v; out[0][2] = x[0]; out[1][0][3] = s; out
out = torch.zeros(3, 4).double(); out[0] = v[None]; out[1:] = v; out
out = torch.zeros(3, 4).double(); out[:, 0::2] = x[:, :2].sin(); out[:, 1::2] = x[:, :2].cos(); out
a = x + 0; a[mask] = 0; a[0] = 1; a
a = x + 0; a[mask] = y[mask]; a
a = x + 0; a[[0, 2]] = y[:2]; a[range(3), labels] = col[:, 0]; a
a = x + 0; a[a < 0] *= 2; a[:, labels] += 1; a
a = cube + 0; a[0, :, [1, 2]] = y[:, :2]; a
a = x @ w; a[0] = 0; a += 1; a
a = x + 0; b = a; a += y; a *= 2; a -= v; a /= 3; a, b is a
a = x + 0; a **= 2; a
a = x + 0; a *= a.detach().clone(); a += a; a
a = x + 0; before = a + 1; a.mul_(3); before, a
loss = 0; loss += x.sum(); loss += y.mean(); loss /= 2; loss
loss = torch.zeros(1); loss += s; loss
loss = v.sum(); row = loss.view(1); loss += x.sum(); row *= 2; row, loss
scores = x @ w; scores.masked_fill_(scores > 1, -1e9); scores.softmax(-1)
t = torch.zeros(2, 3); t[0][1] = 5; t[1, :2] = torch.tensor([1, 2]); t.T[2] = 7; t.view(-1)[0] = 9;
    t
t = torch.zeros(3, dtype=torch.long); t[0] = 2.7; t[1] = s.detach() * 5; t[2] = True; t
t = torch.arange(4); u = t[:]; u //= 2; u %= 2; m = mask.clone(); m &= mask[0]; m |= mask[1]; t, m
t = torch.zeros(2, 2); t[0] = np.float64(2); t[1, 0] = np.int64(1); t
t = torch.zeros(4); t.split(2)[1].fill_(1); t.chunk(4)[0].add_(2); t.unbind()[1].fill_(3); t
t = torch.zeros(2, 2); t.reshape(-1)[0] = 1; t.flatten()[1] = 2;
    t.squeeze()[1].unsqueeze(0).add_(3); t
t = torch.zeros(2); row = t[:1]; t += 1; row
t = torch.zeros(3, 4).scatter_(1, labels.unsqueeze(1), 1); t, i.scatter(1, ids, 0)
t = torch.ones(3, 4); t.scatter_(1, ids, 2.0, reduce='add');
    t.scatter_(1, ids, 3.0, reduce='multiply')
x.data.add_(y.data, alpha=-0.1); x.data[0] = 1; x.data *= 2; x.data -= 1; x * 1
a = x.data; a[1:] += a[:-1].clone(); a.sub_(a, alpha=0.5); a.add_(2, alpha=3); a /= 0
x.data = y.data * 2; x * 1
x.data = torch.zeros(2); x.shape, x.dtype
x.data.uniform_(1, 1); v.data.copy_(x[0]); s.data.fill_(2); y.detach().zero_(); x.data.requires_grad
(x * y).sum().backward(); x.data.sub_(x.grad.data * 0.1); x.grad.data.zero_(); y.grad.clamp_(0, 1)
(x + y).sum().backward(); x.grad.mul_(2); x.grad.view(-1)[0] = 7
x.T.sum().backward(); x.grad.view(-1).add_(1); x.grad.is_contiguous()
x.sum().backward(); x.grad = None; y.grad = torch.ones_like(y); x * y
nn.init.constant_(v[1:3], 1); nn.init.zeros_(x[0]); nn.init.ones_(y); v * x * y
torch.no_grad()(lambda: x.sub_(y * 0.1))(); x * x
a = x + 0; a.detach_(); a.requires_grad, a.grad_fn
""")
def test_writes(case):
    assert_parity(case)


@cases("""
a = x + 0; row = a[0]; row.mul_(2); a
a = x + 0; row = a[0]; a.mul_(2); row
a = x + 0; a.view(-1)[0] = s; a
a = x + 0; a.T[1] = col[:, 0]; a
a = x + 0; a.T.masked_fill_(mask.T, 0); a
a = x + 0; a[:, :2].zero_(); a
a = x + 0; a.chunk(1)[0].detach().zero_(); a * y
a = torch.zeros(3, 4).double(); row = a[0]; a[0] = v; row * 2
a = torch.zeros(3, 4).double(); a[0].copy_(v); a[1].add_(v); a
a = torch.zeros(3, 4).double(); flat = a.view(-1); a += x; flat
a = torch.zeros(3, 4).double(); p, q = a[0], a[:, 0]; p += v; q * 1
a = (x @ w).view(-1); a += 1; a
a = x + 0; a[1:] = a[:-1].clone(); a[0] = a[2]; a
""")
def test_writes_through_views_are_right_or_refused(case):
    with contextlib.suppress(RuntimeError):
        assert_parity(case)


@cases("""
x.grad, x.grad_fn, x.is_leaf, (x * 2).grad_fn is not None, (x * 2).is_leaf, (i * 2).grad_fn
x.detach(), x.clone(), x.data, x.detach().requires_grad_().requires_grad, i.clone()
x.requires_grad_(False); y.requires_grad = False; x * y * v
a = x * 2; a.retain_grad(); (a * a).sum().backward(); a.grad
a = x * 2; a.retain_grad(); a.mul_(3); a.sum().backward(); a.grad
(x * x).backward(y.detach()); (x * 2).backward(gradient=torch.ones(3, 4)); one.backward()
loss = x.tanh().sum(); loss.backward(retain_graph=True); loss.backward()
(x * y).sum().backward(inputs=[x])
torch.autograd.grad((x * y).sum(), x), torch.autograd.grad([x.sum(), (x * y).sum()], [x, y])
a = x * 2; torch.autograd.grad(a * a, [a, x], grad_outputs=y.detach())
torch.autograd.grad(x.sum(), [x, y], allow_unused=True)
torch.autograd.grad(x.sum(), [x, y], materialize_grads=True)[1].detach()
a = x.exp().sum(); torch.autograd.grad(a, x, retain_graph=True), a
torch.autograd.Variable(i), torch.autograd.Variable(f.data, requires_grad=True).requires_grad
torch.autograd.Variable(x * 2), isinstance(x, torch.autograd.Variable)
torch.autograd.Variable(i, volatile=True), isinstance(1, torch.autograd.Variable)
torch.autograd.gradcheck(torch.tanh, (x,)), torch.autograd.gradcheck(torch.mul, [x, y])
torch.no_grad()(lambda: x * 2)(), torch.inference_mode()(lambda: x * 2)().requires_grad
torch.no_grad(lambda: x * 2)(), torch.inference_mode(False)(lambda: x * 2)()
torch.no_grad()(torch.enable_grad()(lambda: x * 2))(), torch.is_grad_enabled()
list(torch.no_grad()(lambda: (yield x * 2))()), x * 2
""")
def test_autograd(case):
    assert_parity(case)


def test_grad_modes_nest_and_end():
    def case(side):
        torch, x = side.torch, side.randn(2)
        with contextlib.suppress(ZeroDivisionError), torch.no_grad():
            off = x * 2
            with torch.enable_grad():
                on = x * 3
            x -= 1
            raise ZeroDivisionError
        with torch.set_grad_enabled(False):
            also_off = x * 4
        return off, on, also_off, x * 5

    assert_parity(case)


def test_custom_function():
    def case(side):
        class ScaledProduct(side.torch.autograd.Function):
            @staticmethod
            def forward(ctx, a, b, scale):
                ctx.save_for_backward(a, b)
                ctx.scale = scale
                return a * b * scale, a + b

            @staticmethod
            def backward(ctx, d_product, d_sum):
                a, b = ctx.saved_tensors
                assert ctx.needs_input_grad == (True, True, False)
                return d_product * b * ctx.scale + d_sum, d_product * a * ctx.scale + d_sum, None

        a, b = side.randn(3), side.randn(3)
        return ScaledProduct.apply(a, b, 3), ScaledProduct.apply(b, a, 2)[0]

    assert_parity(case)


def test_detect_anomaly_refuses_a_nan_gradient():
    def case(side):
        with side.torch.autograd.detect_anomaly():
            (side.leaf(np.zeros(2)).sqrt() * 0).sum().backward()

    assert_both_refuse(case)


@cases("""
x.add_(1)
x += 1
x[0] = 1
x[0].zero_()
x.uniform_()
i.add_(0.5)
i /= 2
mask += 1
i.uniform_()
v.detach().add_(x)
v.detach().copy_(x)
v.detach().masked_fill_(mask, 0)
v.detach().fill_(v)
x.detach()[0] = w[0]
col.detach().expand(3, 4).add_(1)
x.detach().scatter_(1, -ids, 1)
x.detach().scatter_(1, ids + 2, 1)
x.detach().scatter_(1, labels, 1)
x.detach().scatter_(1, ids, col)
x.detach().normal_(0, -1)
x.detach().uniform_(1, 0)
a = x.tanh(); a += 1; a.sum().backward()
a = x + 0; b = a * a; a.detach().zero_(); b.sum().backward()
a = x * y; y.detach().mul_(2); a.sum().backward()
x.detach().mul_(2, alpha=2)
(x * 2).backward()
(x * 2).backward(v)
x.sum().backward(1.0)
torch.autograd.Variable([1.0])
x.detach().sum().backward()
a = x.exp().sum(); a.backward(); a.backward()
(x * 2).requires_grad = False
x.detach().retain_grad()
x.grad = v.detach()
x.grad = f.detach()
torch.autograd.grad(x.sum(), y)
copy.deepcopy(x * 2)
""")
def test_refusals(case):
    assert_both_refuse(case)

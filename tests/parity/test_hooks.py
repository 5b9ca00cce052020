"""Hooks on gradients."""

import pickle

from support.parity import assert_both_refuse, assert_parity, cases

import npseq


@cases("""
x.register_hook(lambda g: 2 * g); x.register_hook(lambda g: g + 1); x * y + x
h = x.tanh(); h.register_hook(lambda g: g.clamp(-0.1, 0.1)); h.register_hook(torch.exp); h * h + x
seen = []; h = x @ w; h.register_hook(seen.append); w.register_hook(seen.append);
    h.sin().sum().backward(); seen
h = x * 2; a, b = h.register_hook(torch.sin), x.register_hook(torch.cos); a.remove(); b.remove(); h
h = x * 2; once = h.register_hook(lambda g: once.remove() or g * 3);
    h.sum().backward(retain_graph=True); h
h = x * 2; h.retain_grad(); h.register_hook(lambda g: g * 5); (h * y).sum().backward(); h.grad
h = x * 2; h.register_hook(torch.sin); h.retain_grad(); h.mul_(y); h.register_hook(torch.exp);
    h[0] = 1; h.sum().backward(); h.grad
h = x * 2; h.register_hook(torch.sin); x.register_hook(torch.exp);
    torch.autograd.grad((h * y).sum(), h), torch.autograd.grad((x * y).sum(), x)
h = x * 2; h.register_hook(torch.sin); torch.autograd.grad((h * y).sum(), x)
h = x * 2; h.register_hook(torch.sin); (h * y).sum().backward(inputs=[h, x]); h.grad
h = x * 2; row = h[1]; row.register_hook(torch.sin); h.register_hook(torch.exp); row * v, h
h = x * 2; row = h[1]; h.mul_(y); z = row * v; row.register_hook(torch.sin); z, h
a, b = (x * 2).chunk(2, 1); b.register_hook(torch.sin); a * b
out, (h, c) = layer(nn.LSTM(4, 3))(cube); c.register_hook(torch.sin); out, c
m = layer(nn.Embedding(4, 2)); m.weight.register_hook(lambda g: g * (g > 0)); m(ids)
m = layer(nn.Linear(4, 4)); m.weight.register_hook(torch.tanh); m(m(x))
s.register_hook(lambda g: g * s); h = s * s; h.register_hook(torch.neg); h
x.register_hook(torch.sin); x.backward(y.detach()); x.backward(y.detach())
x.register_hook(torch.sin); c = copy.deepcopy(x); c.sum().backward(); c.grad
seen = []; x.register_hook(lambda g: seen.append((g * y).requires_grad)); x.sum().backward(); seen
""")
def test_register_hook(case):
    assert_parity(case)


@cases("""
i.register_hook(print)
x.register_hook(lambda g: g[0]); x.sum().backward()
h = x * 2; h.register_hook(lambda g: g.float()); h.sum().backward()
""")
def test_refusals(case):
    assert_both_refuse(case)


def test_a_hook_that_writes_changes_no_other_gradient():
    a, b = (npseq.ones(2, requires_grad=True) for _ in "ab")
    a.register_hook(lambda g: g.mul_(3))
    (a + b).sum().backward()
    assert (a.grad.tolist(), b.grad.tolist()) == ([3, 3], [1, 1])
    assert pickle.loads(pickle.dumps(a)).tolist() == [1, 1]

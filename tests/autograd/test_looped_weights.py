"""A weight that a loop uses gets its gradient as one product, later. Nothing may show that."""

import numpy as np
import pytest
from support.parity import assert_parity, cases

import npseq
from npseq.autograd.anomaly import AnomalyError

LOOP = """
W, h = randn(50, 50), randn({rows}, 50)
def loop(weight, h=h, steps=6):
    for _ in range(steps):
        h = (F.linear(h, weight) / 7).tanh() + h @ weight / 20
    return h
"""


@pytest.mark.parametrize("rows", [1, 3, 200])
@cases("""
loop(W), loop(W.T), loop(2 * W)
loop(W), W[3], W[[1, 1]], W * W
W[3], W * W, loop(W), W + 1
big = randn(60, 70); loop(big[5:55, 10:60]), loop(big[:50, :50].T)
V = W.clone(); V[0] = 1; V[:, 2] *= 3; loop(V)
V = W.clone(); V.T[1:3].mul_(2); loop(V.view(50, 50)), V
out = torch.zeros(2, *h.shape).double(); out[0] = F.linear(h, W); out[1] = h @ W; out[0, 0] = 0; out
y = F.linear(h, W); y[0] = 0; y += F.linear(h, W); y.mul_(3); y
y = loop(W).sum(); y.backward(retain_graph=True); y.backward(retain_graph=True); y
V = W * 1; V.retain_grad(); loop(V).sum().backward(); V.grad
V = W * 1; torch.autograd.grad(loop(V).sum(), [V, W, h])
y = loop(W).sum(); torch.autograd.grad(y, W, retain_graph=True), y
V = W * 1; V.register_hook(lambda g: g.clamp(-1, 1)); loop(V)
W.register_hook(lambda g: g.clamp(-1, 1)); loop(W)
torch.autograd.backward([loop(W), W], [torch.ones_like(h), torch.ones_like(W)])
cell = layer(nn.GRUCell(50, 50)); cell(h, cell(h, cell(h))), cell.weight_hh.sum()
""")
def test_against_pytorch(case, rows):
    assert_parity(LOOP.format(rows=rows) + case)


def test_anomaly_detection_names_the_product_that_overflows():
    W, x = npseq.zeros(50, 50, requires_grad=True), npseq.full((1, 50), 1e30)
    with npseq.autograd.detect_anomaly(), pytest.raises(AnomalyError, match="`matmul` made an inf"):
        ((x @ W + x @ W) * 1e30).sum().backward()


def test_a_long_loop_in_float16_is_rounded_once():
    W, x = (
        npseq.zeros(50, 50).to(npseq.float16).requires_grad_(),
        npseq.ones(1, 50).to(npseq.float16),
    )
    npseq.cat([x @ W for _ in range(3000)]).sum().backward()
    np.testing.assert_array_equal(W.grad.numpy(), np.full((50, 50), 3000, np.float16), strict=True)

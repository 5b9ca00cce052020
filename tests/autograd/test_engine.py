"""The backward walk: what it keeps, what it frees, and how far it goes."""

import gc
import threading
import tracemalloc
import weakref

import numpy as np
import pytest

import npseq
from npseq import autograd, nn
from npseq.nn import functional as F


def leaf(*values):
    return npseq.tensor([float(v) for v in values], requires_grad=True)


@pytest.fixture
def traced():
    """Bytes in use, with the garbage collector off: only counting references frees anything."""
    gc.disable()
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    gc.enable()


def test_gradients_accumulate_in_place():
    x = leaf(1, 2)
    (x * x).sum().backward()
    first = x.grad
    (3 * x).sum().backward()
    assert x.grad is first and x.grad.tolist() == [5, 7]


def test_accumulating_leaves_the_upstream_gradient_and_other_leaves_alone():
    a, b, dy = leaf(0, 0), leaf(0, 0), npseq.ones(2)
    (a + b).backward(dy)
    a.backward(dy)
    assert (a.grad.tolist(), b.grad.tolist(), dy.tolist()) == ([2, 2], [1, 1], [1, 1])


def test_a_second_backward_needs_retain_graph():
    x = leaf(3)
    y = x * x
    y.backward(retain_graph=True)
    y.backward()
    with pytest.raises(RuntimeError, match="`mul` was freed.*retain_graph=True"):
        y.backward()
    assert x.grad.item() == 12


def test_a_refused_backward_changes_no_gradient():
    x, w = leaf(1), leaf(2)
    h = x.exp()
    loss = h + 3 * w
    h.detach().zero_()
    with pytest.raises(RuntimeError, match="`exp`.*inplace"):
        loss.backward()
    assert x.grad is None and w.grad is None


def test_backward_frees_activations_while_the_loss_lives():
    h = leaf(1, 2).tanh()
    activation, loss = weakref.ref(h._array), (h * h).sum()
    del h
    assert activation() is not None
    loss.backward()
    assert activation() is None


def test_retain_grad_gives_the_gradient_of_the_latest_value():
    x = leaf(1, 2)
    h, other = 2 * x, 3 * x
    h.retain_grad()
    h.mul_(5)
    (h + other).sum().backward()
    assert h.grad.tolist() == [1, 1] and other.grad is None and x.grad.tolist() == [13, 13]


def test_grad_runs_only_what_it_needs_and_touches_no_leaf():
    x, w = leaf(2), leaf(5)
    h, side = x * x, w * w
    (dh,) = autograd.grad(h * 3 + side, h)
    assert dh.item() == 3 and x.grad is None
    (h + side).backward()  # neither was freed
    assert (x.grad.item(), w.grad.item()) == (4, 10)


def test_grad_of_an_unused_input():
    x, unused = leaf(2), leaf(1, 1)
    with pytest.raises(RuntimeError, match="input 1 was not used"):
        autograd.grad(x * x, [x, unused])
    assert autograd.grad(x * x, [x, unused], allow_unused=True)[1] is None
    assert autograd.grad(x * x, [x, unused], materialize_grads=True)[1].tolist() == [0, 0]


def test_several_roots_one_of_which_feeds_another():
    x = leaf(3)
    h = x * x
    autograd.backward([h, 2 * h, h])
    assert x.grad.item() == 24


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda x: (x * x).backward(), "only a scalar"),
        (lambda x: (x * x).backward(npseq.ones(3)), r"shape \(3,\)"),
        (lambda x: x.detach().sum().backward(), "does not require grad"),
        (lambda x: x.sum().backward(create_graph=True), "second derivatives"),
        (lambda x: x.add_(1), "leaf"),
        (lambda x: x[0].zero_(), "leaf"),
        (lambda x: (x * 1).expand(3, 2).zero_(), "expanded"),
    ],
)
def test_refusals(call, message):
    x = leaf(1, 2)
    with pytest.raises(RuntimeError, match=message):
        call(x)
    assert x.tolist() == [1, 2] and x.grad is None


def test_grad_modes_nest_and_survive_an_error():
    x = leaf(1)
    with pytest.raises(KeyError), npseq.no_grad():
        with npseq.enable_grad():
            assert (x * 2).requires_grad
        assert not (x * 2).requires_grad
        raise KeyError
    assert (x * 2).requires_grad


def test_a_decorated_generator_does_not_leak_its_mode():
    @npseq.no_grad()
    def modes():
        yield npseq.is_grad_enabled()
        yield npseq.is_grad_enabled()

    assert [(inside, npseq.is_grad_enabled()) for inside in modes()] == [(False, True)] * 2


def test_threads_have_their_own_modes_and_graphs():
    found = {}

    def work(n):
        y = x = leaf(1)
        for _ in range(n):
            y = y + x
        y.backward()
        found[n] = x.grad.item()

    threads = [threading.Thread(target=work, args=(n,)) for n in (2000, 3000, 4000)]
    with npseq.no_grad():
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert found == {2000: 2001, 3000: 3001, 4000: 4001}


def test_a_graph_100_000_deep_runs_backward_and_is_dropped():
    y = x = leaf(1)
    for _ in range(100_000):
        y = y + x
    y.backward()
    del y
    assert x.grad.item() == 100_001


def test_an_lstm_over_20_000_steps_carries_a_gradient_to_its_start():
    lstm = nn.LSTM(1, 2).double()
    for parameter in lstm.parameters():
        nn.init.zeros_(parameter)
    nn.init.constant_(lstm.bias_ih_l0[2:4], 10)  # the forget gate
    h0, c0 = npseq.zeros(2, 1, 2).double()
    c0 = c0.clone().requires_grad_()
    lstm(npseq.ones(20_000, 1).double(), (h0, c0))[1][1].sum().backward()
    np.testing.assert_allclose(c0.grad.numpy(), (1 + np.exp(-10.0)) ** -20_000, rtol=1e-9)


def test_memory_stays_flat_over_1000_training_steps(traced):
    net = nn.ModuleList([nn.Embedding(9, 8), nn.LSTM(8, 8), nn.Linear(8, 9)])
    optimizer, ids = npseq.optim.Adam(net.parameters()), npseq.randint(9, (3, 16))
    for step in range(1020):
        if step == 20:
            # CPython keeps up to 2,000 spare tuples of each length, which would look like a leak.
            assert [(step,) * n for n in range(1, 21) for _ in range(2000)]
            settled = traced()
        out = npseq.zeros(2, 16, 8)
        out[1] += net[1](net[0](ids))[0][-1]
        loss = F.cross_entropy(net[2](out[1]), ids[0])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    assert traced() - settled < 16_000  # less than one pointer and one number for each step


@pytest.mark.parametrize(
    "make", [nn.LSTM, nn.GRU, nn.Linear, lambda n, _: nn.TransformerEncoderLayer(n, 2, n)]
)
def test_no_grad_keeps_no_activations(make, traced):
    layer, x = make(32, 32), npseq.randn(50, 32, 32, requires_grad=True)
    with npseq.no_grad():
        layer(x)  # any cache is filled
        before, y = traced(), x
        for _ in range(5):
            y = layer(y)
            y = y[0] if isinstance(y, tuple) else y
    assert y.grad_fn is None and traced() - before < 1.2 * y.numpy().nbytes


def test_a_loop_over_slices_allocates_no_whole_array_for_each(traced):
    x, out = npseq.randn(300, 1000, requires_grad=True), npseq.zeros(300, 1000)
    for t in range(300):
        out[t] = x[t] * 2
    loss, before = out.sum(), traced()
    tracemalloc.reset_peak()
    loss.backward()
    assert (x.grad == 2).all()
    assert tracemalloc.get_traced_memory()[1] - before < 2.5 * x.grad.numpy().nbytes

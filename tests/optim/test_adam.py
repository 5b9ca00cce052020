"""However Adam lays out its moments, each parameter follows the plain equations."""

import copy

import numpy as np
import pytest

import npseq
from npseq import nn, optim

SHAPES = [(), (3,), (0, 2), (40, 50), (90, 90), (90, 90), (90, 90), (300, 300), (3000, 100)]


class PlainAdam:
    def __init__(self, theta, decay, decoupled):
        self.theta, self.decay, self.decoupled = theta.copy(), decay, decoupled
        self.m = self.v = self.t = 0

    def step(self, g, lr=0.01):
        if self.decoupled:
            self.theta = self.theta * (1 - lr * self.decay)
        else:
            g = g + self.decay * self.theta
        self.t, self.m, self.v = self.t + 1, 0.9 * self.m + 0.1 * g, 0.999 * self.v + 0.001 * g * g
        m_hat, v_hat = self.m / (1 - 0.9**self.t), self.v / (1 - 0.999**self.t)
        self.theta = self.theta - lr * m_hat / (np.sqrt(v_hat) + 1e-8)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    ("kind", "decay"), [(optim.Adam, 0), (optim.Adam, 0.1), (optim.AdamW, 0.1)]
)
def test_every_layout_follows_the_equations(kind, decay, transposed):
    rng = np.random.default_rng(0)
    arrays = [
        np.array(rng.normal(size=shape), order="F" if transposed else "C") for shape in SHAPES
    ]
    plain = [PlainAdam(array, decay, kind is optim.AdamW) for array in arrays]
    params = [nn.Parameter(npseq.from_numpy(array)) for array in arrays]
    optimizer = kind(params, lr=0.01, weight_decay=decay)
    for step in range(12):
        optimizer.zero_grad()
        for p, reference in zip(params, plain):
            if rng.random() < 0.8:  # so that the step counts drift apart
                g = np.array(rng.normal(size=p.shape))
                if len(p.shape) == 2:  # few rows at a time, until most have had a turn
                    g[rng.random(len(g)) > 0.1] = 0
                p.grad = npseq.from_numpy(g.copy())
                reference.step(g)
        optimizer.step()
        if step == 2:
            optimizer.load_state_dict(copy.deepcopy(optimizer.state_dict()))
        if step == 4:
            params, optimizer = copy.deepcopy((params, optimizer))
        for p, reference in zip(params, plain):
            np.testing.assert_allclose(p.detach().numpy(), reference.theta, atol=1e-12)


def test_a_moment_that_gets_no_gradient_never_becomes_subnormal():
    p = nn.Parameter(npseq.ones(1))
    optimizer, p.grad = optim.Adam([p]), npseq.ones(1)
    for _ in range(1000):
        optimizer.step()
        p.grad.zero_()
        m = optimizer.state[p]["exp_avg"].item()
        assert m == 0 or m > np.finfo(np.float32).tiny


@pytest.mark.parametrize("shape", [(3, 2), (3000, 100)])
@pytest.mark.parametrize("in_place", [False, True])
def test_a_moment_that_is_edited_between_steps_is_used(shape, in_place):
    p, g = nn.Parameter(npseq.zeros(shape).double()), np.zeros(shape)
    g[0] = 1
    optimizer, reference = optim.Adam([p], lr=0.01), PlainAdam(np.zeros(shape), 0, False)
    p.grad = npseq.from_numpy(g)
    for _ in range(3):
        optimizer.step()
        reference.step(g)
        for moment in map(optimizer.state[p].get, ("exp_avg", "exp_avg_sq")):
            moment.data = moment.add_(1) if in_place else moment + 1
        reference.m, reference.v = reference.m + 1, reference.v + 1
    np.testing.assert_allclose(p.detach().numpy(), reference.theta, atol=1e-12)


def test_the_sweep_for_tiny_moments_spares_those_of_float16():
    p = nn.Parameter(npseq.ones(1, dtype=npseq.float16))
    optimizer, p.grad = optim.Adam([p]), npseq.ones(1, dtype=npseq.float16)
    for _ in range(64):
        optimizer.step()
    assert optimizer.state[p]["exp_avg"].item() == pytest.approx(1, abs=0.01)

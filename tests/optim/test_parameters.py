"""Optimizers and clipping on parameters of every shape, layout and history."""

import copy
import tracemalloc

import pytest
from support.parity import assert_parity, cases

import npseq
from npseq import nn, optim

TRAIN = """
def new(*shape):
    return randn(*shape).detach()
def train(*values, between=lambda params: None):
    params = [nn.Parameter(value) for value in values]
    optimizer, norms = torch.optim.{optimizer}, []
    for _ in range(3):
        for p in params:
            p.grad = torch.zeros_like(p).copy_(new(*p.shape))
        norms.append(nn.utils.clip_grad_norm_(params, 0.5))
        optimizer.step()
        between(params)
    return [p.detach() for p in params], norms
def replace(params):
    params[0].data = params[0].data.T.contiguous().T * 2
"""


@pytest.mark.parametrize(
    "optimizer",
    [
        "SGD(params, 0.1)",
        "SGD(params, 0.1, 0.9, weight_decay=0.1, nesterov=True)",
        "AdamW(params, 0.1)",
    ],
)
@cases("""
train(new(), new(0), new(0, 3), new(3, 0), new(1))
train(new(4, 6).T, new(4, 6)[::2, 1::3], new(3, 4, 5).permute(1, 2, 0))
train(new(500, 300).T, new(300, 40)[:, ::2], new(1, 140_000))
train(new(3).float(), new(3), new(2, 2).float())
base = new(6); train(base, base)
base = new(6); train(base[:4], base[2:], new(2))
base = new(400, 400); train(base, base.T)
base = new(6).numpy(); train(torch.from_numpy(base), torch.from_numpy(base[2:]))
train(new(3, 4), between=replace)
""")
def test_against_pytorch(case, optimizer):
    assert_parity(TRAIN.format(optimizer=optimizer) + case)


@pytest.mark.parametrize("make", [optim.Adam, lambda params: optim.SGD(params, momentum=0.9)])
def test_the_state_follows_a_model_that_is_converted_in_the_run(make):
    def trained(convert):
        npseq.manual_seed(0)
        model = nn.Linear(3, 2)
        optimizer = make(model.parameters())
        for step in range(4):
            if step == 2:
                convert(model)
            model(npseq.ones(3).type_as(model.bias)).pow(2).sum().backward()
            optimizer.step()
        moments = [t for key, t in optimizer.state[model.weight].items() if key != "step"]
        assert {t.dtype for t in moments} == {model.weight.dtype}
        return model.weight.detach().numpy()

    assert trained(nn.Module.double) == pytest.approx(trained(nn.Module.float), abs=1e-6)


def test_adams_memory_stays_flat_over_reloads():
    params = [nn.Parameter(npseq.ones(n)) for n in (10, 1000, 100_000)]
    for p in params:
        p.grad = npseq.ones_like(p)
    optimizer, used = optim.Adam(params), []
    tracemalloc.start()
    try:
        for _ in range(20):
            optimizer.step()
            optimizer.load_state_dict(copy.deepcopy(optimizer.state_dict()))
            used.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert used[-1] < 1.1 * used[1]


def test_moments_of_another_kind_are_refused_and_nothing_moves():
    p = nn.Parameter(npseq.ones(2))
    optimizer, p.grad = optim.Adam([p]), npseq.ones(2)
    adamax = {"step": 1, "exp_avg": npseq.ones(2), "exp_inf": npseq.ones(2)}
    optimizer.load_state_dict(optimizer.state_dict() | {"state": {0: adamax}})
    with pytest.raises(ValueError, match="another's"):
        optimizer.step()
    assert p.tolist() == [1, 1]

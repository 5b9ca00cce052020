"""Kinds of fault in modules, optimizers and data, wherever each could arise here."""

import copy
import io
import math

import numpy as np
import pytest

import npseq
from npseq import models, nn, optim
from npseq.autograd.gradcheck import replay
from npseq.nn.utils import clip_grad_norm_, clip_grad_value_
from npseq.testing import registry
from npseq.testing.property import seeded
from npseq.utils import data

OPTIMIZERS = pytest.mark.parametrize(
    "make",
    [
        lambda ps, lr=0.1: optim.SGD(ps, lr),
        lambda ps, lr=0.1: optim.SGD(ps, lr, momentum=0.9),
        lambda ps, lr=0.1: optim.Adam(ps, lr),
        lambda ps, lr=0.1: optim.AdamW(ps, lr),
    ],
)


def parameter(gradient):
    p = nn.Parameter(npseq.ones(2))
    p.grad = npseq.full((2,), float(gradient))
    return p


def assert_backward_is_refused_after(change):
    """`change(layer)` overwrites weights that a recorded graph still needs."""
    layer, x = nn.Linear(2, 2), npseq.ones(2, requires_grad=True)
    layer(x).sum().backward()
    change = change(layer)
    loss = layer(x).sum()
    change()
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


@OPTIMIZERS
@pytest.mark.parametrize("earlier_steps", [0, 2])
def test_a_step_between_forward_and_backward_is_refused(make, earlier_steps):
    def change(layer):
        optimizer = make(layer.parameters())
        for _ in range(earlier_steps):
            optimizer.step()
        return optimizer.step

    assert_backward_is_refused_after(change)


@pytest.mark.parametrize(
    "write",
    [
        lambda layer: layer.weight.data.mul_(2),
        lambda layer: layer.weight.detach()[0].add_(npseq.ones(2)),
        lambda layer: layer.state_dict()["weight"].T.zero_(),
        lambda layer: layer.load_state_dict(nn.Linear(2, 2).state_dict()),
        lambda layer: layer.reset_parameters(),
        lambda layer: layer.weight.data.normal_(),
        lambda layer: nn.init.orthogonal_(layer.weight),
    ],
)
def test_any_other_write_between_forward_and_backward_is_refused(write):
    assert_backward_is_refused_after(lambda layer: lambda: write(layer))


@pytest.mark.parametrize("name", [name for name in registry.names() if name[0].isupper()])
def test_eval_leaves_nothing_random(name):
    for number in range(4):
        trial, outputs = registry.numbered_case(name, number).trial(np.float64), []
        owner = getattr(trial.function, "__self__", trial.function)
        for module in (owner, *trial.inputs):
            if isinstance(module, nn.Module):
                module.eval()
        for seed in (1, 2):
            with seeded(seed):
                outputs.append([y.tolist() for y in replay(trial)])
        assert outputs[0] == outputs[1]


@pytest.mark.parametrize("hold", [list, tuple, set, lambda xs: {"a": xs[0]}, lambda xs: [xs]])
@pytest.mark.parametrize("make", [lambda: nn.Linear(1, 1, False), lambda: parameter(0)])
@pytest.mark.parametrize("filled_later", [False, True])
def test_layers_in_a_plain_container_are_not_lost_silently(hold, make, filled_later):
    net = nn.Module()
    with pytest.raises((TypeError, ValueError), match="Module(List|Dict)|register_parameter"):
        net.body = [] if filled_later else hold([make()])
        if filled_later:
            net.body.append(hold([make()]))
        list(net.parameters())


def tied():
    return models.RecurrentLanguageModel(5, 2, 2, tie_weights=True)


@pytest.mark.parametrize(
    "change",
    [copy.deepcopy, lambda net: net.double(), lambda net: net.load_state_dict(tied().state_dict())],
)
def test_tied_weights_stay_tied(change):
    result = change(net := tied())
    net = result if isinstance(result, nn.Module) else net
    assert net.output.weight is net.embedding.weight
    assert sum(p is net.output.weight for p in net.parameters()) == 1


def test_an_untied_checkpoint_is_refused_and_loads_nothing():
    net = tied()
    before = copy.deepcopy(net.state_dict())
    with pytest.raises(RuntimeError, match="output.weight"):
        net.load_state_dict(models.RecurrentLanguageModel(5, 2, 2).state_dict())
    assert all(npseq.equal(before[key], value) for key, value in net.state_dict().items())


@OPTIMIZERS
@pytest.mark.parametrize("twice", [lambda p: [p, p], lambda p: [{"params": [p]}, {"params": [p]}]])
@pytest.mark.filterwarnings("ignore:.*listed twice")
def test_a_parameter_listed_twice_does_not_move_twice(make, twice):
    p, once = parameter(3), parameter(3)
    make([once]).step()
    try:
        make(twice(p)).step()
    except ValueError as error:
        assert "parameter" in str(error) and p.tolist() == [1, 1]
    else:
        assert p.tolist() == once.tolist()


@OPTIMIZERS
def test_resuming_equals_never_stopping(make):
    def train(p, optimizer, gradients):
        for gradient in gradients:
            p.grad = npseq.full((2,), gradient)
            optimizer.step()

    p, file = parameter(0), io.BytesIO()
    train(p, optimizer := make([p]), [3.0, -1.0])
    npseq.save([p.detach(), optimizer.state_dict()], file)
    file.seek(0)
    weights, state = npseq.load(file)
    resumed = make([q := nn.Parameter(weights)], lr=9.0)
    resumed.load_state_dict(state)
    train(p, optimizer, [2.0, 0.5])
    train(q, resumed, [2.0, 0.5])
    assert p.tolist() == q.tolist()


@OPTIMIZERS
def test_a_numpy_learning_rate_keeps_float32(make):
    make([p := parameter(1)], np.float64(0.1)).step()
    assert p.dtype == npseq.float32 and p[0] < 1


@pytest.mark.parametrize("clip, each", [(clip_grad_norm_, 0.5), (clip_grad_value_, 1)])
@pytest.mark.parametrize("size", [4, 1e30])
def test_clipping_takes_a_generator_a_repeat_and_an_explosion(clip, each, size):
    a, b = parameter(size), parameter(-size)
    clip(iter([a, nn.Parameter(npseq.ones(1)), b, a]), 1)
    assert [*a.grad.tolist(), *b.grad.tolist()] == pytest.approx([each] * 2 + [-each] * 2)


@pytest.mark.parametrize("clip", [clip_grad_norm_, clip_grad_value_])
@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_clipping_spreads_no_nan(clip, bad):
    clip([parameter(bad), good := parameter(0.25)], 1)
    assert good.grad.tolist() == [0.25, 0.25]


@OPTIMIZERS
@pytest.mark.parametrize("padding", [1, -3])
def test_the_padding_row_stays_zero_in_training(make, padding):
    table = nn.Embedding(4, 2, padding_idx=padding)
    table(npseq.arange(200) % 4).sum().backward()
    make(table.parameters()).step()
    assert table.weight.grad[:, 0].tolist() == [50, 0, 50, 50] and not table.weight[1].any()


@pytest.mark.parametrize("by_sampler", [False, True])
def test_each_epoch_is_shuffled_anew(by_sampler):
    npseq.manual_seed(0)
    rows = data.TensorDataset(npseq.arange(20))
    order = {"sampler": data.RandomSampler(rows)} if by_sampler else {"shuffle": True}
    loader = data.DataLoader(rows, 6, **order)
    first, second = ([i for (batch,) in loader for i in batch.tolist()] for _ in range(2))
    assert first != second and sorted(first) == sorted(second) == list(range(20))


@pytest.mark.parametrize("scale", [1e-30, 0.999, 1e38])
@pytest.mark.parametrize("replacement", [False, True])
def test_sampling_weights_may_have_any_scale(scale, replacement):
    npseq.manual_seed(0)
    weights = (npseq.tensor([0.0, 1, 3, 0]) * scale).expand(4000, 4)
    draws = npseq.multinomial(weights, 1, replacement).numpy()
    assert set(draws.flat) == {1, 2} and (draws == 2).mean() == pytest.approx(0.75, abs=0.04)

"""Optimizers, schedules and clipping step for step, and data loading."""

from collections import namedtuple

import numpy as np
import pytest
from support.parity import assert_both_refuse, assert_parity, cases

OPTIMIZERS = [
    ("SGD", {"lr": 0.1}),
    ("SGD", {"lr": 0.1, "momentum": 0.9, "dampening": 0.2, "weight_decay": 0.1}),
    ("SGD", {"momentum": 0.8, "nesterov": True}),
    ("Adam", {}),
    ("Adam", {"lr": 0.1, "betas": (0.5, 0.9), "eps": 1e-3, "weight_decay": 0.1}),
    ("Adam", {"lr": 0.1, "weight_decay": 0.1, "decoupled_weight_decay": True}),
    ("AdamW", {}),
    ("AdamW", {"lr": 0.1, "betas": (0.0, 0.95), "weight_decay": 0.3, "foreach": False}),
    ("RMSprop", {}),
    (
        "RMSprop",
        {"alpha": 0.8, "eps": 1e-3, "momentum": 0.5, "centered": True, "weight_decay": 0.1},
    ),
    ("RMSprop", {"momentum": 0.5}),
    ("Adagrad", {}),
    ("Adagrad", {"lr": 0.1, "lr_decay": 0.1, "initial_accumulator_value": 0.3, "eps": 1e-3}),
    ("Adadelta", {}),
    ("Adadelta", {"lr": 0.5, "rho": 0.7, "eps": 1e-3, "weight_decay": 0.1}),
]


@pytest.mark.parametrize("name, options", OPTIMIZERS, ids=str)
@pytest.mark.parametrize("set_to_none", [True, False])
def test_optimizers(name, options, set_to_none):
    def case(side):
        a, b, scalar, rare, late, unused = (
            side.randn(*s) for s in [(3, 2), [2], [], [2], [2], [1]]
        )
        groups = [{"params": [a, rare, unused]}, {"params": b, "lr": 0.03}, {"params": [scalar]}]
        optimizer = getattr(side.torch.optim, name)(groups, **options)
        trail = []
        for step in range(12):
            optimizer.zero_grad(set_to_none)
            loss = (a @ b * scalar).tanh().sum() + (late**2).sum()
            (loss + rare.sin().sum() if step % 3 == 1 else loss).backward()
            optimizer.step()
            if step == 4:
                optimizer.add_param_group({"params": [late], "weight_decay": 0.5})
                optimizer.param_groups[0]["lr"] *= 0.5
            if step == 7:
                a.data = a.data * 0.5
            trail += [p.detach().clone() for p in (a, b, scalar, rare, late)]
        saved = optimizer.state_dict()
        moments = {
            i: {k: float(v) if k == "step" else v for k, v in sorted(state.items())}
            for i, state in sorted(saved["state"].items())
        }
        return trail, moments, [(g["params"], g["lr"]) for g in saved["param_groups"]]

    assert_parity(case)


def test_closure_and_an_optimizer_of_ones_own():
    def case(side):
        torch = side.torch

        class Averaging(torch.optim.Optimizer):
            def __init__(self, params, lr):
                super().__init__(params, {"lr": lr})

            @torch.no_grad()
            def step(self, closure=None):
                for group in self.param_groups:
                    for p in group["params"]:
                        total = self.state[p].setdefault("total", torch.zeros_like(p))
                        p.add_(total.add_(p.grad), alpha=-group["lr"])

        x = side.randn(3)
        own, adam = Averaging([x], 0.1), torch.optim.Adam([x])

        def closure():
            own.zero_grad()
            loss = (x**2).sum()
            loss.backward()
            own.step()
            return loss.detach()

        return [adam.step(closure) for _ in range(3)], own.state_dict()["state"], own.defaults

    assert_parity(case)


@pytest.mark.parametrize(
    "make",
    [
        lambda s, o, **k: [s.StepLR(o, 3, **k)],
        lambda s, o, **k: [s.StepLR(o, 1.0, gamma=0.95, **k)],
        lambda s, o, **k: [s.LambdaLR(o, lambda t: min(t / 4, 1 / (t + 1) ** 0.5), **k)],
        lambda s, o, **k: [s.LambdaLR(o, [lambda t: 0.9**t, lambda t: t], **k)],
        lambda s, o, **k: [s.ExponentialLR(o, 0.9, **k)],
        lambda s, o, **k: [s.CosineAnnealingLR(o, 4, **k)],
        lambda s, o, **k: [s.CosineAnnealingLR(o, T_max=7, eta_min=0.01, **k), s.StepLR(o, 2, 0.5)],
    ],
)
@pytest.mark.parametrize("resume", ["state_dict", "last_epoch"])
def test_schedulers(make, resume):
    def case(side):
        optim = side.torch.optim
        groups = [{"params": [side.randn(1)]}, {"params": [side.randn(1)], "lr": 0.5}]
        optimizer = optim.SGD(groups, lr=0.1)
        schedulers, rates = make(optim.lr_scheduler, optimizer), []
        for epoch in range(20):
            optimizer.step()
            for scheduler in schedulers:
                scheduler.step()
            if epoch == 5 and resume == "last_epoch":
                schedulers = make(optim.lr_scheduler, optimizer, last_epoch=epoch)
            elif epoch == 5:
                old, saved = schedulers, optimizer.state_dict()
                schedulers = make(optim.lr_scheduler, optimizer)
                optimizer.load_state_dict(saved)
                for new, before in zip(schedulers, old):
                    new.load_state_dict(before.state_dict())
            rates += [schedulers[-1].get_last_lr(), [g["lr"] for g in optimizer.param_groups]]
        return rates, schedulers[0].last_epoch

    assert_parity(case, tolerance=1e-12)


@cases("""
nn.utils.clip_grad_norm_([x, v, s], 0.5)
nn.utils.clip_grad_norm_(iter([x, v]), 100)
nn.utils.clip_grad_norm_(x, max_norm=1, norm_type=1)
nn.utils.clip_grad_norm_([x, v], 1, inf), nn.utils.clip_grad_norm_([x, v], 1, 'inf')
nn.utils.clip_grad_norm_([x, v], 1, 3, error_if_nonfinite=True, foreach=False)
nn.utils.clip_grad_norm_([s], 1)
nn.utils.clip_grad_value_([x, v, s], 0.3), nn.utils.clip_grad_value_(x, clip_value=0.1)
""")
def test_clipping(case):
    assert_parity(f"(x * x * v).sum().backward(); {case}")


@pytest.mark.parametrize(
    "dataset",
    [
        "data.TensorDataset(sq.detach(), i32)",
        "data.TensorDataset(sq.T, i32)",
        "data.TensorDataset(sq.detach().T, i.T)",
        "data.Subset(data.TensorDataset(i32), [3, 0, -2, 0])",
        "[(np.ones(2) * n, n, n / 2, n > 1, str(n), np.int32(n)) for n in range(4)]",
        "[1, 2.5, 3, 0.5]",
        "[{'a': i32[n], 'b': [n, n]} for n in range(4)]",
    ],
)
@pytest.mark.parametrize(
    "options",
    [
        "",
        "3, False",
        "3, drop_last=True",
        "batch_size=None",
        "2, sampler=[2, 2, 0]",
        "batch_sampler=[[1], [3, 0]]",
        "3, collate_fn=len",
    ],
)
def test_loader(dataset, options):
    loader = f"data.DataLoader({dataset}, {options})"
    assert_parity(f"data = torch.utils.data; d = {loader}; list(d), len(d), d.batch_size")


def test_data_sets_of_ones_own():
    Pair = namedtuple("Pair", "x y")

    def case(side):
        torch, data = side.torch, side.torch.utils.data

        class Squares(data.Dataset):
            def __len__(self):
                return 5

            def __getitem__(self, n):
                return Pair(torch.tensor([n]), np.float32(n * n))

        class Doubled(data.TensorDataset):
            def __getitem__(self, n):
                return self.tensors[0][n] * 2

        doubled = Doubled(torch.arange(5))
        sets = [Squares(), doubled, data.Subset(doubled, [4, 1])]
        return [list(data.DataLoader(d, 2)) for d in sets], next(iter(data.DataLoader(sets[0]))).y

    assert_parity(case)


@cases("""
[len(part) for part in data.random_split(range(10), [7, 0, 3])]
[len(part) for part in data.random_split(range(11), [0.3, 0.3, 0.4])]
sorted(n for part in data.random_split(range(9), [4, 5]) for n in part)
sorted(data.RandomSampler(range(5))), sorted(data.RandomSampler(range(3), num_samples=6))
sampler = data.RandomSampler(range(3), True, 100); len(sampler), len(list(sampler)), set(sampler)
next(iter(data.DataLoader([7], 2, sampler=data.RandomSampler([7], True, 10**10))))
torch.cat(list(data.DataLoader(range(7), 3, True))).sort()[0]
""")
def test_shuffling(case):
    assert_parity(f"data = torch.utils.data; {case}")


@cases("""
torch.optim.SGD([])
torch.optim.SGD(x)
torch.optim.SGD([x * 2])
torch.optim.SGD([1.0])
torch.optim.SGD([x], lr=-1)
torch.optim.SGD([x], nesterov=True)
torch.optim.Adam([x], betas=(1.0, 0.9))
torch.optim.Adam([{'params': [x]}, {'params': [x]}])
torch.optim.Adam([x]).load_state_dict(torch.optim.Adam([x, y]).state_dict())
torch.optim.lr_scheduler.StepLR([x], 1)
torch.optim.lr_scheduler.StepLR(torch.optim.SGD([x]), 1, last_epoch=3)
torch.optim.lr_scheduler.LambdaLR(torch.optim.SGD([x]), [abs, abs])
(x * nan).sum().backward(); nn.utils.clip_grad_norm_(x, 1, error_if_nonfinite=True)
torch.utils.data.TensorDataset(x, v)
torch.utils.data.DataLoader([1], 0)
torch.utils.data.DataLoader([1], 2.0)
torch.utils.data.DataLoader([], shuffle=True)
torch.utils.data.DataLoader([1], shuffle=True, sampler=[0])
torch.utils.data.DataLoader([1], 2, batch_sampler=[[0]])
list(torch.utils.data.DataLoader([v, labels], 2))
list(torch.utils.data.DataLoader([[1], [1, 2]], 2))
list(torch.utils.data.DataLoader([None]))
torch.utils.data.random_split(range(5), [2, 2])
""")
def test_refusals(case):
    assert_both_refuse(case)


@pytest.mark.parametrize(
    "options",
    [
        {"patience": 1},
        {"mode": "max", "factor": 0.5, "patience": 0, "cooldown": 2, "min_lr": [0.02, 0.1]},
        {"patience": 0, "threshold": 0.3, "threshold_mode": "abs", "eps": 1e-3},
        {"patience": 2, "threshold": 0.5, "min_lr": 1e-3},
    ],
)
def test_reduce_on_plateau(options):
    def case(side):
        optim, rates = side.torch.optim, []
        optimizer = optim.SGD([{"params": side.randn(1)}, {"params": side.randn(1), "lr": 1}], 0.1)
        schedule = optim.lr_scheduler.ReduceLROnPlateau(optimizer, **options)
        for epoch in range(30):
            schedule.step(
                side.torch.tensor(np.nan if epoch == 3 else np.cos(epoch) + 9 / (epoch + 1))
            )
            if epoch == 9:
                saved = schedule.state_dict()
                schedule = optim.lr_scheduler.ReduceLROnPlateau(optimizer)
                schedule.load_state_dict(saved)
            rates.append([*schedule.get_last_lr(), schedule.num_bad_epochs, schedule.last_epoch])
        return rates, schedule.best

    assert_parity(case)

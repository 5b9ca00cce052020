"""What all optimizers share: groups, settings that change, and checkpoints."""

import copy

import pytest

import npseq
from npseq import optim
from npseq.errors import InputError


def weight(size=1):
    p = npseq.ones(size, requires_grad=True)
    p.grad = npseq.ones(size)
    return p


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        (optim.SGD, {"differentiable": True}),
        (optim.SGD, {"nesterov": True}),
        (optim.SGD, {"momentum": -1}),
        (optim.Adam, {"differentiable": True}),
        (optim.AdamW, {"betas": (1.0, 0.9)}),
    ],
)
def test_a_setting_changed_in_the_run_is_checked_before_anything_moves(kind, change):
    a, b = weight(), weight()
    optimizer = kind([{"params": a}, {"params": b}], lr=0.1)
    optimizer.step()
    before = a.item(), b.item()
    optimizer.param_groups[1].update(change)
    for _ in range(2):
        with pytest.raises(InputError, match=next(iter(change))):
            optimizer.step()
    assert (a.item(), b.item()) == before


def test_rate_decay_and_parameters_may_change_in_the_run():
    optimizer, p = optim.SGD([weight(2)], lr=0.1), weight(2)
    optimizer.step()
    optimizer.param_groups[0].update(params=[p], lr=-0.25, weight_decay=1)
    optimizer.step()
    assert p.tolist() == [1.5, 1.5]


def test_adamw_goes_on_from_adams_state_with_decoupled_decay():
    p = weight()
    optimizer = optim.AdamW([p])
    optimizer.load_state_dict(optim.Adam([p], lr=0.1, weight_decay=0.5).state_dict())
    optimizer.zero_grad(set_to_none=False)
    optimizer.step()
    assert p.item() == pytest.approx(0.95)


@pytest.mark.parametrize(("ours", "theirs"), [(optim.Adam, optim.SGD), (optim.SGD, optim.Adam)])
def test_another_optimizers_state_is_refused(ours, theirs):
    optimizer = ours([weight()], lr=0.1)
    with pytest.raises(InputError, match="another optimizer"):
        optimizer.load_state_dict(theirs([weight()], lr=5).state_dict())
    assert optimizer.param_groups[0]["lr"] == 0.1


def test_a_state_without_the_newer_switches_loads():
    optimizer = optim.Adam([weight()])
    group = {"params": [0], "lr": 0.5, "betas": (0.9, 0.99), "eps": 1e-8, "weight_decay": 0}
    optimizer.load_state_dict({"state": {0: {"notes": ["kept"]}}, "param_groups": [group]})
    assert "'lr': 0.5" in repr(optimizer) and optimizer.param_groups[0]["maximize"] is False
    assert optimizer.state_dict()["state"] == {0: {"notes": ["kept"]}}


def test_a_state_that_does_not_fit_is_refused():
    other, optimizer = optim.Adam([weight(2)]), optim.Adam([weight(3)])
    other.step()
    with pytest.raises(InputError, match=r"exp_avg of parameter 0 has shape \(2,\)"):
        optimizer.load_state_dict(other.state_dict())
    with pytest.raises(InputError, match="expected an optimizer's state"):
        optimizer.load_state_dict({"weight": weight()})
    assert not optimizer.state


def test_loading_and_copying_go_through_setstate():
    class Counting(optim.SGD):
        def __setstate__(self, state):
            super().__setstate__(state)
            self.loads = getattr(self, "loads", 0) + 1

    optimizer = Counting([weight()])
    optimizer.load_state_dict(optimizer.state_dict())
    assert (optimizer.loads, copy.deepcopy(optimizer).loads) == (1, 2)


def test_a_parameter_listed_twice_draws_a_warning_and_steps_once():
    p = weight()
    with pytest.warns(UserWarning, match="twice"):
        optim.SGD([("a", p), ("b", p)], lr=0.25).step()
    assert p.item() == 0.75


def test_a_set_and_a_missing_rule_are_refused():
    with pytest.raises(TypeError, match="no fixed order"):
        optim.SGD([{"params": {weight()}}])
    with pytest.raises(NotImplementedError, match="must define step"):
        optim.Optimizer([weight()], {}).step()

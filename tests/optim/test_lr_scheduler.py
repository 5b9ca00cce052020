"""Slips with schedules. Their rates are compared with PyTorch's in tests/parity."""

import pytest

import npseq
from npseq import optim
from npseq.optim.lr_scheduler import CosineAnnealingLR, LambdaLR, LRScheduler, StepLR

pytestmark = pytest.mark.filterwarnings("error")
SCHEDULES = {
    "step": lambda optimizer: StepLR(optimizer, 1, 0.5),
    "cosine": lambda optimizer: CosineAnnealingLR(optimizer, 9),
    "lambda": lambda optimizer: LambdaLR(optimizer, lambda t: 1 / (t + 1)),
}


def sgd():
    return optim.SGD([npseq.ones(1, requires_grad=True)], lr=1.0)


def run(schedule, epochs):
    for _ in range(epochs):
        schedule.optimizer.step()
        schedule.step()
    return schedule


@pytest.mark.parametrize("name", SCHEDULES)
def test_stepping_before_the_optimizer_draws_one_warning(name):
    schedule = SCHEDULES[name](sgd())
    with pytest.warns(UserWarning, match="before optimizer.step") as caught:
        schedule.step()
        schedule.step()
    assert [warning.filename for warning in caught] == [__file__]


def test_an_optimizer_with_its_own_step_draws_none():
    class Idle(optim.SGD):
        def step(self):
            pass

    assert run(StepLR(Idle(sgd().param_groups), 1, 0.5), 2).get_last_lr() == [0.25]


@pytest.mark.parametrize("name", ["step", "cosine"])
def test_get_lr_outside_a_step_draws_a_warning(name):
    with pytest.warns(UserWarning, match="get_last_lr") as caught:
        run(SCHEDULES[name](sgd()), 2).get_lr()
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("name", SCHEDULES)
def test_a_schedule_made_after_its_optimizer_was_loaded_resumes(name):
    old, optimizer = run(SCHEDULES[name](sgd()), 3), sgd()
    optimizer.load_state_dict(old.optimizer.state_dict())
    new = SCHEDULES[name](optimizer)
    new.load_state_dict(old.state_dict())
    assert optimizer.param_groups[0]["lr"] == old.get_last_lr()[0] < 1
    assert run(new, 2).get_last_lr() == run(old, 2).get_last_lr()


@pytest.mark.parametrize(("ours", "theirs"), [("step", "cosine"), ("lambda", "step")])
def test_another_schedules_state_is_refused(ours, theirs):
    schedule = SCHEDULES[ours](sgd())
    with pytest.raises(ValueError, match="another"):
        schedule.load_state_dict(run(SCHEDULES[theirs](sgd()), 2).state_dict())
    assert schedule.last_epoch == 0


def test_a_callable_objects_attributes_are_restored():
    class Decay:
        def __init__(self, base):
            self.base = base

        def __call__(self, t):
            return self.base**t

    schedule = LambdaLR(sgd(), Decay(1))
    schedule.load_state_dict(LambdaLR(sgd(), Decay(0.5)).state_dict())
    assert run(schedule, 2).get_last_lr() == [0.25]


def test_a_group_added_later_is_refused_before_any_rate_changes():
    schedule = SCHEDULES["lambda"](optimizer := sgd())
    optimizer.add_param_group(sgd().param_groups[0])
    with pytest.raises(ValueError, match="1 rates for 2 parameter groups"):
        run(schedule, 1)
    assert [group["lr"] for group in optimizer.param_groups] == [1, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: StepLR(sgd(), 0), "step_size"),
        (lambda: CosineAnnealingLR(sgd(), 0), "T_max"),
        (lambda: StepLR(sgd(), 1).step(3), "deprecated"),
        (lambda: LRScheduler(sgd()), "must define get_lr"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((ValueError, NotImplementedError), match=message):
        call()

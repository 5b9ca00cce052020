import itertools
import math
from types import SimpleNamespace

import pytest

import npseq
from npseq import nn
from npseq.tasks import Settings, Trainer


def line_fit(validate=None, loss=None, best_by="loss", margin=0.0, **settings):
    """One weight, which the loss pulls from 0 towards 1. An epoch has ten steps."""
    model = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(model.weight)
    rates = []

    def distance(_=None):
        return ((model.weight - 1) ** 2).sum()

    def noted(batch):
        rates.append(trainer.optimizer.param_groups[0]["lr"])
        return (loss or distance)(batch)

    validate = validate or (lambda: {"loss": distance().item()})
    settings = Settings(**{"lr": 0.1, "weight_decay": 0, **settings})
    trainer = Trainer(
        model, lambda rng: range(10), noted, validate, settings, best_by, margin=margin
    )
    return trainer, rates


@pytest.mark.parametrize(("margin", "kept"), [(0, 1), (0.05, 3), (0.15, 4), (0.5, 5)])
def test_a_lead_within_the_margin_loses_to_later_weights(margin, kept):
    scores, weights = iter([0.1, 0.8, 0.6, 0.78, 0.7, 0.4]), []

    def validate():
        weights.append(trainer.model.weight.item())
        return {"loss": 1.0, "f1": next(scores)}

    trainer, _ = line_fit(validate, best_by="f1", margin=margin, epochs=6, lr=0.01)
    trainer.run(quiet=True)
    assert len(set(weights)) == 6 and trainer.model.weight.item() == weights[kept]
    assert trainer.best["epoch"] == kept + 1


def test_the_rate_rises_and_then_falls_to_nothing():
    trainer, rates = line_fit(epochs=20)
    trainer.run(quiet=True)
    peak = rates.index(max(rates))
    assert len(rates) == 200 and 0 < peak < 10 and rates[peak] == pytest.approx(0.1, rel=0.02)
    assert rates[peak:] == sorted(rates[peak:], reverse=True) and 0 < rates[-1] < 0.001
    assert trainer.model.weight.item() == pytest.approx(1, abs=0.01)
    assert [entry["epoch"] for entry in trainer.history] == list(range(1, 21))


def test_the_schedule_fits_the_minutes(monkeypatch):
    trainer, rates = line_fit(minutes=5, epochs=10**6)
    clock = SimpleNamespace(monotonic=lambda: len(rates))  # 1 s a step
    monkeypatch.setattr("npseq.tasks.trainer.time", clock)
    trainer.run(spent=100, quiet=True)
    assert 185 <= len(rates) <= 200 and rates[-1] < 0.001


def test_short_epochs_do_not_spend_the_minutes_on_validation(monkeypatch):
    def validate():
        validations.append(None)
        return {"loss": 1.0}

    validations = []
    trainer, rates = line_fit(validate, minutes=10)
    clock = SimpleNamespace(monotonic=lambda: 0.5 * len(rates) + 12 * len(validations))
    monkeypatch.setattr("npseq.tasks.trainer.time", clock)
    trainer.run(quiet=True)
    assert clock.monotonic() <= 600 and 12 * len(validations) < 0.25 * 600


@pytest.mark.parametrize(("best_by", "best"), [("loss", 1), ("f1", 2)])
def test_the_best_weights_are_kept(best_by, best):
    weights = []

    def validate():
        weights.append(trainer.model.weight.item())
        return {"loss": [3, 1, 2, 4][len(weights) - 1], "f1": float(len(weights) == 3)}

    trainer, _ = line_fit(validate, best_by=best_by, epochs=4, lr=0.01)
    trainer.run(quiet=True)
    assert len(set(weights)) == 4 and trainer.model.weight.item() == weights[best]


@pytest.mark.parametrize(("factor", "cause"), [(math.nan, "the loss is nan"), (1e6, "grew from")])
def test_divergence_stops_the_run_with_the_best_weights(factor, cause):
    steps = itertools.count(1)

    def loss(_):
        return ((trainer.model.weight - 1) ** 2).sum() * (factor if next(steps) > 15 else 1)

    trainer, _ = line_fit(loss=loss, epochs=5, lr=0.01)
    with pytest.raises(FloatingPointError, match=f"diverged in epoch 2: .*{cause}.*--lr"):
        trainer.run(quiet=True)
    (first,) = trainer.history
    assert (trainer.model.weight.item() - 1) ** 2 == pytest.approx(first["loss"])


def test_the_gradient_is_clipped():
    trainer, _ = line_fit(epochs=1, clip=0.01, lr=1e-6)
    trainer.run(quiet=True)
    assert npseq.abs(trainer.model.weight.grad).item() == pytest.approx(0.01, rel=1e-3)

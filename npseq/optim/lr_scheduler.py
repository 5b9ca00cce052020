"""Learning rate schedules. Call `scheduler.step()` after `optimizer.step()`, once per epoch t.

All but `LambdaLR` work from the rate that the optimizer has now, so that two schedules on one
optimizer, or a change made by hand, compound.
"""

import math
import types
import warnings
from collections.abc import Callable, Sequence
from typing import SupportsFloat

from npseq.errors import refuse_unsupported
from npseq.optim.optimizer import Group, Optimizer


class LRScheduler:
    """Sets "lr" in each parameter group. A subclass defines `get_lr`.

    `last_epoch` is the last epoch already done: −1 for a new run.
    """

    _is_stepping = False

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        name = type(self).__name__
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"{name}: expected an optimizer but got {type(optimizer).__name__}")
        for group in optimizer.param_groups:
            if last_epoch != -1 and "initial_lr" not in group:
                raise KeyError(
                    f"{name}: last_epoch={last_epoch} resumes a run, but the optimizer has no "
                    "'initial_lr'; load the optimizer's state_dict first"
                )
            group.setdefault("initial_lr", group["lr"])
        self.optimizer = optimizer
        self.base_lrs: list[float] = [group["initial_lr"] for group in optimizer.param_groups]
        self.last_epoch = last_epoch
        self._step_count = 0
        self.step()

    def get_lr(self) -> list[float]:
        """The rate of each group for epoch `self.last_epoch`."""
        raise NotImplementedError(f"{type(self).__name__} must define get_lr(self)")

    def get_last_lr(self) -> list[float]:
        """The rates that the last `step` set."""
        return self._last_lr

    def step(self, epoch: None = None) -> None:
        """Go on to the next epoch."""
        name, optimizer = type(self).__name__, self.optimizer
        if epoch is not None:
            raise ValueError(
                f"{name}: step(epoch) is deprecated in PyTorch and not offered here; call step() "
                "once per epoch"
            )
        is_watched = type(optimizer).step is Optimizer.step  # a subclass's own leaves no trace
        if self._step_count == 1 and is_watched and optimizer._checked is None:
            slip = "step() before optimizer.step() skips the first rate. Call it afterwards"
            warnings.warn(f"{name}: {slip}", stacklevel=2)
        self._step_count += 1
        self.last_epoch += 1
        self._is_stepping = True
        rates = list(self.get_lr())
        del self._is_stepping
        self._set(rates)

    def _set(self, rates: list[float]) -> None:
        if len(rates) != len(groups := self.optimizer.param_groups):
            raise ValueError(
                f"{type(self).__name__}: has {len(rates)} rates for {len(groups)} parameter "
                "groups. Add every group before making the schedule"
            )
        self._last_lr = rates
        for group, lr in zip(groups, rates):
            group["lr"] = lr

    def state_dict(self) -> Group:
        """Where the schedule stands. The rates themselves are in the optimizer's state_dict."""
        return {name: value for name, value in vars(self).items() if name != "optimizer"}

    def load_state_dict(self, state_dict: Group) -> None:
        """Go on from a `state_dict`."""
        ours, theirs = ({k for k in s if k[0] != "_"} for s in (self.state_dict(), state_dict))
        if ours - theirs and theirs - ours:
            raise ValueError(
                f"{type(self).__name__}.load_state_dict: got {sorted(theirs - ours)} in place of "
                f"{sorted(ours - theirs)}. Is it another schedule's state?"
            )
        vars(self).update(state_dict)

    def _current_lrs(self) -> list[float]:
        if not self._is_stepping:
            slip = "get_lr() applies the schedule once more. For the rates, call get_last_lr()"
            warnings.warn(f"{type(self).__name__}: {slip}", stacklevel=3)
        return [group["lr"] for group in self.optimizer.param_groups]


_LRScheduler = LRScheduler  # the name that older programs subclass


class LambdaLR(LRScheduler):
    """lrₜ = lr₀ · lr_lambda(t), with one function for all groups or a list with one for each."""

    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
        last_epoch: int = -1,
    ) -> None:
        groups = len(optimizer.param_groups)
        self.lr_lambdas = [lr_lambda] * groups if callable(lr_lambda) else list(lr_lambda)
        if len(self.lr_lambdas) != groups:
            raise ValueError(
                f"LambdaLR: got {len(self.lr_lambdas)} functions for {groups} parameter groups; "
                "give one for each, or a single function"
            )
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return [lr * factor(self.last_epoch) for lr, factor in zip(self.base_lrs, self.lr_lambdas)]

    def state_dict(self) -> Group:
        """Code is not saved: of a callable object only its attributes, of a function nothing."""
        attributes = [
            None if isinstance(f, types.FunctionType) else dict(getattr(f, "__dict__", {}))
            for f in self.lr_lambdas
        ]
        return super().state_dict() | {"lr_lambdas": attributes}

    def load_state_dict(self, state_dict: Group) -> None:
        saved = state_dict.get("lr_lambdas", ())
        if len(saved) != len(self.lr_lambdas):
            raise ValueError(f"LambdaLR: the state has {len(saved)} functions. Is it another's?")
        # Made after the optimizer was loaded, this schedule has set the rates back to the first.
        has_reset = self._last_lr == [group["lr"] for group in self.optimizer.param_groups]
        super().load_state_dict(state_dict | {"lr_lambdas": self.lr_lambdas})
        for factor, attributes in zip(self.lr_lambdas, saved):
            if attributes:
                vars(factor).update(attributes)
        if has_reset:
            self._set(self._last_lr)


class StepLR(LRScheduler):
    """lrₜ = lr₀ · gamma^⌊t / step_size⌋"""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        if step_size <= 0:
            raise ValueError(f"StepLR: step_size must be positive, but is {step_size}")
        self.step_size = step_size
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        if self.last_epoch == 0 or self.last_epoch % self.step_size:
            return self._current_lrs()
        return [lr * self.gamma for lr in self._current_lrs()]


class ExponentialLR(LRScheduler):
    """lrₜ = lr₀ · gammaᵗ"""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        is_first = self._step_count == 1  # the constructor's step leaves the rates as they are
        return [lr if is_first else lr * self.gamma for lr in self._current_lrs()]


class CosineAnnealingLR(LRScheduler):
    """lrₜ = eta_min + (lr₀ − eta_min) · cₜ, where cₜ = (1 + cos(π t / T_max)) / 2"""

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        if T_max <= 0:
            raise ValueError(f"CosineAnnealingLR: T_max must be positive, but is {T_max}")
        self.T_max = T_max
        self.eta_min = eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        t, floor, rates = self.last_epoch, self.eta_min, self._current_lrs()
        if self._step_count == 1:  # the constructor's step leaves the rates as they are
            return rates
        now, before = ((1 + math.cos(math.pi * s / self.T_max)) / 2 for s in (t, t - 1))
        if before == 0:  # at the bottom of the wave there is nothing left to scale
            return [lr + (base - floor) * now for lr, base in zip(rates, self.base_lrs)]
        return [floor + (lr - floor) * now / before for lr in rates]


class ReduceLROnPlateau(LRScheduler):
    """lr ← max(lr · factor, min_lr),  once more than `patience` epochs have brought no progress.

    Call `step(metric)`. Progress is beating the best so far by `threshold`, which is a fraction
    of it ("rel") or an amount ("abs"). For `cooldown` epochs after a cut, none counts as bad.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        name = type(self).__name__
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"{name}: expected an optimizer but got {type(optimizer).__name__}")
        if mode not in ("min", "max") or threshold_mode not in ("rel", "abs") or not factor < 1:
            raise ValueError(
                f"{name}: mode is 'min' or 'max', threshold_mode 'rel' or 'abs', and factor below "
                f"1; got {mode!r}, {threshold_mode!r} and {factor}"
            )
        self.optimizer, self.mode, self.factor, self.patience = optimizer, mode, factor, patience
        self.threshold, self.threshold_mode = threshold, threshold_mode
        self.cooldown, self.eps = cooldown, eps
        self._last_lr = [group["lr"] for group in optimizer.param_groups]
        self.default_min_lr = None if isinstance(min_lr, Sequence) else min_lr
        self.min_lrs = list(min_lr) if isinstance(min_lr, Sequence) else []
        self._floors()
        self.best = math.inf if mode == "min" else -math.inf
        self.last_epoch = self.num_bad_epochs = self.cooldown_counter = 0

    def _floors(self) -> list[float]:
        groups = len(self.optimizer.param_groups)
        if len(self.min_lrs) != groups:
            if self.default_min_lr is None:
                raise ValueError(
                    f"ReduceLROnPlateau: has {len(self.min_lrs)} min_lr for {groups} groups"
                )
            self.min_lrs = [self.default_min_lr] * groups
        return self.min_lrs

    def _is_progress(self, metric: float) -> bool:
        margin = -self.threshold if self.mode == "min" else self.threshold
        bar = self.best * (1 + margin) if self.threshold_mode == "rel" else self.best + margin
        return metric < bar if self.mode == "min" else metric > bar

    def step(self, metrics: SupportsFloat, epoch: None = None) -> None:  # type: ignore[override]
        """Go on to the next epoch, given this one's metric."""
        refuse_unsupported("ReduceLROnPlateau.step", epoch=epoch is not None)
        metric = float(metrics)
        self.last_epoch += 1
        self.num_bad_epochs += 1
        if self._is_progress(metric):
            self.best, self.num_bad_epochs = metric, 0
        if self.cooldown_counter > 0:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown_counter - 1, 0
        rates = [group["lr"] for group in self.optimizer.param_groups]
        if self.num_bad_epochs > self.patience:
            cut = [max(lr * self.factor, floor) for lr, floor in zip(rates, self._floors())]
            rates = [new if old - new > self.eps else old for old, new in zip(rates, cut)]
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
        self._set(rates)

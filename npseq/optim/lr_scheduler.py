"""Learning rate schedules. Call `scheduler.step()` after `optimizer.step()`, once per epoch t.

`StepLR` and `CosineAnnealingLR` work from the rate that the optimizer has now, so that two
schedules on one optimizer, or a change made by hand, compound.
"""

import math
import types
from collections.abc import Callable, Sequence
from typing import Any

from npseq.optim.optimizer import Optimizer


class LRScheduler:
    """Sets "lr" in each parameter group. A subclass defines `get_lr`.

    `last_epoch` is the last epoch already done: −1 for a new run.
    """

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
        if epoch is not None:
            raise ValueError(
                f"{type(self).__name__}: step(epoch) is deprecated in PyTorch and not offered "
                "here; call step() once per epoch"
            )
        self._step_count += 1
        self.last_epoch += 1
        self._last_lr = list(self.get_lr())
        for group, lr in zip(self.optimizer.param_groups, self._last_lr, strict=True):
            group["lr"] = lr

    def state_dict(self) -> dict[str, Any]:
        """Where the schedule stands. The rates themselves are in the optimizer's state_dict."""
        return {name: value for name, value in vars(self).items() if name != "optimizer"}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Go on from a `state_dict`."""
        vars(self).update(state_dict)

    def _current_lrs(self) -> list[float]:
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

    def state_dict(self) -> dict[str, Any]:
        """Code is not saved: of a callable object only its attributes, of a function nothing."""
        attributes = [
            None
            if isinstance(factor, types.FunctionType)
            else dict(getattr(factor, "__dict__", {}))
            for factor in self.lr_lambdas
        ]
        return super().state_dict() | {"lr_lambdas": attributes}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for factor, attributes in zip(self.lr_lambdas, state_dict["lr_lambdas"], strict=True):
            if attributes:
                vars(factor).update(attributes)
        super().load_state_dict(state_dict | {"lr_lambdas": self.lr_lambdas})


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

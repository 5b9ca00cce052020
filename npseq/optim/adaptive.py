"""Adagrad, RMSprop and Adadelta: before Adam, three ways to give each weight a rate of its own.

In each, a weight decay λ first makes  g ← g + λ θ.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from npseq.errors import InputError, refuse_unsupported
from npseq.functions.creation import full_like, tensor
from npseq.ops.operation import Array
from npseq.optim.elementwise import counted_update
from npseq.optim.optimizer import Group, Optimizer, Params
from npseq.tensors import Tensor


def adagrad(theta: Array, g: Array, s: Array, *, t: float, group: Group) -> None:
    """Step t of Adagrad, in place. With a decay d of the rate:

    s ← s + g²
    θ ← θ − lr / (1 + (t − 1) d) · g / (√s + ε)
    """
    lr, d, eps = (float(group[key]) for key in ("lr", "lr_decay", "eps"))
    s += g**2
    theta -= lr / (1 + (t - 1) * d) * g / (np.sqrt(s) + eps)


def rmsprop(theta: Array, g: Array, v: Array, *more: Array, t: float, group: Group) -> None:
    """One step of RMSprop, in place. Where they are used, m and then b follow v.

    v ← α v + (1 − α) g²
    m ← α m + (1 − α) g             if centered; else m = 0
    u = g / (√(v − m²) + ε)
    b ← μ b + u,   u ← b            with a momentum μ
    θ ← θ − lr · u
    """
    lr, alpha, mu, eps = (float(group[key]) for key in ("lr", "alpha", "momentum", "eps"))
    v[...] = alpha * v + (1 - alpha) * g**2
    if group["centered"]:
        m = more[0]
        m[...] = alpha * m + (1 - alpha) * g
        v = np.maximum(v - m**2, 0)  # rounding could leave it below 0
    u = g / (np.sqrt(v) + eps)
    if mu:
        b = more[-1]
        b[...] = u = mu * b + u
    theta -= lr * u


def adadelta(theta: Array, g: Array, v: Array, u: Array, *, t: float, group: Group) -> None:
    """One step of Adadelta, in place.

    v ← ρ v + (1 − ρ) g²
    Δ = g · √(u + ε) / √(v + ε)
    u ← ρ u + (1 − ρ) Δ²
    θ ← θ − lr · Δ
    """
    lr, rho, eps = (float(group[key]) for key in ("lr", "rho", "eps"))
    v[...] = rho * v + (1 - rho) * g**2
    delta = g * np.sqrt(u + eps) / np.sqrt(v + eps)
    u[...] = rho * u + (1 - rho) * delta**2
    theta -= lr * delta


def _decayed(
    rule: Callable[..., None], theta: Array, g: Array, *state: Array, t: float, group: Group
) -> None:
    decay = float(group["weight_decay"])
    rule(theta, g + decay * theta if decay else g, *state, t=t, group=group)


class _Adaptive(Optimizer):
    def _rule(self, group: Group) -> tuple[Callable[..., None], list[str]]:
        """The update, and the names of its running values."""
        raise NotImplementedError

    def _check(self, group: Group) -> None:
        super()._check(group)
        name = type(self).__name__
        refuse_unsupported(name, **{key: group[key] for key in ("maximize", "differentiable")})
        for key in ("alpha", "rho", "lr_decay", "initial_accumulator_value"):
            most = 1 if key in ("alpha", "rho") else np.inf
            if key in self.defaults and not 0 <= group[key] <= most:
                raise InputError(f"{name}: {key} must be from 0 to {most}, got {group[key]}")

    def _update(self, group: Group, params: list[Tensor]) -> None:
        rule, keys = self._rule(group)
        counted_update(self, partial(_decayed, rule), group, params, *keys)


class Adagrad(_Adaptive):
    """Divides by the root of the sum of all squared gradients so far. See `adagrad`, above."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        settings = {
            "lr": lr, "lr_decay": lr_decay, "eps": eps, "weight_decay": weight_decay,
            "initial_accumulator_value": initial_accumulator_value, "foreach": foreach,
            "maximize": maximize, "differentiable": differentiable, "fused": fused,
        }  # fmt: skip
        super().__init__(params, settings)

    def add_param_group(self, param_group: Group) -> None:
        super().add_param_group(param_group)
        group = self.param_groups[-1]
        for p in group["params"]:
            start = full_like(p, group["initial_accumulator_value"])
            self.state[p].update(step=tensor(0, dtype=float), sum=start)

    def _rule(self, group: Group) -> tuple[Callable[..., None], list[str]]:
        return adagrad, ["sum"]


class RMSprop(_Adaptive):
    """Divides by the gradient's running root mean square. See `rmsprop`, above."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        settings = {
            "lr": lr, "momentum": momentum, "alpha": alpha, "eps": eps, "centered": centered,
            "weight_decay": weight_decay, "capturable": capturable, "foreach": foreach,
            "maximize": maximize, "differentiable": differentiable,
        }  # fmt: skip
        super().__init__(params, settings)

    def _rule(self, group: Group) -> tuple[Callable[..., None], list[str]]:
        used = {
            "square_avg": 1,
            "grad_avg": group["centered"],
            "momentum_buffer": group["momentum"],
        }
        return rmsprop, [key for key in used if used[key]]


class Adadelta(_Adaptive):
    """Scales the gradient by the size of recent steps over its own. See `adadelta`, above."""

    def __init__(
        self,
        params: Params,
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        settings = {
            "lr": lr, "rho": rho, "eps": eps, "weight_decay": weight_decay, "maximize": maximize,
            "capturable": capturable, "foreach": foreach, "differentiable": differentiable,
        }  # fmt: skip
        super().__init__(params, settings)

    def _rule(self, group: Group) -> tuple[Callable[..., None], list[str]]:
        return adadelta, ["square_avg", "acc_delta"]

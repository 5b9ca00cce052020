"""Adam and AdamW."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from npseq.errors import InputError, refuse_unsupported
from npseq.ops.kernels import flush_tiny_
from npseq.ops.operation import Array
from npseq.optim.bundle import Bundle, bundled
from npseq.optim.optimizer import Group, Optimizer

FLUSH_EVERY = 64  # steps. A moment that gets no gradient decays towards the subnormal numbers


class Adam(Optimizer):
    """Steps along a running mean of the gradient, scaled by its running root mean square.

        m ← β₁ m + (1 − β₁) g            m̂ = m / (1 − β₁ᵗ)
        v ← β₂ v + (1 − β₂) g²           v̂ = v / (1 − β₂ᵗ)
        θ ← θ − lr · m̂ / (√v̂ + ε)

    m and v start at 0, and the hats undo that bias. `weight_decay` adds that multiple of θ to g.
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        settings = {
            "lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay, "amsgrad": amsgrad,
            "maximize": maximize, "foreach": foreach, "capturable": capturable,
            "differentiable": differentiable, "fused": fused,
            "decoupled_weight_decay": decoupled_weight_decay,
        }  # fmt: skip
        super().__init__(params, settings)
        self._bundles: dict[int, list[Bundle]] = {}  # by the id of their group

    def _check(self, group: Group) -> None:
        super()._check(group)
        name = type(self).__name__
        refuse_unsupported(name, **{k: group[k] for k in ("amsgrad", "maximize", "differentiable")})
        if len(group["betas"]) != 2 or not all(0 <= beta < 1 for beta in group["betas"]):
            raise InputError(f"{name}: betas must be two numbers in [0, 1), got {group['betas']}")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_bundles": {}}  # in a copy, the state is no longer views of them

    def _update(self, group: Group, params: list[Any]) -> None:
        lr, eps, decay = float(group["lr"]), float(group["eps"]), float(group["weight_decay"])
        beta1, beta2 = map(float, group["betas"])
        decoupled = group["decoupled_weight_decay"]
        bundles = bundled(params, self.state, self._bundles.get(id(group), []))
        self._bundles[id(group)] = bundles
        for bundle in bundles:
            t = bundle.count_step()
            # Both hats go into two numbers, which saves two passes over the arrays.
            root = math.sqrt(1 - beta2**t)
            rate, floor = lr * root / (1 - beta1**t), eps * root
            for g, m, v, thetas in bundle.blocks(decays=decay != 0):
                if decay and not decoupled:
                    g = g + decay * np.concatenate(thetas, None)
                change = _averages(g, m, v, beta1, beta2)
                np.sqrt(v, change)
                change += floor
                np.divide(m, change, change)
                change *= rate
                bundle.subtract(thetas, change, 1 - lr * decay if decoupled else 1)
                if t % FLUSH_EVERY == 0 and eps > 1e-12:
                    flush_tiny_(m)
                    flush_tiny_(v)


def _averages(g: Array, m: Array, v: Array, beta1: float, beta2: float) -> Array:
    """Move m towards g and v towards g², in place. Returns its scratch array, for reuse."""
    work = g * (1 - beta1)
    m *= beta1
    m += work
    np.square(g, work)
    work *= 1 - beta2
    v *= beta2
    v += work
    return work


class AdamW(Adam):
    """Adam with decoupled weight decay:  θ ← θ · (1 − lr · weight_decay)  before each step."""

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(
            params, lr, betas, eps, weight_decay, amsgrad, maximize=maximize, foreach=foreach,
            capturable=capturable, differentiable=differentiable, fused=fused,
            decoupled_weight_decay=True,
        )  # fmt: skip

    def __setstate__(self, state: Group) -> None:
        super().__setstate__(state)
        for group in self.param_groups:  # also when it goes on from Adam's checkpoint
            group["decoupled_weight_decay"] = True

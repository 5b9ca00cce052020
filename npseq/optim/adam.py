"""Adam and AdamW."""

import numpy as np

from npseq.errors import InputError, refuse_unsupported
from npseq.ops.operation import Array
from npseq.optim.elementwise import counted_update
from npseq.optim.optimizer import Group, Optimizer, Params
from npseq.tensors import Tensor


def adam(theta: Array, g: Array, m: Array, v: Array, *, t: float, group: Group) -> None:
    """Step t of Adam, in place. m and v start at 0, and the hats undo that bias.

    m ← β₁ m + (1 − β₁) g            m̂ = m / (1 − β₁ᵗ)
    v ← β₂ v + (1 − β₂) g²           v̂ = v / (1 − β₂ᵗ)
    θ ← θ − lr · m̂ / (√v̂ + ε)

    Before that, a weight decay λ makes  g ← g + λ θ,  or if decoupled  θ ← θ · (1 − lr · λ).
    """
    lr, eps, decay = float(group["lr"]), float(group["eps"]), float(group["weight_decay"])
    beta1, beta2 = map(float, group["betas"])
    if decay and group["decoupled_weight_decay"]:
        theta *= 1 - lr * decay
    elif decay:
        g = g + decay * theta

    m[...] = beta1 * m + (1 - beta1) * g
    v[...] = beta2 * v + (1 - beta2) * g**2
    m_hat = m / (1 - beta1**t)
    v_hat = v / (1 - beta2**t)
    theta -= lr * m_hat / (np.sqrt(v_hat) + eps)


class Adam(Optimizer):
    """Steps along a running mean of the gradient, scaled by its running root mean square.

    The equations are those of `adam`, above.
    """

    def __init__(
        self,
        params: Params,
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

    def _check(self, group: Group) -> None:
        super()._check(group)
        name = type(self).__name__
        refuse_unsupported(name, **{k: group[k] for k in ("amsgrad", "maximize", "differentiable")})
        if len(group["betas"]) != 2 or not all(0 <= beta < 1 for beta in group["betas"]):
            raise InputError(f"{name}: betas must be two numbers in [0, 1), got {group['betas']}")

    def _update(self, group: Group, params: list[Tensor]) -> None:
        counted_update(self, adam, group, params, "exp_avg", "exp_avg_sq")


class AdamW(Adam):
    """Adam with decoupled weight decay:  θ ← θ · (1 − lr · weight_decay)  before each step."""

    def __init__(
        self,
        params: Params,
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

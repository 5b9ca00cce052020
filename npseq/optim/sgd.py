"""Stochastic gradient descent."""

from functools import partial

from npseq.errors import InputError, refuse_unsupported
from npseq.functions.creation import zeros_like
from npseq.ops.operation import Array
from npseq.optim.elementwise import state_arrays, update
from npseq.optim.optimizer import Group, Optimizer, Params
from npseq.tensors import Tensor


def sgd(theta: Array, g: Array, v: Array | None = None, *, is_first: bool, group: Group) -> None:
    """One step, in place. v is the velocity, if there is a momentum μ.

    g ← g + λ θ                     with a weight decay λ
    v ← μ v + (1 − τ) g             with a dampening τ; at the first step, v ← g
    g ← v,  or with `nesterov`  g ← g + μ v
    θ ← θ − lr · g
    """
    lr, decay, mu, tau = (float(group[k]) for k in ("lr", "weight_decay", "momentum", "dampening"))
    if decay:
        g = g + decay * theta
    if v is not None:
        v[...] = g if is_first else mu * v + (1 - tau) * g
        g = g + mu * v if group["nesterov"] else v
    theta -= lr * g


class SGD(Optimizer):
    """Steps down the gradient. The equations are those of `sgd`, above."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        settings = {"lr": lr, "momentum": momentum, "dampening": dampening}
        settings |= {"weight_decay": weight_decay, "nesterov": nesterov, "maximize": maximize}
        super().__init__(
            params,
            settings | {"foreach": foreach, "differentiable": differentiable, "fused": fused},
        )

    def _check(self, group: Group) -> None:
        super()._check(group)
        refuse_unsupported(
            "SGD", maximize=group["maximize"], differentiable=group["differentiable"]
        )
        if group["nesterov"] and (group["momentum"] <= 0 or group["dampening"]):
            raise InputError("SGD: nesterov needs a momentum, and no dampening")

    def _update(self, group: Group, params: list[Tensor]) -> None:
        if not group["momentum"]:
            return update(partial(sgd, is_first=False, group=group), params, [()] * len(params))
        new = {p for p in params if self.state[p].get("momentum_buffer") is None}
        for p in new:
            self.state[p]["momentum_buffer"] = zeros_like(p)
        for is_first in (True, False):
            chosen = [p for p in params if (p in new) is is_first]
            velocities = [state_arrays(self, p, "momentum_buffer") for p in chosen]
            update(partial(sgd, is_first=is_first, group=group), chosen, velocities)

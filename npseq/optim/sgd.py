"""Stochastic gradient descent."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from npseq.autograd.graph import wrap
from npseq.errors import InputError, refuse_unsupported
from npseq.optim.optimizer import Group, Optimizer


class SGD(Optimizer):
    """θ ← θ − lr · d,  where d is the gradient g (plus weight_decay · θ).

    With momentum μ, a velocity  v ← μ v + (1 − dampening) · g  starts at g, and d = v;
    with `nesterov`,  d = g + μ v.
    """

    def __init__(
        self,
        params: Iterable[Any],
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

    def _update(self, group: Group, params: list[Any]) -> None:
        lr, mu, decay = float(group["lr"]), float(group["momentum"]), float(group["weight_decay"])
        for p in params:
            d = g = p._grad._array + decay * p._array if decay else p._grad._array
            if mu:
                state = self.state[p]
                if state.get("momentum_buffer") is None:
                    state["momentum_buffer"] = wrap(np.array(g))
                    v = state["momentum_buffer"]._array
                else:
                    v = state["momentum_buffer"]._array
                    v *= mu
                    v += (1 - float(group["dampening"])) * g if group["dampening"] else g
                d = g + mu * v if group["nesterov"] else v
            p._array -= lr * d

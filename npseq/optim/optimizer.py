"""The base of the optimizers: groups of parameters, and the state that is kept for each."""

import copy
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, TypeVar

from npseq.autograd.grad_mode import enable_grad
from npseq.cores import quiet
from npseq.errors import InputError
from npseq.tensors import Tensor

Group: TypeAlias = dict[str, Any]  # values by name: a group's settings, or a parameter's state
Params: TypeAlias = Iterable[Tensor] | Iterable[tuple[str, Tensor]] | Iterable[Group]
Loss = TypeVar("Loss")
# The running values that have their parameter's shape.
_ELEMENTWISE = (
    "exp_avg",
    "exp_avg_sq",
    "momentum_buffer",
    "sum",
    "square_avg",
    "grad_avg",
    "acc_delta",
)


class Optimizer:
    """`params` is parameters, or dicts that each hold "params" and settings of their own.

    A subclass defines `step`, or `_update` for one group.
    """

    _checked: list[Group] | None = None  # the settings at the latest step

    def __init__(self, params: Params, defaults: Group) -> None:
        name = type(self).__name__
        if isinstance(params, Tensor) or not isinstance(params, Iterable):
            raise TypeError(
                f"{name}: expected parameters, such as model.parameters() or [tensor]; "
                f"got {type(params).__name__}"
            )
        self.defaults = defaults
        self.state: defaultdict[Tensor, Group] = defaultdict(dict)
        self.param_groups: list[Group] = []
        groups: list[Any] = list(params)
        if not groups:
            raise InputError(f"{name}: got no parameters. Was the iterator already used up?")
        for group in groups if isinstance(groups[0], dict) else [{"params": groups}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: Group) -> None:
        name = type(self).__name__
        if not isinstance(param_group, dict) or "params" not in param_group:
            raise TypeError(f"{name}: each parameter group must be a dict with the key 'params'")
        given = param_group["params"]
        if isinstance(given, set):
            raise TypeError(f"{name}: a set has no fixed order, so state could not be reloaded")
        items = [given] if isinstance(given, Tensor) else given
        tensors = [item[1] if isinstance(item, tuple) else item for item in items]  # or (name, p)
        for p in tensors:
            if not isinstance(p, Tensor):
                raise TypeError(
                    f"{name}: can optimize only tensors, got {type(p).__name__}. "
                    "For several models, pass [*a.parameters(), *b.parameters()]"
                )
            if not p.is_leaf:
                raise InputError(f"{name}: cannot optimize a computed tensor. Make it a Parameter")
        params = list(dict.fromkeys(tensors))
        if len(params) < len(tensors):
            warnings.warn(f"{name}: a parameter is listed twice. It steps once", stacklevel=2)
        if not {p for group in self.param_groups for p in group["params"]}.isdisjoint(params):
            raise InputError(f"{name}: a parameter is in more than one group")
        group = {"params": params} | self.defaults | param_group | {"params": params}
        self._check(group)
        self.param_groups.append(group)

    def _check(self, group: Group) -> None:
        """Refuse settings that make no sense."""
        for key in ("lr", "eps", "momentum", "weight_decay"):
            if isinstance(value := group.get(key), int | float) and not value >= 0:
                raise InputError(f"{type(self).__name__}: {key} cannot be negative, got {value}")

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the gradients, which `backward` would otherwise add to."""
        for group in self.param_groups:
            for p in group["params"]:
                if set_to_none:
                    p._grad = None
                elif p._grad is not None:
                    p._grad.detach_().zero_()

    def step(self, closure: Callable[[], Loss] | None = None) -> Loss | None:
        """Update each parameter that has a gradient. A `closure` computes the loss first."""
        loss = None if closure is None else enable_grad()(closure)()
        # A program may change any setting between steps. The rate is its schedule's business.
        settings: list[Group] = [g | {"params": [], "lr": 0} for g in self.param_groups]
        if settings != self._checked:
            for group in settings:
                self._check(group)
            self._checked = settings
        for group in self.param_groups:
            params = [p for p in group["params"] if p._grad is not None]
            quiet.copy().run(self._update, group, params)
            for p in params:
                p._writes[0] += 1
        return loss

    def _update(self, group: Group, params: list[Tensor]) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define step")

    def state_dict(self) -> Group:
        """The state and the settings, with each parameter named by its position."""
        params = [p for group in self.param_groups for p in group["params"]]
        position = {p: i for i, p in enumerate(params)}
        return {
            "state": {i: dict(self.state[p]) for i, p in enumerate(params) if self.state.get(p)},
            "param_groups": [
                group | {"params": [position[p] for p in group["params"]]}
                for group in self.param_groups
            ],
        }

    def load_state_dict(self, state_dict: Group) -> None:
        """Resume from a `state_dict`. If it does not fit, nothing changes."""
        name = f"{type(self).__name__}.load_state_dict"
        if not {"state", "param_groups"} <= state_dict.keys():
            raise InputError(f"{name}: expected an optimizer's state, got keys {[*state_dict][:5]}")
        saved = copy.deepcopy(state_dict["param_groups"])
        theirs, ours = ([len(g["params"]) for g in groups] for groups in (saved, self.param_groups))
        if theirs != ours:
            raise InputError(f"{name}: the saved groups hold {theirs} parameters, and these {ours}")
        groups, state = [], defaultdict[Tensor, Group](dict)
        for old, new in zip(self.param_groups, saved):
            # Older checkpoints lack some of the switches, but none of the numbers.
            numbers = {k for k, v in self.defaults.items() if not isinstance(v, bool | None)}
            if lacking := sorted(numbers - new.keys()):
                raise InputError(f"{name}: the state has no {lacking}. Is it another optimizer's?")
            groups.append(self.defaults | new | {"params": old["params"]})
            self._check(groups[-1])
            for p, i in zip(old["params"], new["params"]):
                for key, value in state_dict["state"].get(i, {}).items():
                    state[p][key] = _restored(f"{name}: {key} of parameter {i}", key, value, p)
        self.__setstate__({"state": state, "param_groups": groups})

    def __setstate__(self, state: Group) -> None:
        """Takes over what was loaded or copied. A subclass can extend it to adjust that."""
        vars(self).update(state)

    def __repr__(self) -> str:
        settings = [{k: v for k, v in g.items() if k != "params"} for g in self.param_groups]
        return f"{type(self).__name__}({', '.join(map(str, settings))})"


def _restored(what: str, key: str, value: object, p: Tensor) -> object:
    if not isinstance(value, Tensor):
        return copy.deepcopy(value)
    if key in _ELEMENTWISE and value.shape != p.shape:
        raise InputError(f"{what} has shape {tuple(value.shape)}, not {tuple(p.shape)}")
    value = value.detach().clone()
    return value.type_as(p) if key != "step" and value.is_floating_point() else value

"""Running an update rule on many parameters. The rule works element by element, so it can be given
any part of a parameter, or several parameters end to end."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from npseq import cores
from npseq.autograd.blocks import BLOCK
from npseq.autograd.graph import wrap
from npseq.errors import InputError
from npseq.ops.kernels import SMALL, without_tiny
from npseq.ops.operation import Array
from npseq.optim.optimizer import Group, Optimizer
from npseq.tensors import Tensor

FLUSH_EVERY = 64  # steps. A running value that gets no gradient decays towards subnormal numbers


def state_arrays(optimizer: Optimizer, p: Tensor, *keys: str) -> list[Array]:
    """A parameter's running values, which start as zeros. "step" is one number."""
    state, theta = optimizer.state[p], p._array
    try:
        arrays = [state[key]._array for key in keys]
        if arrays[-1].dtype is theta.dtype:
            return arrays
    except (KeyError, AttributeError):  # new, or loaded with a plain number as its step
        if state and not state.keys() >= set(keys):
            name = type(optimizer).__name__
            raise InputError(f"{name}: the state has {[*state]}, so it is another's") from None
    for key in keys:
        like = np.zeros(()) if key == "step" else theta
        state[key] = wrap(np.full_like(like, np.asarray(state.get(key, 0))))
    return [state[key]._array for key in keys]


def counted_update(
    optimizer: Optimizer, rule: Callable[..., None], group: Group, params: list[Tensor], *keys: str
) -> None:
    """rule(θ, g, *state, t=t, group=group),  where t counts each parameter's own steps."""
    by_step = defaultdict(list)  # a parameter that has missed a gradient is a step behind
    for p in params:
        step, *state = state_arrays(optimizer, p, "step", *keys)
        step[()] = t = step.item() + 1
        by_step[t].append((p, state))
    for t, members in by_step.items():
        update(partial(rule, t=t, group=group), *zip(*members))
        if t % FLUSH_EVERY == 0 and group["eps"] > 1e-12:
            update(_flush, *zip(*members))


def _flush(theta: Array, g: Array, *state: Array) -> None:
    for x in state:
        x[...] = without_tiny(x)


def update(
    rule: Callable[..., None], params: Sequence[Tensor], states: Sequence[Sequence[Array]]
) -> None:
    """rule(θ, g, *state)  for each parameter. It changes θ and the state in place.

    For a small parameter the calls would cost more than the arithmetic, so those are joined. A
    large one goes in blocks, which stay in the cache and are shared among the cores.
    """
    small: defaultdict[np.dtype, list[Sequence[Array]]] = defaultdict(list)
    jobs: list[Sequence[Array]] = []
    owners = {id(p._array if p._array.base is None else p._array.base) for p in params}
    for p, state in zip(params, states):
        arrays = theta, *_ = p._array, p._grad._array, *state  # type: ignore[union-attr]
        if len(owners) < len(params):  # they may overlap, so each must wait for the one before
            rule(*arrays)
        elif theta.size <= SMALL:
            small[theta.dtype].append(arrays)
        else:
            spans = cores.spans(len(theta), min(len(theta), round(theta.size / BLOCK + 1)))
            jobs += [[x[span] for x in arrays] for span in spans]
    if sum([job[0].size for job in jobs]) > BLOCK // 2:
        # Helpers begin at the large end, where the threads wait least for each other.
        cores.each(lambda job: rule(*job), sorted(jobs, key=lambda job: job[0].size))
    else:
        for job in jobs:
            rule(*job)
    for group in small.values():
        _joined(rule, group)


def _joined(rule: Callable[..., None], group: list[Sequence[Array]]) -> None:
    columns = list(zip(*group))
    flats = [np.concatenate([x.ravel() for x in column]) for column in columns]
    rule(*flats)
    del columns[1], flats[1]  # the gradients have not changed
    for flat, column in zip(flats, columns):
        start = 0
        for x in column:
            x[...] = flat[start : (start := start + x.size)].reshape(x.shape)

"""Adam's moments, laid out for speed.

A step makes a dozen passes over each parameter. For small parameters the calls cost more than the
arithmetic, so they are updated end to end, as one vector. For a large one the trips to memory do,
so it is updated in blocks that stay in the cache, and without the rows (of an embedding) that no
batch has used yet.
"""

from collections.abc import Iterator
from itertools import accumulate, chain, repeat
from operator import is_
from typing import Any

import numpy as np

from npseq.autograd.graph import wrap
from npseq.errors import InputError
from npseq.ops.kernels import reuse_freed_memory
from npseq.ops.operation import Array

BLOCK = 65536  # elements
State = dict[Any, dict[str, Any]]


class Bundle:
    """Parameters of one dtype and one step count. Their state becomes views of its flat arrays."""

    def __init__(self, params: list[Any], state: State) -> None:
        ends = list(accumulate([p._array.size for p in params], initial=0))
        self.params, self.spans = params, list(map(slice, ends, ends[1:]))
        self.m, self.v = np.zeros((2, ends[-1]), params[0]._array.dtype)
        if ends[-1] > BLOCK // 2:  # each step makes and frees arrays of this size
            reuse_freed_memory()
        self.steps = np.full(len(params), _steps(state[params[0]]), np.float64)
        for i, (p, span) in enumerate(zip(params, self.spans)):
            entry = {"step": wrap(self.steps[i, ...])}
            for key, flat in (("exp_avg", self.m), ("exp_avg_sq", self.v)):
                entry[key] = wrap(flat[span].reshape(p._array.shape))
                if key in state[p]:
                    entry[key].copy_(state[p][key])
            state[p].update(entry)
        self.arrays = self._state_arrays(state)
        self.counters = [state[params[0]][key]._writes for key in ("exp_avg", "exp_avg_sq")]
        self.counted = [counter.copy() for counter in self.counters]
        self.live: Array | None = None  # of a large table: the rows that have had a gradient
        if len(params) == 1 and params[0].ndim == 2 and ends[-1] > 4 * BLOCK:
            self.live = (np.abs(self.m) + self.v).reshape(params[0].shape).any(1)

    def _state_arrays(self, state: State) -> list[Array | None]:
        """The array of each value in the state, or None where it is no tensor."""
        values = chain.from_iterable(map(dict.values, map(state.__getitem__, self.params)))
        return list(map(getattr, values, repeat("_array"), repeat(None)))

    def is_current(self, state: State) -> bool:
        """Whether the state is still ours: it may have been loaded, reset or edited since."""
        arrays = self._state_arrays(state)
        return (
            len(arrays) == len(self.arrays)
            and all(map(is_, arrays, self.arrays))
            and (self.live is None or self.counters == self.counted)  # a write can wake any row
            and self.params[0]._array.dtype == self.m.dtype
            and len(set(self.steps.tolist())) == 1
        )

    def count_step(self) -> float:
        self.steps.fill(t := self.steps.item(0) + 1)
        return t

    def blocks(self, decays: bool) -> Iterator[tuple[Array, Array, Array, list[Array]]]:
        """Flat g, m and v, and the pieces of the parameters that they belong to."""
        theta, g = self.params[0]._array, self.params[0]._grad._array
        if self.live is not None:
            self.live |= g.view(f"u{g.itemsize}").max(1) != 0
            if decays or 2 * np.count_nonzero(self.live) > len(g):
                self.live = None
        if self.live is not None:
            yield from self._live_blocks(theta, g, np.flatnonzero(self.live))
        elif len(self.params) > 1 or not theta.flags.c_contiguous:
            g = np.concatenate([p._grad._array.ravel() for p in self.params])
            yield g, self.m, self.v, [p._array for p in self.params]
        else:
            theta, g = theta.ravel(), g.ravel()
            for start in range(0, len(g), BLOCK):
                block = slice(start, start + BLOCK)
                yield g[block], self.m[block], self.v[block], [theta[block]]

    def _live_blocks(self, theta: Array, g: Array, live: Array) -> Iterator[Any]:
        """Only these rows. In the others g, m and v are all 0, so a step would change nothing."""
        m, v, count = self.m.reshape(g.shape), self.v.reshape(g.shape), BLOCK // g.shape[1] + 1
        for start in range(0, len(live), count):
            rows = live[start : start + count]
            g_rows, m_rows, v_rows, theta_rows = (x.take(rows, 0) for x in (g, m, v, theta))
            yield g_rows.ravel(), m_rows.ravel(), v_rows.ravel(), [theta_rows]
            m[rows], v[rows], theta[rows] = m_rows, v_rows, theta_rows

    def subtract(self, thetas: list[Array], change: Array, shrink: float) -> None:
        """θ ← shrink · θ − change,  for the pieces of one block."""
        for theta, span in zip(thetas, self.spans):
            if shrink != 1:
                theta *= shrink
            theta -= change[span].reshape(theta.shape)


def _steps(entry: dict[str, Any]) -> float:
    return float(entry.get("step", 0))


def bundled(params: list[Any], state: State, earlier: list[Bundle]) -> list[Bundle]:
    """Bundles that cover exactly these parameters. Earlier ones are kept where they still fit."""
    left, bundles = set(params), []
    for bundle in earlier:
        if left.issuperset(bundle.params) and bundle.is_current(state):
            left.difference_update(bundle.params)
            bundles.append(bundle)
    if not left:
        return bundles
    filling: dict[Any, list[Any]] = {}
    for p in filter(left.__contains__, params):
        if state[p] and not {"step", "exp_avg", "exp_avg_sq"} <= state[p].keys():
            raise InputError(f"Adam: the state has {[*state[p]]}, so it is another optimizer's")
        members = filling.setdefault((p._array.dtype, _steps(state[p])), [])
        if p._array.size > BLOCK // 4:
            bundles.append(Bundle([p], state))
            continue
        members.append(p)
        if sum(member._array.size for member in members) > BLOCK // 2:
            bundles.append(Bundle(members.copy(), state))
            members.clear()
    return bundles + [Bundle(members, state) for members in filling.values() if members]

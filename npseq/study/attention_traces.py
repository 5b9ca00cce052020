"""The queries, keys, values, scores and weights of attention, and their gradients."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

import npseq
from npseq import Tensor
from npseq.errors import InputError
from npseq.ops.operation import Array
from npseq.study.part_traces import PartTrace, no_gradient

NAMES = ("queries", "keys", "values", "scores", "weights")
MEMORY = ("keys", "values")


class Call:
    """One call's arrays by name. Calls that go on from each other share their `memory`: the keys
    and values of the last, which begin with those of all the others."""

    def __init__(self, q: Array, k: Array, v: Array, before: Call | None) -> None:
        self.arrays, self.keys = {"queries": q.copy()}, k.shape[-2]
        self.memory: dict[str, Array] = {}
        if before is not None and before._leads_to(q, k, v):
            self.memory = before.memory
        self.memory.update(keys=k.copy(), values=v.copy())

    def _leads_to(self, q: Array, k: Array, v: Array) -> bool:
        """Whether those keys and values are these again, or these and one more for each query."""
        return (
            q.shape[:-2] == self.arrays["queries"].shape[:-2]
            and k.shape[-2] - self.keys in (0, q.shape[-2])
            and np.array_equal(k[..., : self.keys, :], self.memory["keys"])
            and np.array_equal(v[..., : self.keys, :], self.memory["values"])
        )

    def __getitem__(self, name: str) -> Array:
        if name in MEMORY:
            return self.memory[name][..., : self.keys, :]
        if name in self.arrays:
            return self.arrays[name]
        return np.zeros_like(self[name[1:]])  # the gradient of what the loss does not depend on


class AttentionTrace(PartTrace[Call]):
    """With L queries and S keys,  `trace[name]`  is

        queries (..., L, d)     keys (..., S, d)     values (..., S, dv)
        scores  (..., L, S)     −∞ where a key is hidden
        weights (..., L, S)     what the values are averaged by

    and "dqueries" and so on are their gradients. `trace[name, 0, head]` is one head's.
    Calls that go on from each other, as a decoder's steps do, are joined along the queries.
    """

    def __init__(self, has_heads: bool = True) -> None:
        super().__init__()
        self.has_heads = has_heads

    @property
    def names(self) -> list[str]:
        return [*NAMES, *(f"d{name}" for name in NAMES)]

    def add_call(self, q: Array, k: Array, v: Array) -> Call:
        self._calls.append(Call(q, k, v, self._calls[-1] if self._calls else None))
        return self._calls[-1]

    def _read(self, name: str, layer: int, head: int | None) -> Array:
        joined = self._joined(name)
        if head is None:
            return joined
        heads = np.moveaxis(joined, -3, 0) if self.has_heads and joined.ndim > 2 else joined[None]
        if head not in range(len(heads)):
            raise InputError(f"trace: the heads are {list(range(len(heads)))}, got {head!r}")
        return heads[head]

    def _joined(self, name: str) -> Array:
        calls, last = self._calls, self._calls[-1]
        if name not in NAMES and not any(name in call.arrays for call in calls):
            raise no_gradient(name)
        if any(call.memory is not last.memory for call in calls):
            raise InputError(
                "trace: the calls attend to different keys, so they are not the steps of one "
                "sequence. Read one: .calls[i][name]"
            )
        if name in MEMORY:
            return last[name].copy()
        if name[1:] in MEMORY:  # a key's gradient is the sum over the calls that used it
            total = np.zeros_like(last[name])
            for call in calls:
                total[..., : call.keys, :] += call[name]
            return total
        if name.endswith("queries"):
            return np.concatenate([call[name] for call in calls], -2)
        # Keys that came later are as if a mask had hidden them.
        unseen, rows = -np.inf if name == "scores" else 0, []
        for call in calls:
            widths = [(0, 0)] * (call[name].ndim - 1) + [(0, last.keys - call.keys)]
            rows.append(np.pad(call[name], widths, constant_values=unseen))
        return np.concatenate(rows, -2)


class Watcher:
    """Hands each attention to the traces that `listeners` names at that moment."""

    def __init__(self, listeners: Callable[[], list[AttentionTrace]]) -> None:
        self.listeners = listeners
        self._calls: list[Call] = []
        self._has_gradient = False

    def begin(self, q: Tensor, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        arrays = [x.detach().numpy() for x in (q, k, v)]
        self._calls = [trace.add_call(*arrays) for trace in self.listeners()]
        self._has_gradient = any(x.requires_grad for x in (q, k, v))
        return self._tapped("queries", q), self._tapped("keys", k), self._tapped("values", v)

    def see(self, name: str, x: Tensor) -> Tensor:
        for call in self._calls:
            call.arrays[name] = x.detach().numpy().copy()
        return self._tapped(name, x)

    def _tapped(self, name: str, x: Tensor) -> Tensor:
        """A copy of x, so that the gradient which is kept is that of this one use."""
        calls, wants_gradient = self._calls, self._has_gradient or x.requires_grad
        if not (calls and wants_gradient and npseq.is_grad_enabled()):
            return x

        def keep(dx: Tensor) -> None:
            for call in calls:
                call.arrays[f"d{name}"] = dx.numpy().copy()

        copy = x.clone().requires_grad_()  # a constant has a gradient to show too
        copy.register_hook(keep)
        return copy

    def attend(
        self, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, drop: Array | None, scale: float
    ) -> tuple[Tensor, Tensor]:
        dtype, strides = q.dtype, q._array.strides
        if dtype == npseq.float16:  # as the engine does, compute in float32 and round once
            q, k, v = q.float(), k.float(), v.float()

        q, k, v = self.begin(q, k, v)
        s = (scale * q) @ k.transpose(-2, -1)
        s = self.see("scores", s if mask is None else s + mask.to(s.dtype))
        p = s.softmax(-1)
        alpha = self.see("weights", p if drop is None else p * npseq.from_numpy(drop))
        y = (alpha @ v).to(dtype)

        # In q's layout, like the fused operation's result, so that the same views of it work.
        layout = (
            np.argsort(np.negative(strides), kind="stable") if all(strides) else np.arange(y.ndim)
        )
        y = y.permute(layout.tolist()).contiguous().permute(np.argsort(layout).tolist())
        return y, alpha.to(dtype).clone()

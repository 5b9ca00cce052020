"""Adding up the gradients that reach one value."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any, Self

import numpy as np

from npseq import cores
from npseq.autograd.adapters import HALF
from npseq.autograd.contract import check_shape
from npseq.autograd.graph import Node, Target
from npseq.autograd.hooks import run_hooks
from npseq.autograd.outers import OuterSum
from npseq.autograd.results import Slot
from npseq.ops.kernels import SMALL, add_at, product, sum_to
from npseq.ops.operation import Array, Outer, Scatter, Shape

SINGLE = np.dtype(np.float32)


class Sums(dict[Target, Any]):
    """The gradient so far of each node and leaf.

    An array that a rule returned may be another input's gradient too, so it is never written to.
    Only the sums that were made here, which are `owned`, are added into. The sum for a float16
    value is kept in float32, and rounded once it is complete.
    """

    def __init__(self) -> None:
        self.owned: set[Target] = set()
        self.halves: set[Target] = set()
        self.outers: defaultdict[Target, OuterSum] = defaultdict(OuterSum)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        cores.begin_pass()
        for unfinished in self.outers.values():
            unfinished.stop()

    def add(self, target: Target, dx: Any, source: Node | None = None) -> None:
        """target's gradient += dx"""
        kind = type(dx)
        if kind is Slot:
            self.setdefault(target, [None] * dx.of)[dx.place] = dx.dy
            return
        like = target if isinstance(target, Node) else target._array
        if (dtype := like.dtype) is HALF:
            dtype = SINGLE
            self.halves.add(target)
        if kind is Scatter:
            add_at(self._writable(target, like.shape, dtype), *dx)
        elif kind is Outer and math.prod(like.shape) >= SMALL:
            self.setdefault(target, None)
            self.outers[target].add(dx)
        else:
            dx = product(dx.a.T, dx.b) if kind is Outer else dx
            if dx.shape != like.shape:
                check_shape(source, target, dx.shape, like.shape)
                dx = sum_to(dx.astype(SINGLE) if dx.dtype is HALF else dx, like.shape)
            if dx.dtype is not dtype or type(dx) is not np.ndarray:
                dx = np.asarray(dx, dtype)
            total = self.get(target)
            if total is None:
                self[target] = dx
                if source is not None and source.op.is_write:  # it hands on the array that it got
                    self.owned.add(target)
            elif target in self.owned:
                total += dx
            else:
                self[target] = np.asarray(total + dx)
                self.owned.add(target)

    def _writable(self, target: Target, shape: Shape, dtype: np.dtype) -> Array:
        if target not in self.owned:
            total = self.get(target)
            self[target] = np.zeros(shape, dtype) if total is None else total.copy()
            self.owned.add(target)
        return self[target]

    def total(self, target: Target) -> Any:
        if target in self.outers:
            self.add(target, self.outers[target].finish())
            del self.outers[target]
            self.owned.add(target)
        return self[target].astype(HALF) if target in self.halves else self[target]

    def take(self, node: Node) -> Any:
        """A node's finished gradient."""
        if node in self.outers or self.halves:
            self[node] = self.total(node)
        if node.op.is_write:
            self._writable(node, node.shape, node.dtype)
        dy = self.pop(node)
        return run_hooks(node._hooks, dy) if node._hooks else dy

    def of_leaves(self) -> list[tuple[Target, Array]]:
        """All that is left when the walk ends, each in a row-major array of its own."""
        for leaf in list(self):
            dx = run_hooks(leaf._hooks, self.total(leaf)) if leaf._hooks else self.total(leaf)
            self[leaf] = dx if leaf in self.owned and dx.flags.c_contiguous else dx.copy()
        return list(self.items())

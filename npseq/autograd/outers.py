"""A weight's gradient, which arrives as `Outer`s."""

import numpy as np

from npseq import cores
from npseq.ops.kernels import nonzero_rows, product, shares, start_product
from npseq.ops.operation import Array, Outer

GATHERED_ROWS = 256  # this many make a product that runs at full speed


class OuterSum:
    """Σ aᵀ b.  A weight that is used in a loop gets a few rows at each step, and one product of
    many rows costs a fraction of a product and a sum for each few. Nothing waits for it either, so
    a large one is left to the other cores while the walk goes on."""

    def __init__(self) -> None:
        self.waiting: list[Outer] = []
        self.running: tuple[Array, cores.Job[Array]] | None = None
        self.total: Array | None = None

    def add(self, outer: Outer) -> None:
        self.waiting.append(outer)
        if len(self.waiting) * len(outer.a) >= GATHERED_ROWS:
            self._multiply()

    def finish(self) -> Array | None:
        if self.waiting:
            self._multiply()
        self._collect()
        return self.total

    def stop(self) -> None:
        if self.running is not None:
            self.running[1].stop()

    def _multiply(self) -> None:
        self._collect()
        outers, self.waiting = self.waiting, []
        a, b = outers[0] if len(outers) == 1 else map(np.concatenate, zip(*outers))
        rows = nonzero_rows(a, b.shape[1])  # padding has no gradient
        a, b = a[rows], b[rows]
        count = min(shares(a.T, b), cores.free_threads())
        if count < 2 or cores.leave_to_blas(is_short=False):
            self._add(product(a.T, b))
        else:
            self.running = start_product(a.T, b, count, count)

    def _collect(self) -> None:
        if self.running is not None:
            (term, job), self.running = self.running, None
            job.finish()
            self._add(term)

    def _add(self, term: Array) -> None:
        self.total = term if self.total is None else np.add(self.total, term, term)

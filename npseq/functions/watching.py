"""How `study.trace` sees inside attention. Outside a trace there is no watcher."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from npseq.ops.operation import Array
    from npseq.tensors import Tensor


class Watcher(Protocol):
    def begin(self, q: Tensor, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Note a call's queries, keys and values, and return those to go on with."""

    def see(self, name: str, x: Tensor) -> Tensor:
        """Likewise for its "scores", and then its "weights"."""

    def attend(
        self, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, drop: Array | None, scale: float
    ) -> tuple[Tensor, Tensor]:
        """`ops.attention` line by line, so that each line can be seen."""


watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)

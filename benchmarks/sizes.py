"""The two sizes of every case, and random inputs of those sizes."""

from collections.abc import Callable
from dataclasses import dataclass

import npseq
from npseq import Tensor

Step = Callable[[], object]


@dataclass(frozen=True)
class Size:
    batch: int
    steps: int
    width: int
    words: int
    heads: int

    def vectors(self) -> Tensor:
        return npseq.randn(self.batch, self.steps, self.width, requires_grad=True)

    def ids(self) -> Tensor:
        """Ordinary words: the first four ids are special."""
        return npseq.randint(4, self.words, (self.batch, self.steps))

    def lengths(self) -> Tensor:
        """From all the steps down to a quarter of them, the same in both libraries."""
        spread = self.steps * 3 // 4
        return npseq.tensor([self.steps - 7 * i % (spread + 1) for i in range(self.batch)])


SIZES = {
    "small": Size(batch=4, steps=8, width=16, words=32, heads=2),  # an exercise
    "large": Size(batch=32, steps=32, width=128, words=2000, heads=4),  # real data on a laptop
}

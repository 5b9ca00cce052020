"""What it costs to spell out a word that a language model does not know."""

import math
import sys
from collections import Counter
from collections.abc import Iterable


class Spelling:
    """P(word) = P(c₁) ⋯ P(cₙ) · P(end),  with characters as frequent as in the known words.

    One more count is shared among all of Unicode, so that every word has a probability.
    """

    def __init__(self, words: Iterable[str]) -> None:
        counts = Counter(symbol for word in words for symbol in (*word, "end"))
        total = counts.total() + 1
        self._costs = {symbol: math.log(total / count) for symbol, count in counts.items()}
        self._unseen = math.log(total * (sys.maxunicode + 1))

    def cost(self, word: str) -> float:
        """−log P(word), in nats."""
        return sum(self._costs.get(symbol, self._unseen) for symbol in (*word, "end"))

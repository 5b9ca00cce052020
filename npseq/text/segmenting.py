"""Cut a line for a tagger as its training file was cut. Its vocabulary shows how that was."""

import math
import re
from collections.abc import Iterable

from npseq.text.tokenizers import HAN, split_chinese

LONGEST_WORD = 8  # Chinese characters
LONGEST_NEW_WORD = 4


class Segmenter:
    def __init__(self, words: Iterable[str]) -> None:
        """From the known words, the commonest first."""
        # By Zipf's law a word's probability is about 0.1 / its rank. Its cost is −log of that.
        self._costs = {word: math.log(10 * rank) for rank, word in enumerate(words, 1)}
        self._new = math.log(10 * len(self._costs) + 10)
        self._han = re.compile(f"[{HAN}]+")
        chinese = list(filter(self._han.fullmatch, self._costs))
        self._into_characters = (
            sum(len(word) > 1 for word in self._costs) <= len(self._costs) // 500
        )
        self._has_chinese_words = sum(len(word) > 1 for word in chinese) > len(chinese) // 50

    def __call__(self, line: str) -> list[str]:
        if self._into_characters:
            return list("".join(line.split()))
        if self._has_chinese_words and re.search(rf"[{HAN}]\s+[{HAN}]", line):  # it is cut already
            return line.split()
        words = []
        for chunk in line.split():
            if chunk in self._costs or not self._han.search(chunk):
                words.append(chunk)
            elif self._has_chinese_words:
                words += self._likeliest_words(split_chinese(chunk))
            else:
                words += split_chinese(chunk)
        return words

    def _likeliest_words(self, units: list[str]) -> list[str]:
        """The cheapest cut:  best[t] = minₛ best[s] + cost(units[s:t])."""
        best = [(0.0, 0)]  # the cost of the first t units, and where their last word starts
        for t in range(1, len(units) + 1):
            starts = range(max(t - LONGEST_WORD, 0), t)
            best.append(min((best[s][0] + self._cost(units[s:t]), s) for s in starts))
        words, t = [], len(units)
        while t:
            s = best[t][1]
            words.append("".join(units[s:t]))
            t = s
        return words[::-1]

    def _cost(self, units: list[str]) -> float:
        word = "".join(units)
        if (known := self._costs.get(word.lower(), self._costs.get(word))) is not None:
            return known
        if len(units) == 1 or (len(units) <= LONGEST_NEW_WORD and self._han.fullmatch(word)):
            return self._new * (0.5 + 0.8 * len(units))  # one new name is cheaper than its parts
        return math.inf

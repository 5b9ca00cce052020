"""The map between tokens and the integer ids that an embedding looks up."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import index

PAD, UNK, SOS, EOS = range(4)
SPECIAL_TOKENS = ("<pad>", "<unk>", "<sos>", "<eos>")


class Vocabulary:
    """Ids 0 to 3 are PAD, UNK, SOS and EOS; the given tokens follow in order, each once.

    No text encodes to PAD, SOS or EOS: a word spelled "<pad>" is a word like any other.
    """

    def __init__(self, tokens: Iterable[str]) -> None:
        ordinary = list(dict.fromkeys(tokens))
        self.tokens = [*SPECIAL_TOKENS, *ordinary]
        self._ids = {token: i for i, token in enumerate(ordinary, len(SPECIAL_TOKENS))}

    @classmethod
    def build(
        cls, sentences: Iterable[Iterable[str]], min_count: int = 1, max_size: int | None = None
    ) -> "Vocabulary":
        """Keep the commonest tokens: those seen `min_count` times, `max_size` of them at most."""
        counts = Counter(chain.from_iterable(sentences))
        return cls(token for token, n in counts.most_common(max_size) if n >= min_count)

    def encode(self, tokens: Iterable[str], *, sos: bool = False, eos: bool = False) -> list[int]:
        """The tokens' ids, with UNK for an unknown token, and SOS and EOS around them if asked."""
        find = self._ids.get
        return [SOS] * sos + [find(token, UNK) for token in tokens] + [EOS] * eos

    def decode(self, ids: Iterable[int]) -> list[str]:
        """The tokens up to the first EOS, without PAD and SOS."""
        tokens = []
        for i in map(index, ids):
            if not 0 <= i < len(self):
                raise IndexError(f"Vocabulary: id {i} is outside 0 to {len(self) - 1}")
            if i == EOS:
                break
            if i not in (PAD, SOS):
                tokens.append(self.tokens[i])
        return tokens

    def __getitem__(self, token: str) -> int:
        return self._ids.get(token, UNK)

    def __contains__(self, token: str) -> bool:
        return token in self._ids

    def __iter__(self) -> Iterator[str]:
        """The ordinary tokens in order of id, so that `Vocabulary(list(v))` equals `v`."""
        return iter(self._ids)

    def __len__(self) -> int:
        """The number of ids, the four special ones included."""
        return len(self.tokens)

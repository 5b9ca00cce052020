"""A pretrained network's own tokens, in the forms that the tasks use."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from npseq.tasks.settings import Settings
from npseq.tasks.tokenizer import Tokenizer
from npseq.text import Vocabulary
from npseq.text.corpus import Corpus

if TYPE_CHECKING:
    import tokenizers

AT_ONCE = 200_000  # characters, which the library shares among the cores


class Pieces(Tokenizer):
    """The tokens are spelled as the network's tokeniser spells them, as in "Ġthe" or "##ing"."""

    def __init__(self, settings: Settings, given: "tokenizers.Tokenizer") -> None:
        super().__init__(settings)
        self.given, self.implies_space = given, False

    @cached_property
    def description(self) -> str:
        return self.given.to_str()

    def learn(self, texts: Iterable[str]) -> None:
        pass

    def token(self, i: int) -> str:
        """Empty for an id that the network has and the tokeniser does not."""
        return self.given.id_to_token(i) or ""

    def text(self, *ids: int) -> str:
        return self.given.decode(ids, skip_special_tokens=False)

    def corpus(self, texts: Iterable[str]) -> Corpus:
        return Corpus.of(map(self.token, ids) for ids in self._ids(map(self._normal, texts)))

    def _ids(self, texts: Iterator[str]) -> Iterator[list[int]]:
        for first in texts:
            some = [first, *islice(texts, min(AT_ONCE // (len(first) + 1), 256))]
            if bad := next((text for text in some if _has_raw_bytes(text)), None):
                raise ValueError(f"the text {bad[:40]!r} is not in the terminal's encoding")
            for encoding in self.given.encode_batch_fast(some, add_special_tokens=False):
                yield encoding.ids

    def join(self, tokens: Iterable[str]) -> str:
        return self.text(*PieceIds(self).encode(tokens))


def _has_raw_bytes(text: str) -> bool:
    """Python keeps a byte that it could not decode as a surrogate, which the library refuses."""
    return not text.isascii() and text.encode(errors="replace").decode() != text


class PieceIds(Vocabulary):
    """The network's own ids. None of them is PAD, UNK, SOS or EOS, and `end` ends a text."""

    def __init__(self, pieces: Pieces, end: int | None = None) -> None:
        self._given, self._token, self._end = pieces.given, pieces.token, end

    @cached_property
    def tokens(self) -> list[str]:  # type: ignore[override]
        return list(map(self._token, range(len(self))))

    def encode(self, tokens: Iterable[str], *, sos: bool = False, eos: bool = False) -> list[int]:
        if sos or eos:
            raise ValueError("a pretrained network's vocabulary has no SOS or EOS")
        return [self[token] for token in tokens]

    def decode(self, ids: Iterable[int]) -> list[str]:
        return [self._token(i) for i in map(int, ids) if i != self._end]

    def __getitem__(self, token: str) -> int:
        if (found := self._given.token_to_id(token)) is None:
            raise KeyError(token)
        return found

    def __contains__(self, token: str) -> bool:
        return self._given.token_to_id(token) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self.tokens)

    def __len__(self) -> int:
        return self._given.get_vocab_size()

"""Subwords by byte-pair encoding (Sennrich et al. 2016), from the `tokenizers` library.

Starting from characters, the commonest pair of neighbours is merged into one token, again and
again. A common word ends as one token and a rare one as several, so no word is unknown.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tokenizers import Tokenizer

SAMPLE = 4_000_000  # characters to learn from
_UNKNOWN = "\0"  # no text holds it

# Merges stay within a word, a number or a sign, with the space before it. A Chinese character
# says about as much as a subword, so it stays alone.
_PIECE = r"\p{Han}| ?[[\p{L}\p{M}]&&\P{Han}]{1,64}| ?\p{N}{1,64}| ?\P{Han}"


def sample_of(texts: Sequence[str]) -> Sequence[str]:
    """Enough to learn from, from all over the file."""
    return texts[:: 1 + sum(map(len, texts)) // SAMPLE]


def parse_tokenizer(description: str) -> "Tokenizer":
    from tokenizers import Tokenizer

    try:
        return Tokenizer.from_str(description)
    except Exception as error:  # the library has no narrower one
        raise ValueError(f"Subwords: this describes no tokeniser ({error})") from None


class Subwords:
    """Its tokens are pieces of the text itself, spaces included, so `"".join` undoes `split`."""

    def __init__(self, description: str) -> None:
        """From the JSON that `tokenizers` describes a tokeniser in."""
        self._tokenizer, self.description = parse_tokenizer(description), description

    @classmethod
    def learn(cls, texts: Sequence[str], size: int, min_count: int) -> "Subwords":
        """Merge pairs seen `min_count` times, until there are `size` tokens with the characters."""
        from tokenizers import Regex, Tokenizer, models, pre_tokenizers, trainers

        tokenizer = Tokenizer(models.BPE(unk_token=_UNKNOWN))
        tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(_PIECE), "isolated")
        trainer = trainers.BpeTrainer(
            vocab_size=min(size, SAMPLE) + 1,
            min_frequency=min_count,
            initial_alphabet=[_UNKNOWN],
            show_progress=False,
        )
        tokenizer.train_from_iterator((" " + s.replace("\n", " ") for s in texts), trainer)
        return cls(tokenizer.to_str())

    def tokens(self) -> list[str]:
        ids = self._tokenizer.get_vocab()
        return sorted(ids.keys() - {_UNKNOWN}, key=ids.__getitem__)

    def split(self, text: str) -> list[str]:
        return [text[start:stop] for start, stop in self._tokenizer.encode(text).offsets]

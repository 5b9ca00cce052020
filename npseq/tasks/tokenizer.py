"""A model's way from text to tokens, and back."""

import re
import unicodedata
from array import array
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

import numpy as np

from npseq.tasks.settings import Settings
from npseq.text import join_words, split_chinese, split_words
from npseq.text.corpus import Corpus, numbering
from npseq.text.subwords import Subwords, sample_of

KINDS = ("chinese", "words", "subwords", "characters")
SUBWORDS = 8000  # the usual size of their vocabulary
SMALL_FILE = 10_000  # tokens


class Tokenizer:
    """`writes` says that the model writes these tokens, so they must remember their spacing.
    With `line_ends`, a line end is a token; otherwise it is a space."""

    def __init__(self, settings: Settings, writes: bool = False, line_ends: bool = False) -> None:
        self.settings, self.kind = settings, settings.tokens
        self.writes, self.line_ends = writes, line_ends
        self.subwords: Subwords | None = None
        self.implies_space = self.kind != "characters"  # before a text

    @property
    def description(self) -> str | None:
        """What a model file must keep of it."""
        return self.subwords.description if self.subwords else None

    def learn(self, texts: Sequence[str]) -> None:
        """Subwords are learned from the text, unless a saved model has brought its own."""
        if self.kind == "subwords" and self.subwords is None:
            size, min_count = self.settings.vocabulary_size, self.settings.min_count or 2
            self.subwords = Subwords.learn(
                [self._normal(self._spaced(text)) for text in sample_of(texts)], size, min_count
            )

    def common_tokens(self, corpus: Corpus) -> list[str]:
        """The tokens to know. A model that writes words learns UNK from those seen only once."""
        if self.subwords:  # all of them, so that any word can be written
            return list(dict.fromkeys([*self.subwords.tokens(), *corpus.types]))
        rare_are_unknown = self.writes and self.kind != "characters"
        usual = 2 if rare_are_unknown and corpus.lengths.sum() > SMALL_FILE else 1
        return corpus.commonest(self.settings.min_count or usual, self.settings.vocabulary_size)

    def corpus(self, texts: Iterable[str]) -> Corpus:
        numbers = numbering()
        if self.kind == "characters":
            return Corpus.join(numbers, map(_Alphabet(numbers).codes, map(self._normal, texts)))

        @lru_cache(1 << 19)  # text repeats itself, so what stands between two spaces is cut once
        def of_chunk(chunk: str) -> bytes:
            return array("I", map(numbers.__getitem__, self._split(chunk))).tobytes()

        def of_line(line: str) -> bytes:
            return b"".join(map(of_chunk, line.split(" "))) if line else b""

        def of_text(text: str) -> bytes:
            if "\n" not in text:
                return of_line(text)
            end = array("I", [numbers["\n"]]).tobytes() if self.line_ends else b""
            return end.join(map(of_line, text.split("\n")))

        return Corpus.join(
            numbers, map(of_text, map(self._spaced, texts) if self.subwords else texts)
        )

    def join(self, tokens: Iterable[str]) -> str:
        if self.kind == "characters":
            return "".join(tokens)
        if self.kind == "subwords":
            return "".join(tokens).replace("\n ", "\n").removeprefix(" ")
        return join_words(tokens).replace(" \n", "\n").replace("\n ", "\n")

    def _spaced(self, text: str) -> str:
        """Subwords hold their spaces. Only a language model tells one kind from another."""
        if self.line_ends:
            return text
        return re.sub(r"[^\S ]", " ", text) if self.writes else " ".join(text.split())

    def _normal(self, text: str) -> str:
        return unicodedata.normalize("NFC", text.lower() if self.settings.lower else text)

    def _split(self, chunk: str) -> list[str]:
        if self.subwords:  # a line's first word gets a space too, and so the same tokens
            return self.subwords.split(" " + self._normal(chunk))
        split = split_chinese if self.kind == "chinese" else split_words
        return split(self._normal(chunk), glue=self.writes)


class Typist:
    """Writes the text of some tokens bit by bit, as they come."""

    def __init__(self, tokenizer: Tokenizer, write: Callable[[str], object]) -> None:
        self._join, self._write, self._count = tokenizer.join, write, 0
        self._written: list[str] = []  # the last few, which decide the spacing of the next
        self._waiting: list[str] = []

    def add(self, tokens: list[str]) -> None:
        self._waiting += tokens
        text = self._join(self._written + self._waiting)
        if not text.endswith("\ufffd"):  # or a character still lacks some of its bytes
            self._write(new := text[len(self._join(self._written)) :])
            self._count += len(new)
            self._written, self._waiting = self._written[-2:] + self._waiting, []

    def finish(self, texts: list[str]) -> None:
        """The rest of the first text, and then the others, each with a line end."""
        self._write("".join(f"{text}\n" for text in texts)[self._count :])


class _Alphabet(dict[int, int]):
    """A table for `str.translate`, which codes a text's characters far faster than a loop."""

    def __init__(self, numbers: dict[str, int]) -> None:
        self.numbers = numbers

    def __missing__(self, character: int) -> int:
        return self.setdefault(character, self.numbers[chr(character)])

    def codes(self, text: str) -> bytes:
        coded = text.translate(self).encode("utf-32-le", "surrogatepass")
        return np.frombuffer(coded, "<u4").astype(np.uint32).tobytes()

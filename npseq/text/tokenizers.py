"""Cut text into tokens, and put tokens back together."""

import re
from collections.abc import Iterable

# Scripts written without spaces: Chinese characters, and the Japanese kana that stand among them.
HAN = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
ENDS_A_WORD = re.compile(rf"[\s{HAN}]$")
# A word is defined by what it lacks, because \w would cut it at a combining accent or vowel sign.
_SIGNS = (
    r"!-/:-@\[-`{-~¡«»¿·।؟،"
    "\u2010-\u205e\u2190-\u2bff\u3001-\u303f\U0001f000-\U0001faff"  # dashes, quotes, emoji
    "\uff01-\uff0f\uff1a-\uff20\uff3b-\uff40\uff5b-\uff65"  # full-width punctuation
)
GLUE = "￭"  # on one side of a punctuation mark: no space stood there


def _word_pattern(alone: str) -> re.Pattern[str]:
    """Match a word, or else one character. Those in `alone` are never part of a word."""
    letters = rf"(?:[^\s{alone}]|&[a-z]{{2,6}};)+"  # tokenised corpora write ' as &apos;
    link = r"(?:['’-]|(?<=\d)[.,:](?=\d))"  # don't, t-shirt, 3.14
    return re.compile(rf"{letters}(?:{link}{letters})*|\S")


_WORD = _word_pattern(_SIGNS)
_WORD_OR_HAN = _word_pattern(_SIGNS + HAN)
_SIGN = re.compile(f"[{_SIGNS}]")
_UNWRITTEN_SPACE = re.compile(f"{GLUE} {GLUE}?| {GLUE}|(?<=[{HAN}]) | (?=[{HAN}])|{GLUE}")


def split_characters(text: str) -> list[str]:
    """Every character, spaces and line ends included. `"".join` undoes it."""
    return list(text)


def split_words(text: str, *, glue: bool = False) -> list[str]:
    """Words and punctuation marks: "Don't go!" gives ["Don't", "go", "!"].

    With `glue`, a mark records the sides on which it touched a neighbour ("￭!"), so that
    `join_words` can restore the spacing. A model that writes text needs that.
    """
    return _split(_WORD, text, glue)


def split_chinese(text: str, *, glue: bool = False) -> list[str]:
    """Like `split_words`, with each Chinese character apart: "用LSTM写" gives 用, LSTM, 写."""
    return _split(_WORD_OR_HAN, text, glue)


def join_words(tokens: Iterable[str]) -> str:
    """Join with spaces, except at a glue mark and beside a Chinese character."""
    return _UNWRITTEN_SPACE.sub("", " ".join(tokens))


def _split(pattern: re.Pattern[str], text: str, glue: bool) -> list[str]:
    if not glue:
        return pattern.findall(text)
    tokens: list[str] = []
    for chunk in text.split():
        if chunk.isascii() and chunk.isalnum():  # most chunks are one plain word
            tokens.append(chunk)
            continue
        parts = pattern.findall(chunk)
        for i, part in enumerate(parts):
            if _SIGN.fullmatch(part):
                part = GLUE * (i > 0) + part + GLUE * (i < len(parts) - 1)
            tokens.append(part)
    return tokens

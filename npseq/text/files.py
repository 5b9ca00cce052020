"""Read plain text and CoNLL files. Every refusal is a ValueError that names the file and line."""

import re
from collections import Counter
from os import PathLike
from pathlib import Path
from typing import NamedTuple

FilePath = str | PathLike[str]


class TaggedSentence(NamedTuple):
    line: int
    words: list[str]
    tags: list[str]
    document: int


def error_at(path: FilePath, line: int, problem: str) -> ValueError:
    return ValueError(f"{path}, line {line}: {problem}")


def decode(data: bytes, encoding: str, path: FilePath, first_line: int = 1) -> str:
    """Bytes as text, with no byte-order mark and with "\\n" for every line end."""
    advice = "name the file's encoding with --encoding, such as gbk, cp1252 or utf-16"
    try:
        text = data.decode(encoding)
    except LookupError:
        raise ValueError(f"{encoding!r} is not a text encoding; {advice}") from None
    except UnicodeDecodeError as error:
        line = first_line + _unify_line_ends(data[: error.start].decode(encoding)).count("\n")
        problem = f"byte 0x{data[error.start]:02x} is not {encoding} text; {advice}"
        raise error_at(path, line, problem) from None
    text = _unify_line_ends(text.removeprefix("\ufeff"))
    if "\0" in text:
        line = first_line + text.count("\n", 0, text.index("\0"))
        raise error_at(path, line, f"a zero byte is not {encoding} text; {advice}")
    return text


def _unify_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: FilePath, encoding: str = "utf-8") -> str:
    """The whole of a file that is not blank."""
    text = decode(Path(path).read_bytes(), encoding, path)
    if not text.strip():
        raise error_at(path, 1, "the file is empty")
    return text


def read_lines(path: FilePath, encoding: str = "utf-8") -> list[tuple[int, str]]:
    """(line number, stripped line) for each line that is not blank."""
    # Not splitlines(), which also cuts at form feeds and other characters that text may hold.
    lines = map(str.strip, read_text(path, encoding).split("\n"))
    return [(number, line) for number, line in enumerate(lines, 1) if line]


def read_conll(path: FilePath, encoding: str = "utf-8") -> list[TaggedSentence]:
    """Sentences from a file with a word on each line: the word first, its tag last.

    A blank line ends a sentence, and a -DOCSTART- line begins a document.
    """
    lines = read_text(path, encoding).split("\n")
    rows = [re.findall(r"[^ \t]+", line) if line.strip() else [] for line in lines]
    words = [row for row in rows if row and row[0] != "-DOCSTART-"]
    if not words:
        raise error_at(path, 1, "the file holds no words")
    width = max(2, Counter(map(len, words)).most_common(1)[0][0])
    prefixed = any(row[-1].startswith(("B-", "I-")) for row in words)

    sentences: list[TaggedSentence] = []
    document, in_sentence = 0, False
    for number, row in enumerate(rows, 1):
        if not row or row[0] == "-DOCSTART-":
            document += bool(row)
            in_sentence = False
            continue
        if len(row) != width:
            problem = f"expected {width} columns, a word first and its tag last, found {len(row)}"
            raise error_at(path, number, problem)
        if prefixed and not re.fullmatch(r"O|[BIES]-.+", row[-1]):
            problem = f"expected a tag like O, B-PER or I-PER, found {row[-1][:40]!r}"
            raise error_at(path, number, problem)
        if not in_sentence:
            sentences.append(TaggedSentence(number, [], [], document))
            in_sentence = True
        sentences[-1].words.append(row[0])
        sentences[-1].tags.append(row[-1])
    return sentences

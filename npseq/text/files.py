"""Read plain text and CoNLL files. Every refusal is a ValueError that names the file and line."""

import codecs
import io
import re
from collections import Counter
from collections.abc import Iterator
from os import PathLike
from typing import NamedTuple

FilePath = str | PathLike[str]


class TaggedSentence(NamedTuple):
    line: int
    words: list[str]
    tags: list[str]
    document: int


def error_at(path: FilePath, line: int, problem: str) -> ValueError:
    return ValueError(f"{path}, line {line}: {problem}")


def stream_lines(file: io.BufferedIOBase, encoding: str, name: FilePath) -> Iterator[list[str]]:
    """The lines that have arrived, again and again, so that a pipe is answered as it fills.

    Lines keep their end, which is always "\\n". A byte-order mark is dropped.
    """
    advice = "name the file's encoding with --encoding, such as gbk, cp1252 or utf-16"
    try:
        "a".encode(encoding)
    except LookupError:
        raise ValueError(f"{encoding!r} is not a text encoding; {advice}") from None
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)

    done, unfinished, more = 0, [], True
    while more:
        data = file.read1(1 << 16)
        more = bool(data)
        try:
            text = decoder.decode(data, final=not more)
        except UnicodeError as error:
            before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
            line = done + len((before + b".").splitlines())
            raise error_at(name, line, f"this is not {encoding} text; {advice}") from None
        if "\0" in text:
            line = done + 1 + text.count("\n", 0, text.index("\0"))
            raise error_at(name, line, f"a zero byte is not {encoding} text; {advice}")

        unfinished.append(text)
        if "\n" in text or not more:
            # Not splitlines(), which also cuts at form feeds and other characters of plain text.
            *lines, rest = "".join(unfinished).split("\n")
            lines, unfinished = [line + "\n" for line in lines], [rest]
            if rest and not more:
                lines.append(rest)
            yield [line.removeprefix("\ufeff") for line in lines]
            done += len(lines)


def read_text(path: FilePath, encoding: str = "utf-8") -> str:
    """The whole of a file that is not blank."""
    with open(path, "rb") as file:
        text = "".join(map("".join, stream_lines(file, encoding, path)))
    if not text.strip():
        raise error_at(path, 1, "the file is empty")
    return text


def read_lines(path: FilePath, encoding: str = "utf-8") -> list[tuple[int, str]]:
    """(line number, stripped line) for each line that is not blank."""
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

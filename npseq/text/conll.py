"""Read tagged sentences from CoNLL and CoNLL-U files, which have a word on each line."""

import re
from collections import Counter
from typing import NamedTuple

from npseq.text.files import FilePath, error_at, read_text, refuse_or_list
from npseq.text.tags import stray_tags

Line = tuple[int, list[str]]  # its number and its cells

SUFFIXES = ("conll", "conllu", "bio", "iob", "bmes")

_CONLLU_LINE = re.compile(r"^\d+(\t[^\t\n]+){9}\t*$", re.MULTILINE)
_NOT_A_WORD = re.compile(r"\d+[-.]\d+")  # CoNLL-U's id of a contraction, or of an unspoken word
_HEADER = re.compile(r"(word|token|form|text)s?\s.*(tag|label|ner|pos)s?", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?\d+([-.,]\d+)?")


class TaggedSentence(NamedTuple):
    line: int
    words: list[str]
    tags: list[str]
    document: int


def read_conll(
    path: FilePath,
    encoding: str = "utf-8",
    *,
    word_column: int | None = None,
    tag_column: int | None = None,
    skip_bad_rows: bool = False,
) -> list[TaggedSentence]:
    """A blank line ends a sentence, and -DOCSTART- or "# newdoc" begins a document.

    Columns count from 1. By default the word is first and its tag last; in CoNLL-U they are FORM
    and UPOS. A default column that plainly holds something else is refused. `skip_bad_rows` passes
    over each sentence that has a bad line.
    """
    lines, rows, width, conllu = _cells(read_text(path, encoding))
    word = (word_column or (2 if conllu else 1)) - 1
    tag = (tag_column or (4 if conllu else width)) - 1
    if word == tag or not (0 <= word < width and 0 <= tag < width):
        problem = f"the word and its tag need two of the {width} columns"
        raise error_at(path, 1, f"{problem}, not {word + 1} and {tag + 1}")

    tags = {row[tag] for row in rows if len(row) == width and row[0] not in ("#", "-DOCSTART-")}
    blocks = _blocks(lines, rows, width, tag, tags, conllu)
    strays = set(stray_tags(row[tag] for _, b in blocks for _, row in b if len(row) == width))
    sentences, faults = [], []
    for document, block in blocks:
        for number, row in block:
            if len(row) != width:
                problem = f"expected {width} columns between spaces or tabs, found {len(row)}"
                faults.append((number, problem))
                break
            if row[tag] in strays:
                problem = f"expected a tag like O, B-PER or I-PER, found {row[tag][:40]!r}"
                faults.append((number, problem))
                break
        else:
            columns = ([row[i] for _, row in block] for i in (word, tag))
            sentences.append(TaggedSentence(block[0][0], next(columns), next(columns), document))

    if sentences and (doubt := _wrong_column(sentences, width, not word_column, not tag_column)):
        first = sentences[0].line
        cells = ", ".join(f"{i}: {cell[:20]}" for i, cell in enumerate(rows[first - 1], 1))
        advice = f"choose with --word-column and --tag-column ({cells})"
        raise error_at(path, first, f"{doubt}; {advice}")
    refuse_or_list(path, faults, skip_bad_rows)
    if not sentences:
        raise error_at(path, 1, "the file holds no words")
    return sentences


def read_words(
    path: FilePath, encoding: str = "utf-8", word_column: int | None = None
) -> list[tuple[int, list[str]]]:
    """(line, words) for each sentence, whether or not it has tags."""
    lines, rows, width, conllu = _cells(read_text(path, encoding))
    word = (word_column or (2 if conllu else 1)) - 1
    tags = {row[-1] for row in rows if len(row) == width and row[0] != "#"}
    return [
        (block[0][0], [row[min(word, len(row) - 1)] for _, row in block])
        for _, block in _blocks(lines, rows, width, -1, tags, conllu)
    ]


def _cells(text: str) -> tuple[list[str], list[list[str]], int, bool]:
    """The lines, their cells, how many most have, and whether this is CoNLL-U."""
    conllu = bool(_CONLLU_LINE.search(text)) and not re.search(r"\t[BI]-\S+\t*$", text, re.M)
    lines = [line.strip(" \t") if line.strip() else "" for line in text.split("\n")]

    def widths(rows: list[list[str]]) -> Counter[int]:
        return Counter(len(r) for r in rows if r and not r[0].startswith(("#", "-DOCSTART-")))

    rows = [re.findall(r"[^ \t]+", line) for line in lines]
    if conllu or len(widths(rows)) > 1:  # between tabs, a word may hold a space
        by_tabs = [re.split(r" *\t[ \t]*", line) if line else [] for line in lines]
        if conllu or (len(widths(by_tabs)) == 1 and 1 not in widths(by_tabs)):
            rows = by_tabs
    return lines, rows, max([2, *(width for width, _ in widths(rows).most_common(1))]), conllu


def _blocks(
    lines: list[str], rows: list[list[str]], width: int, tag: int, tags: set[str], conllu: bool
) -> list[tuple[int, list[Line]]]:
    """(document, the lines of its words) for each sentence."""
    blocks: list[tuple[int, list[Line]]] = []
    document, block = 0, None
    for number, (line, row) in enumerate(zip(lines, rows), 1):
        if not row or row[0] == "-DOCSTART-":
            document += bool(row)
            block = None
        elif block is None and line[0] == "#" and (len(row) != width or row[tag] not in tags):
            document += line.startswith("# newdoc")  # a comment; with a tag, # is a word
        elif (number == 1 and _HEADER.fullmatch(line) and line not in lines[1:]) or (
            conllu and _NOT_A_WORD.fullmatch(row[0])
        ):
            continue
        elif block is None:
            block = [(number, row)]
            blocks.append((document, block))
        else:
            block.append((number, row))
    return blocks


def _wrong_column(
    sentences: list[TaggedSentence], width: int, doubt_words: bool, doubt_tags: bool
) -> str | None:
    words = {word for sentence in sentences for word in sentence.words}
    tags = {tag for sentence in sentences for tag in sentence.tags}
    long = [sentence.words for sentence in sentences if len(sentence.words) > 2]
    counting = all(row[:2] in (["0", "1"], ["1", "2"]) for row in long)
    if doubt_words and (width > 2 or counting) and all(map(_NUMBER.fullmatch, words)):
        return "the column of words holds numbers"
    if doubt_words and width > 2 and long and all(len(set(row)) == 1 for row in long):
        return "the column of words is the same all through each sentence"
    if doubt_words and len(words) > 1 and all(re.fullmatch("O|[BIESMLU]-.+", w) for w in words):
        return "the column of words holds tags"
    if doubt_tags and tags <= {"_", "-", "*"}:
        return "the column of tags is blank"
    if doubt_tags and width > 2 and all(map(_NUMBER.fullmatch, tags)):
        return "the column of tags holds numbers"
    if doubt_tags and doubt_words and len(tags) > max(2 * len(words), 5):
        return f"there are {len(tags):,} different tags for only {len(words):,} different words"
    pairs = [pair for s in sentences[:200] for pair in zip(s.words, s.tags) if len(pair[0]) > 1]
    if doubt_tags and sum(word.lower() == tag.lower() for word, tag in pairs) > 0.4 * len(pairs):
        return "the column of tags holds words"
    return None

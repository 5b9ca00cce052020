"""Read tagged sentences from CoNLL and CoNLL-U files, which have a word on each line."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from npseq.text.files import FilePath, error_at, read_text, refuse_or_list
from npseq.text.tags import stray_tags

Cells = tuple[str, ...]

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
    file = _Columns(read_text(path, encoding))
    width, rows = file.width, file.rows
    if file.widths.total() >= 10 and 2 * file.widths[width] < file.widths.total():
        number = next(i for i, row in enumerate(rows, 1) if row and len(row) != width)
        raise error_at(
            path,
            number,
            "expected CoNLL, with one word and its tag on each line, between spaces or tabs, and a "
            f"blank line after each sentence; found {file.lines[number - 1][:60]!r}",
        )
    word = file.word_index(word_column)
    tag = (tag_column or (4 if file.conllu else width)) - 1
    if word == tag or not (0 <= word < width and 0 <= tag < width):
        problem = f"the word and its tag need two of the {width} columns"
        raise error_at(path, 1, f"{problem}, not {word + 1} and {tag + 1}")

    blocks = list(file.sentences(tag))
    used = dict.fromkeys(rows[i] for _, block in blocks for i in block)
    strays = set(stray_tags(row[tag] for row in used if len(row) == width))
    problems = {}
    for row in used:
        if len(row) != width:
            problems[row] = f"expected {width} columns between spaces or tabs, found {len(row)}"
        elif row[tag] in strays:
            problems[row] = f"expected a tag like O, B-PER or I-PER, found {row[tag][:40]!r}"

    sentences, faults = [], []
    for document, block in blocks:
        if problems and (bad := [i for i in block if rows[i] in problems]):
            faults.append((bad[0] + 1, problems[rows[bad[0]]]))
        else:
            words, tags = [rows[i][word] for i in block], [rows[i][tag] for i in block]
            sentences.append(TaggedSentence(block[0] + 1, words, tags, document))

    if sentences and (doubt := _wrong_column(sentences, width, not word_column, not tag_column)):
        first = sentences[0].line
        cells = ", ".join(f"{i}: {cell[:20]}" for i, cell in enumerate(rows[first - 1], 1))
        advice = f"choose with --word-column and --tag-column ({cells})"
        raise error_at(path, first, f"{doubt}; {advice}")
    refuse_or_list(path, faults, skip_bad_rows)
    if not sentences:
        raise error_at(path, 1, "the file holds no words")
    return sentences


def begins_sentences(start: str, tags: Collection[str]) -> bool:
    """Whether this is the start of a CoNLL file with these tags, and not that of plain text."""
    if start.startswith("-DOCSTART-") or _CONLLU_LINE.search(start):
        return True
    rows = [line.split() for line in start.split("\n")[:100] if line.strip() and line[0] != "#"]

    def is_tagged(row: list[str]) -> bool:  # full stops and numbers may be tags, and are text too
        return any(
            c in tags and (c[0].isalpha() or (c.isdecimal() and len(row) == 2)) for c in row[1:]
        )

    tagged = map(len, filter(is_tagged, rows))
    return max(Counter(tagged).values(), default=0) > max(len(rows) / 2, 1)


def untagged(text: str, word_column: int | None = None) -> list[tuple[int, str]]:
    """(line, its words between spaces) for each sentence, whether or not it has tags."""
    file = _Columns(text)
    word, rows = file.word_index(word_column), file.rows
    return [
        (block[0] + 1, " ".join(rows[i][min(word, len(rows[i]) - 1)] for i in block))
        for _, block in file.sentences(-1)
    ]


class _Columns:
    """A file's `lines`, the cells of each (`rows`), and how many cells most have (`width`)."""

    def __init__(self, text: str) -> None:
        self.lines = text.split("\n")
        self._counts = Counter(self.lines)  # most lines recur, and each is cut only once
        different = "\n".join(self._counts)
        has_spans = re.search(r"\t[BI]-\S+\t*$", different, re.MULTILINE)
        self.conllu = bool(_CONLLU_LINE.search(different)) and not has_spans

        self._cells, self.widths = self._cut(r"[ \t]+")
        if self.conllu or len(self.widths) > 1:  # between tabs, a word may hold a space
            cells, widths = self._cut(r" *\t[ \t]*")
            if self.conllu or (len(widths) == 1 and 1 not in widths):
                self._cells, self.widths = cells, widths
        self.rows = list(map(self._cells.__getitem__, self.lines))
        self.width = max([2, *(width for width, _ in self.widths.most_common(1))])

    def _cut(self, gap: str) -> tuple[dict[str, Cells], Counter[int]]:
        split, cells, widths = re.compile(gap).split, {}, Counter[int]()
        for line, count in self._counts.items():
            row = cells[line] = tuple(split(line.strip(" \t"))) if line.strip() else ()
            if row and not row[0].startswith(("#", "-DOCSTART-")):
                widths[len(row)] += count
        return cells, widths

    def word_index(self, word_column: int | None) -> int:
        return (word_column or (2 if self.conllu else 1)) - 1

    def sentences(self, tag: int) -> Iterator[tuple[int, list[int]]]:
        """(document, the indices of its words' rows) for each sentence."""
        whole = (row for row in self._cells.values() if len(row) == self.width)
        tags = {row[tag] for row in whole if row[0] not in ("#", "-DOCSTART-")}
        first = self.lines[0]
        has_header = bool(_HEADER.fullmatch(first.strip(" \t"))) and self._counts[first] == 1
        document, block = 0, list[int]()
        for i, row in enumerate([*self.rows[has_header:], ()], has_header):
            if not row or row[0] == "-DOCSTART-":
                if block:
                    yield document, block
                document, block = document + bool(row), []
            elif (
                not block and row[0][0] == "#" and not (len(row) == self.width and row[tag] in tags)
            ):
                document += "# newdoc" in self.lines[i]  # a comment; with a tag, # is a word
            elif not (self.conllu and _NOT_A_WORD.fullmatch(row[0])):
                block.append(i)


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

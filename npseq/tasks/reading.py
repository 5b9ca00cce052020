"""From a user's files to the texts in them: pairs to learn from, and records to answer."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from itertools import chain
from typing import NamedTuple

from npseq.text import read_text, tables
from npseq.text.delimited import HEADER_WITHIN, find_header
from npseq.text.files import (
    FilePath,
    counted,
    error_at,
    open_bytes,
    refuse_or_list,
    stream_lines,
    suffix_of,
    warn,
)
from npseq.text.rows import Row, Table

# What a spreadsheet leaves in a cell whose formula failed
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NV|NAME\?|DIV/0!|[A-Z]+!)|Err:\d{3}")
_VALUE = re.compile(r"[-+]?\d[\d.,]*|true|false", re.IGNORECASE)
_NO_NUMBER = {"na", "n/a", "nan", "null", "none", "<na>", "\\n", "?", "-"}

Records = list[tuple[int, str]]  # (line, text)
Reader = Callable[[str], Records]


class DataFile(NamedTuple):
    path: FilePath
    encoding: str = "utf-8"
    quoted: bool | None = None
    skip_bad_rows: bool = False
    target: FilePath | None = None  # the translations of its lines

    def refuse_or_list(self, faults: list[tuple[int, str]]) -> None:
        refuse_or_list(self.path, faults, self.skip_bad_rows)


def read_pairs(file: DataFile, columns: Mapping[str, str], remembered: bool) -> Table:
    """The rows that have both their cells. The columns may be `remembered` from training."""
    if file.target is None:
        text = read_text(file.path, file.encoding)
        columns = _prefer_names(text, columns) if remembered else columns
        table = tables.parse_table(text, file.path, columns, file.quoted)
    else:
        table = _parallel(file, file.target)

    labelled = "label" in columns
    no_label = _missing_labels(table.rows) if labelled else set()
    rows, textless = [], []
    for row in table.rows:
        if not row.cells:
            continue
        left, right = row.cells
        if not _is_text(right) or not (labelled or _is_text(left)):
            textless.append(row.line)
        elif left in no_label:
            found = f"expected a label like the others, found {left[:40]!r}"
            table.faults.append((row.line, found if left else "the label is missing; fill it in"))
        else:
            rows.append(row)
    file.refuse_or_list(table.faults)
    if not rows:
        raise error_at(file.path, 1, "there are no rows with text in them")
    if textless:
        lines = ", ".join(map(str, textless[:10])) + ", ..." * (len(textless) > 10)
        warn(f"{file.path}: passed over {counted(len(textless), 'row')} with no text: line {lines}")
    return table._replace(rows=rows)


def _is_text(cell: str) -> bool:
    return bool(cell) and not (cell[0] in "#E" and _SPREADSHEET_ERROR.fullmatch(cell))


def _missing_labels(rows: list[Row]) -> set[str]:
    """NA or None may be a class among words. Among numbers or truth values they are not."""
    labels = {row.cells[0] for row in rows if row.cells}
    missing = {label for label in labels if not _is_text(label)}
    doubtful = {label for label in labels if label.casefold() in _NO_NUMBER}
    values = set(filter(_VALUE.fullmatch, labels))
    words = labels - values - missing - doubtful
    if len(values) > 1 and not words:
        return missing | doubtful
    for label in sorted(doubtful - {"none", "None", "NONE", "-", "?"}):
        warn(f"the label {label!r} counts as a class; if it stands for none, empty those cells")
    return missing


def _prefer_names(text: str, columns: Mapping[str, str]) -> Mapping[str, str]:
    """A model that learned from a table with no header also reads one with the usual header."""
    first_line = text[:10_000].lstrip().partition("\n")[0]
    if all(map(str.isdecimal, columns.values())) and find_header([first_line], list(columns)):
        return {role: role for role in columns}
    return columns


def _parallel(file: DataFile, target: FilePath) -> Table:
    texts = [read_text(path, file.encoding) for path in (file.path, target)]
    sides = [text.removesuffix("\n").split("\n") for text in texts]
    if "".join(sides[0][len(sides[1]) :] + sides[1][len(sides[0]) :]).strip():
        raise ValueError(
            f"{file.path} has {counted(len(sides[0]), 'line')} and {target} has "
            f"{len(sides[1]):,}; each line needs its translation on the same line"
        )
    pairs = enumerate(zip(*sides), 1)
    return Table([Row(line, (x.strip(), y.strip())) for line, (x, y) in pairs], [], [])


def records_to_answer(
    file: DataFile,
    role: str,
    column: str,
    is_table: bool | None,
    own_reader: Callable[[FilePath, str], Reader | None],
) -> Iterator[Records]:
    """(line, text) for each record of a table, or for the lines of plain text as they arrive.

    The path "-" is standard input. Unless `is_table` says, a table is told by its name's suffix or
    by its first line. A record with no text, and a bad one that is passed over, have the text "".
    `own_reader(name, start)` comes first, for a task whose files have a form of their own.
    """
    name = "standard input" if file.path == "-" else file.path
    with nullcontext(sys.stdin.buffer) if file.path == "-" else open_bytes(file.path) as source:
        arrivals = filter(None, stream_lines(source, file.encoding, name))  # type: ignore[arg-type]
        first = next(arrivals, [])
        if not first:
            return
        remembered = is_table is None
        if is_table is None:
            start = "".join(first).lstrip()
            if read := own_reader(name, start):
                yield read("".join(chain(first, *arrivals)))
                return
            is_table = suffix_of(name) in tables.SUFFIXES or any(
                tables.begins_a_table(start, title) for title in (column, role)
            )
        if not is_table:
            done = 0
            for lines in chain([first], arrivals):
                yield list(enumerate(lines, done + 1))
                done += len(lines)
            return
        text = "".join(chain(first, *arrivals))

    if text.strip():
        yield _column(text, file._replace(path=name), {role: column}, remembered)


def _column(text: str, file: DataFile, column: Mapping[str, str], remembered: bool) -> Records:
    column = _prefer_names(text, column) if remembered else column
    table = tables.parse_table(text, file.path, column, file.quoted)
    file.refuse_or_list(table.faults)
    records = [(line, "".join(filter(_is_text, cells))) for line, cells in table.rows]
    return sorted([*records, *((line, "") for line, _ in table.faults)], key=lambda r: r[0])


def texts_of_table(text: str, file: DataFile, column: str, remembered: bool) -> Records | None:
    """A language model learns a table's texts, and not its commas. None if this is plain text."""
    start, named_as_table = text[:100_000].lstrip(), suffix_of(file.path) in tables.SUFFIXES
    lines = start.split("\n")[:HEADER_WITHIN]

    def has(name: str) -> bool:
        if named_as_table and find_header(lines, [name]):
            return True
        return tables.begins_a_table(start, name) and not lines[0].strip().isalpha()  # a heading

    if column == "text" or (remembered and not named_as_table):  # it need not be a table
        if not (found := list(filter(has, (column, "text")))):
            if named_as_table:
                advice = "if it is a table, choose one with --text-column"
                warn(f"{file.path} has no column 'text', so it is read as plain text; {advice}")
            return None
        column = found[0]
    records = _column(text, file, {"text": column}, remembered)
    if not (records := [record for record in records if record[1]]):
        raise error_at(file.path, 1, "there are no rows with text in them")
    return records

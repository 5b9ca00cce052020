"""Read named columns from CSV, TSV and JSON Lines, as people and spreadsheets save them."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from npseq.text.files import FilePath, error_at, read_text

DELIMITERS = "\t,;|"
HEADER_WITHIN = 100  # lines

# A program that quotes cells would have quoted this one.
_QUOTE_INSIDE_TSV_CELL = re.compile(r'(?:^|\t) *[^ "\t][^"\t]*"')


class Row(NamedTuple):
    line: int
    cells: tuple[str, ...]


class _Misfit(Exception):
    """A reading of the file fails. The arguments are the line and the problem."""


def read_table(
    path: FilePath, columns: Sequence[str], encoding: str = "utf-8", quoted: bool | None = None
) -> list[Row]:
    """The stripped cells of the named columns, in that order, for each row that is not empty.

    The header is the first line that names all the columns, in any letter case. It also shows
    the delimiter. `quoted` says whether quotation marks enclose cells or are plain text; by
    default that is decided from the whole file.
    """
    names = [_plain_name(column) for column in columns]
    text = read_text(path, encoding)
    lines = text.split("\n")
    try:
        if re.match(r'\s*\{\s*"', text) or str(path).lower().endswith((".jsonl", ".ndjson")):
            rows = list(_json_rows(lines, names))
        else:
            rows = _Delimited(lines, names).read(quoted)
    except _Misfit as misfit:
        raise error_at(path, *misfit.args) from None
    for row in rows:
        if not all(row.cells):
            name = columns[row.cells.index("")]
            raise error_at(path, row.line, f"{name!r} is missing; fill it in or remove the row")
    return rows


def _plain_name(name: str) -> str:
    return " ".join(name.strip().strip('"').replace("_", " ").split()).casefold()


class _Delimited:
    """A table with a header, which can be read with quoting or without."""

    def __init__(self, lines: list[str], names: list[str]) -> None:
        self.lines, self.names = lines, names
        self.start, self.delimiter = self._find_header()

    def _find_header(self) -> tuple[int, str]:
        for start, line in enumerate(self.lines[:HEADER_WITHIN]):
            for delimiter in DELIMITERS:
                if set(self.names) <= set(map(_plain_name, line.split(delimiter))):
                    return start, delimiter
        start, line = next((i, line) for i, line in enumerate(self.lines) if line.strip())
        raise _Misfit(
            start + 1,
            f"expected a header with the columns {' and '.join(map(repr, self.names))}, found "
            f"{line[:60]!r}; add one, or name your columns with the --*-column options",
        )

    def read(self, quoted: bool | None) -> list[Row]:
        if quoted is not None:
            return self._rows(quoted)
        if not any('"' in line for line in self.lines):
            return self._rows(False)

        readings, misfits = {}, []
        for way in (True, False):
            try:
                readings[way] = self._rows(way)
            except _Misfit as misfit:
                misfits.append(misfit)
        if not readings:  # the reading that got further is likelier to be the one meant
            raise max(misfits, key=lambda misfit: misfit.args[0])
        if True not in readings:
            return readings[False]

        # Both may fit. Tab-separated files seldom quote; the other kinds usually do.
        tabs, plain_fits = self.delimiter == "\t", False in readings
        swallowing = self._quote_around_rows()
        body = self.lines[self.start :]
        if tabs and plain_fits and (swallowing or any(map(_QUOTE_INSIDE_TSV_CELL.search, body))):
            return readings[False]
        if swallowing and (tabs or plain_fits):
            raise _Misfit(
                swallowing,
                "a quotation mark here encloses lines that look like rows; say whether such "
                "marks enclose cells (--quoted) or are plain text (--no-quoted)",
            )
        return readings[True]

    def _quote_around_rows(self) -> int | None:
        """The line on which a quoted cell opens whose lines mostly look like rows themselves."""
        gaps = self.lines[self.start].count(self.delimiter)
        for line, cells in self._records(True):
            if breaks := sum(cell.count("\n") for cell in cells):
                covered = [text for text in self.lines[line - 1 : line + breaks] if text.strip()]
                if 2 * sum(text.count(self.delimiter) == gaps for text in covered) > len(covered):
                    return line
        return None

    def _records(self, quoted: bool) -> Iterator[tuple[int, list[str]]]:
        """(first line, cells) for the header and everything below it."""
        body, line = self.lines[self.start :], self.start + 1
        if not quoted:
            yield from enumerate((text.split(self.delimiter) for text in body), line)
            return
        ended = (text.rstrip(" ") + "\n" for text in body)
        reader = csv.reader(ended, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                yield line, cells
                line = self.start + reader.line_num + 1
        except csv.Error as error:
            problem = f'a quoted cell is not closed properly ({error}); double any " inside it'
            raise _Misfit(line, problem.replace("\t", "\\t")) from None

    def _rows(self, quoted: bool) -> list[Row]:
        records = self._records(quoted)
        line, titles = next(records)
        if not quoted and any(re.fullmatch(r'\s*".*"\s*', title) for title in titles):
            raise _Misfit(line, "the header is quoted, so the cells must be read as quoted too")
        header = list(map(_plain_name, titles))
        for name in self.names:
            if header.count(name) != 1:
                raise _Misfit(line, f"expected one column {name!r}, found {header.count(name)}")
        wanted = [header.index(name) for name in self.names]
        width = max(i for i, name in enumerate(header, 1) if name)

        rows = []
        for number, cells in records:
            cells = [cell.strip() for cell in cells]
            if not any(cells):
                continue
            if len(cells) < width or any(cells[width:]):
                raise _Misfit(
                    number,
                    f"expected {width} cells as in the header, found {len(cells)}; supply the "
                    f"missing cell, or quote the one that holds {self.delimiter!r}",
                )
            row = Row(number, tuple(cells[i] for i in wanted))
            if any(cell != titles[i].strip() for cell, i in zip(row.cells, wanted)):
                rows.append(row)  # else it is the header again, where two files were joined
        if not rows:
            raise _Misfit(line, "there are no rows below the header")
        return rows


def _json_rows(lines: list[str], names: list[str]) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line, parse_int=str, parse_float=str)  # the label 1 is "1"
        except (json.JSONDecodeError, RecursionError) as error:
            cause = getattr(error, "msg", "nested too deeply")
            raise _Misfit(number, f"expected one JSON object on each line ({cause})") from None
        if not isinstance(record, dict):
            raise _Misfit(number, f"expected a JSON object, found {line[:60]!r}")
        values = {_plain_name(key): value for key, value in record.items()}
        yield Row(number, tuple(_json_cell(values.get(name), name, number) for name in names))


def _json_cell(value: object, name: str, line: int) -> str:
    if isinstance(value, bool):
        return json.dumps(value)
    if value is None or value != value:  # null and NaN both stand for a missing value
        return ""
    if not isinstance(value, str) or re.search("[\ud800-\udfff]", value):
        raise _Misfit(line, f"expected text or a number for {name!r}, found {ascii(value)[:60]}")
    return value.strip()

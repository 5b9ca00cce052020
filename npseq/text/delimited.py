"""Cells between tabs, commas, semicolons or bars, as people and spreadsheets save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

from npseq.text.files import counted
from npseq.text.rows import Row, Table, Unreadable, plain_name

DELIMITERS = "\t,;|"
HEADER_WITHIN = 100  # lines
USUAL_TITLES = {"label", "class", "category", "text", "sentence", "source", "target", "src", "tgt"}

# A program that quotes cells would have quoted this one.
_QUOTE_INSIDE_TSV_CELL = re.compile(r'(?:^|\t) *[^ "\t][^"\t]*"')
_QUOTED_TSV_CELL = re.compile(r'(?<![^\t]) *"(?:[^"]|"")*" *(?![^\t])')
_SEPARATOR_LINE = re.compile(r'"?sep=.?"?[\t,;|]*', re.IGNORECASE)  # a hint for Excel

Record = tuple[int, list[str] | None]  # the first line, and the cells unless the quoting is broken


def find_header(lines: Sequence[str], names: Sequence[str]) -> tuple[int, str] | None:
    """The index of the first line that holds all the names, and the delimiter between them."""
    for start, line in enumerate(lines):
        if names[0].partition(" ")[0] in line.casefold():
            for delimiter in DELIMITERS:
                if set(names) <= set(map(plain_name, line.split(delimiter))):
                    return start, delimiter
    return None


def first_rows(lines: Sequence[str]) -> tuple[str, list[list[str]]]:
    """The delimiter, a tab or else the one that cuts most evenly, and the first lines' cells."""
    sample = list(islice((line[:10_000] for line in lines if line.strip()), HEADER_WITHIN))

    def cut(delimiter: str) -> list[list[str]]:
        return [next(csv.reader([s], delimiter=delimiter, skipinitialspace=True)) for s in sample]

    def evenness(delimiter: str) -> float:
        if delimiter == "\t" and 2 * sum("\t" in line for line in sample) > len(sample):
            return len(sample) + 1
        widths = Counter(len(cells) for cells in cut(delimiter) if len(cells) > 1)
        return max(widths.values(), default=0) + 0.5 * (delimiter != ",")  # prose has commas

    delimiter = max(DELIMITERS, key=evenness)
    return delimiter, cut(delimiter)


@contextmanager
def _cells_of_any_length() -> Iterator[None]:
    limit = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(limit)


class Delimited:
    """A table that can be read with quoting or without.

    A column is a name in the header, or a number from 1. With numbers alone there is no `header`.
    """

    def __init__(
        self, lines: list[str], columns: Sequence[str | int], header: tuple[int, str] | None
    ) -> None:
        self.lines, self.columns, self.has_header = lines, columns, header is not None
        hint = bool(_SEPARATOR_LINE.fullmatch(lines[0]))
        self.start, self.delimiter = header or (int(hint), first_rows(lines[hint:])[0])
        self.has_quotes = any('"' in line for line in lines)
        self._quoted_lines = lines

    def read(self, quoted: bool | None) -> Table:
        with _cells_of_any_length():
            if quoted is not False and any('\\"' in line for line in self.lines):
                self._choose_escape()
            if quoted is None and self.has_quotes:
                return self._likelier_reading()
            return self._table(list(self._records(bool(quoted))), bool(quoted))

    # Quoted or not

    def _choose_escape(self) -> None:
        """Spark and MySQL write \\" for "". That is taken to be so if it breaks fewer records."""
        broken = sum(cells is None for _, cells in self._records(True))
        escape, meant = re.compile(r'\\([\\"])'), {'"': '""', "\\": "\\"}
        self._quoted_lines = [escape.sub(lambda m: meant[m[1]], line) for line in self.lines]
        if sum(cells is None for _, cells in self._records(True)) >= broken:
            self._quoted_lines = self.lines

    def _likelier_reading(self) -> Table:
        """Tab-separated files seldom quote, and the other kinds usually do."""
        records = list(self._records(True))
        quoted, swallowing = self._table(records, True), self._quote_around_rows(records)
        tabs, body = self.delimiter == "\t", self.lines[self.start :]
        if not (tabs or swallowing or quoted.faults):
            return quoted

        records = list(self._records(False))
        cells = [cell.strip() for _, row in records for cell in row or () if '"' in cell]
        enclosed = sum(len(cell) > 1 and cell[0] == cell[-1] == '"' for cell in cells)
        if not swallowing and enclosed > 3 * (len(cells) - enclosed) + 5:
            return quoted  # so one broken cell is a fault, and no sign that nothing is quoted
        try:
            plain = self._table(records, False)
        except Unreadable:
            return quoted
        if quoted.faults:  # the reading with fewer faults, or else the one that gets further
            return min(quoted, plain, key=lambda t: (len(t.faults), [-n for n, _ in t.faults]))
        bare = (_QUOTED_TSV_CELL.sub("", line) for line in body if '"' in line)
        unquoted = tabs and (swallowing or any(map(_QUOTE_INSIDE_TSV_CELL.search, bare)))
        if unquoted and not plain.faults:
            return plain
        if swallowing and (tabs or not plain.faults):
            raise Unreadable(
                swallowing,
                "a quotation mark here encloses lines that look like rows; say whether such "
                "marks enclose cells (--quoted) or are plain text (--no-quoted)",
            )
        return quoted

    def _quote_around_rows(self, records: list[Record]) -> int | None:
        """The line on which a quoted cell opens whose lines mostly look like rows themselves."""
        gaps = len(next((cells for _, cells in records if cells), [])) - 1
        ends = [*(line for line, _ in records[1:]), len(self.lines) + 1]
        for (line, _), end in zip(records, ends):
            if end > line + 1 and gaps:
                covered = [text for text in self.lines[line - 1 : end - 1] if text.strip()]
                if 2 * sum(text.count(self.delimiter) == gaps for text in covered) > len(covered):
                    return line
        return None

    def _records(self, quoted: bool) -> Iterator[Record]:
        lines, done = self._quoted_lines if quoted else self.lines, self.start
        if not quoted:
            yield from enumerate((text.split(self.delimiter) for text in lines[done:]), done + 1)
            return
        while done < len(lines):
            first = done
            rest = (lines[i].rstrip(" ") + "\n" for i in range(first, len(lines)))
            reader = csv.reader(rest, delimiter=self.delimiter, skipinitialspace=True, strict=True)
            try:
                for cells in reader:
                    yield done + 1, cells
                    done = first + reader.line_num
            except csv.Error:  # go on from the line after the one where the record began
                done += 1
                yield done, None

    # From records to rows

    def _table(self, records: list[Record], quoted: bool) -> Table:
        table = Table([], [], [])
        titles = self._titles(*records[0], quoted) if self.has_header else []
        body = records[self.has_header :]
        fewest, most = self._widths(body, len(titles), quoted)
        if titles and most == len(titles) + 1 and _numbers_its_rows(body):
            titles, fewest = ["", *titles], most  # as R writes them, with no title
        elif titles and most > len(titles):
            table.notes.append(f"passed over the unnamed cells after column {len(titles)}")
        wanted = [self._index(column, titles, most) for column in self.columns]
        fewest = max(fewest, max(wanted) + 1)
        if titles:
            self._check_above(table, wanted, len(titles))
        again = tuple(titles[i] if i < len(titles) else "" for i in wanted)

        for line, cells in body:
            if cells is None:
                problem = 'a quoted cell is not closed properly; double any " inside it'
                table.faults.append((line, problem))
            elif not "".join(cells).strip():
                if len(cells) > 1 or most == 1:  # else a blank line, which is no record
                    table.rows.append(Row(line, ()))
            elif len(cells) < fewest or (len(cells) > most and "".join(cells[most:]).strip()):
                problem = (
                    f"expected {most} cells like the other rows, found {len(cells)}; supply the "
                    f"missing cell, or quote the one that holds {self.delimiter!r}"
                )
                table.faults.append((line, problem))
            else:  # the header comes again where two files were joined
                row = tuple([cells[i].strip() for i in wanted])
                table.rows.append(Row(line, () if titles and row == again else row))
        return table if titles else _without_header(table)

    def _titles(self, line: int, cells: list[str] | None, quoted: bool) -> list[str]:
        if cells is None:
            raise Unreadable(line, "a quoted cell of the header is not closed properly")
        if not quoted and any(re.fullmatch(r'\s*".*"\s*', title) for title in cells):
            raise Unreadable(line, "the header is quoted, so the cells must be read as quoted too")
        titles = [cell.strip() for cell in cells]
        return titles[: _filled(titles)]

    def _index(self, column: str | int, titles: list[str], width: int) -> int:
        names = list(map(plain_name, titles))
        if isinstance(column, str):
            if names.count(column) != 1:
                problem = f"expected one column {column!r}, found {names.count(column)}"
                raise Unreadable(self.start + 1, problem)
            return names.index(column)
        if not 1 <= column <= width:
            problem = f"there is no column {column}; they are numbered from 1 to {width}"
            raise Unreadable(self.start + 1, problem)
        return column - 1

    def _widths(self, body: list[Record], named: int, quoted: bool) -> tuple[int, int]:
        """The fewest and the most cells that a row may have.

        Cells past the header are a further column if many rows have them. If few do, they are
        the rest of a text that held the delimiter. Commas are common in text, and tabs are not.
        """
        sample = [cells for _, cells in body[:: 1 + len(body) // 2000] if cells and _filled(cells)]
        if not sample:
            return named, named or 1
        filled, tabs = sorted(map(_filled, sample)), self.delimiter == "\t"
        usual = named or Counter(map(len, sample)).most_common(1)[0][0]
        common = filled[-min(2 + len(filled) // 10, len(filled))] if tabs else filled[0]
        in_prose = not tabs and (
            (self.has_quotes and not quoted)
            or any(
                self.delimiter + " " in self.lines[line - 1]
                for line, cells in body[:HEADER_WITHIN]
                if cells and len(cells) > usual
            )
        )
        further = common > usual and len(sample) > 1 and not in_prose
        return named if named or tabs else usual, common if further else usual

    def _check_above(self, table: Table, wanted: list[int], width: int) -> None:
        """A title may stand above the header. Rows do so when it was sorted in among them."""
        above = [
            (number, next(csv.reader([line], delimiter=self.delimiter, skipinitialspace=True)))
            for number, line in enumerate(self.lines[: self.start], 1)
            if not _SEPARATOR_LINE.fullmatch(line)
        ]
        alike = [
            number
            for number, cells in above
            if len(cells) >= width and all(i < len(cells) and cells[i].strip() for i in wanted)
        ]
        if len(alike) >= (3 if self.start in alike else 10) or self.start >= HEADER_WITHIN:
            raise Unreadable(
                self.start + 1,
                f"the header has {counted(self.start, 'line')} above it, which look like rows; "
                "move it to the top, or remove them",
            )
        if count := sum(bool(_filled(cells)) for _, cells in above):
            table.notes.append(f"passed over {counted(count, 'line')} above the header")


def _filled(cells: list[str]) -> int:
    """How many cells there are, up to the last that holds something."""
    return max((i for i, cell in enumerate(cells, 1) if cell.strip()), default=0)


def _numbers_its_rows(body: list[Record]) -> bool:
    firsts = [cells[0] for _, cells in body if cells and _filled(cells)]
    return all(map(str.isdecimal, firsts)) and len(set(firsts)) == len(firsts) > 2


def _without_header(table: Table) -> Table:
    """A table whose columns were given by number may have a header all the same."""
    rows = [row for row in table.rows if row.cells]
    header = next(filter(_has_usual_titles, rows), None)
    if header is None and rows and _stands_out(rows):
        header = rows[0]
    if header is None:
        return table
    table.notes.append(f"passed over line {header.line}, as a header")
    rest = [Row(line, () if cells == header.cells else cells) for line, cells in table.rows]
    named = header is rows[0] and all(cell and not cell.isdecimal() for cell in header.cells)
    return table._replace(rows=rest[rest[0].line == header.line :], titles=header.cells * named)


def _has_usual_titles(row: Row) -> bool:
    return len(row.cells) > 1 and USUAL_TITLES.issuperset(map(str.lower, row.cells))


def _stands_out(rows: list[Row]) -> bool:
    """Whether a cell of the first row occurs only there, and is a usual title or is the only
    one that does, as in a column of labels."""
    for i, cell in enumerate(rows[0].cells):
        counts = Counter(row.cells[i] for row in rows)
        if counts.pop(cell) == 1 and (
            plain_name(cell) in USUAL_TITLES
            or (min(counts.values(), default=0) >= 3 and len(cell.split()) <= 2)
        ):
            return True
    return False

"""Read chosen columns from CSV, TSV, JSON Lines, a JSON array or fastText's format."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from npseq.text.delimited import DELIMITERS, Delimited, find_header, first_rows
from npseq.text.files import FilePath, error_at, read_text, suffix_of, warn
from npseq.text.rows import NoHeader, Row, Table, Unreadable, plain_name

SUFFIXES = ("csv", "tsv", "json", "jsonl", "ndjson")

_JSON_ARRAY = re.compile(r"\s*\[\s*(?=\{\s*\"|\[\s*[\"\d])")
_JSON_LINES = re.compile(r'\s*\{\s*"')
_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__([^\s,;]+)[,;]?")
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str)  # the label 1 is "1"


def read_table(
    path: FilePath,
    columns: Sequence[str | int],
    encoding: str = "utf-8",
    quoted: bool | None = None,
) -> list[Row]:
    """The stripped cells of these columns, in that order, for each row that is not empty.

    A column is a number from 1, or a name. The header is the first line that has all the names,
    in any letter case. It also shows the delimiter. `quoted` says whether quotation marks enclose
    cells or are plain text; by default that is decided from the whole file.
    """
    names = {str(column): str(column) for column in columns}
    table = parse_table(read_text(path, encoding), path, names, quoted)
    rows = [row for row in table.rows if row.cells]
    missing = [
        (line, f"{columns[cells.index('')]!r} is missing; fill it in or remove the row")
        for line, cells in rows
        if not all(cells)
    ]
    if table.faults or missing:
        raise error_at(path, *min(table.faults + missing))
    if not rows:
        raise error_at(path, 1, "there are no rows below the header")
    return rows


def parse_table(
    text: str, path: FilePath, columns: Mapping[str, str], quoted: bool | None = None
) -> Table:
    """Every record, good or bad. `columns` maps a role, such as "label", to a name or a number."""
    names = list(map(plain_name, columns.values()))
    try:
        if array := _JSON_ARRAY.match(text):
            return _from_json(_array_items(text, array.end()), names)
        lines = text.removesuffix("\n").split("\n")
        if _JSON_LINES.match(text) or suffix_of(path).endswith(("json", "jsonl")):
            return _from_json(_json_lines(lines), names)
        if _is_fasttext(lines, columns):
            return _from_fasttext(lines, list(columns))
        table = _delimited(lines, path, columns, names).read(quoted)
    except Unreadable as problem:
        raise error_at(path, *problem.args) from None
    for note in table.notes:
        warn(f"{path}: {note}")
    return table


def begins_a_table(start: str, column: str) -> bool:
    """Whether this is the start of a table with the column, and not that of plain text."""
    name, line = plain_name(column), start.partition("\n")[0]
    if _JSON_LINES.match(start) or _JSON_ARRAY.match(start):
        return name in map(plain_name, re.findall(r'"([^"]*)"\s*:', start))
    if _FASTTEXT_LABEL.match(line):
        return True
    if name.isdecimal():
        return line.strip().count("\t") >= max(int(name) - 1, 1)
    if (header := find_header([line], [name])) is None:
        return False
    titles = line.split(header[1])  # the name alone may be a word that someone has just typed
    return all(len(t.split()) <= 4 for t in titles) and (len(titles) > 1 or start.strip() != line)


def _delimited(
    lines: list[str], path: FilePath, columns: Mapping[str, str], names: list[str]
) -> Delimited:
    # Numbers count the columns, unless they are the header's names, as in pandas' 0, 1, 2.
    for delimiter in DELIMITERS:
        titles = list(map(plain_name, lines[0].lstrip(delimiter).split(delimiter)))
        if titles == list(map(str, range(len(titles)))) and set(names) <= set(titles):
            return Delimited(lines, names, (0, delimiter))
    words = [name for name in names if not name.isdecimal()]
    header = find_header(lines, words) if words else None
    if words and header is None:
        raise _no_header(lines, path, columns)
    return Delimited(lines, [int(name) if name.isdecimal() else name for name in names], header)


def _no_header(lines: list[str], path: FilePath, columns: Mapping[str, str]) -> NoHeader:
    """The error, with a guess: labels have few values, and texts are long."""
    number, line = next((i, line) for i, line in enumerate(lines, 1) if line.strip())
    rows = first_rows(lines)[1]
    cells = list(zip(*(row for row in rows if len(row) >= len(rows[0]))))
    guesses = {"source": 0, "target": 1}
    guesses["text"] = max(range(len(cells)), key=lambda i: sum(map(len, set(cells[i]))))
    others = [i for i in range(len(cells)) if i != guesses["text"]]
    guesses["label"] = min(
        others, key=lambda i: (len(set(cells[i])) < 2, len(set(cells[i]))), default=0
    )
    options: tuple[str, ...] = ()
    advice = "add one, or give the columns' names or numbers"
    if len(cells) >= len(columns) and set(columns) <= set(guesses):
        options = tuple(s for role in columns for s in (f"--{role}-column", str(guesses[role] + 1)))
        advice = f"give your columns' names, or their numbers as in {' '.join(options)}"
    elif "target" in columns:
        advice = "for two files with a sentence on each line, name the second with --target"
    wanted = " and ".join(map(repr, columns.values()))
    error = NoHeader(
        f"{path}, line {number}: expected a header with {wanted}, found {line[:60]!r}; {advice}"
    )
    error.options = options
    return error


def _is_fasttext(lines: list[str], columns: Mapping[str, str]) -> bool:
    first = next(line for line in lines if line.strip())
    by_name = set(columns) <= {"label", "text"} and not any(map(str.isdecimal, columns.values()))
    return by_name and bool(_FASTTEXT_LABEL.search(first))


def _from_fasttext(lines: list[str], roles: list[str]) -> Table:
    table = Table([], [], [])
    for number, line in enumerate(lines, 1):
        labels = set(_FASTTEXT_LABEL.findall(line))
        if len(labels) > 1 and "label" in roles:
            table.faults.append((number, f"a text has one label, and this has {len(labels)}"))
        elif line.strip():
            text = _FASTTEXT_LABEL.sub("", line).strip().removeprefix(", ")
            cells = {"label": min(labels, default=""), "text": text}
            table.rows.append(Row(number, tuple([cells[role] for role in roles])))
    return table


def _json_lines(lines: list[str]) -> Iterator[tuple[int, object]]:
    """(line, its value or the error that it gave)."""
    for number, line in enumerate(lines, 1):
        if line.strip() == "{":
            problem = "expected an array of records, or one on each line, not one large object"
            raise Unreadable(number, problem)
        try:
            if line.strip():
                yield number, _DECODER.decode(line)
        except (json.JSONDecodeError, RecursionError) as error:
            yield number, error


def _array_items(text: str, at: int) -> Iterator[tuple[int, object]]:
    """(line, value) for each item of the array whose first begins at this character."""
    gap = re.compile(r"\s*(?:,\s*|(\])\s*\Z)")
    line = 1 + text.count("\n", 0, at)
    while True:
        try:
            value, end = _DECODER.raw_decode(text, at)
        except (json.JSONDecodeError, RecursionError) as error:
            cause = getattr(error, "msg", "nested too deeply")
            raise Unreadable(
                getattr(error, "lineno", line), f"this is not JSON ({cause})"
            ) from None
        yield line, value
        if not (after := gap.match(text, end)):
            raise Unreadable(line, "expected a comma after this item, or the array's end")
        if after[1]:
            return
        line, at = line + text.count("\n", at, after.end()), after.end()


def _from_json(records: Iterable[tuple[int, object]], names: list[str]) -> Table:
    table, keys, plain = Table([], [], []), dict[str, str](), dict[str, str]()
    for line, record in records:
        if isinstance(record, list) and all(map(str.isdecimal, names)):
            record = {str(i): value for i, value in enumerate(record, 1)}
        if isinstance(record, Exception):
            cause = getattr(record, "msg", "nested too deeply")
            table.faults.append((line, f"expected one JSON object on each line ({cause})"))
        elif not isinstance(record, dict):
            table.faults.append((line, f"expected a JSON object, found {ascii(record):.60}"))
        else:
            for key in record.keys() - plain.keys():
                plain[key] = plain_name(key)
                keys.setdefault(plain[key], key)
            values = {plain[key]: value for key, value in record.items()}
            try:
                cells = tuple([_json_cell(values.get(name), name) for name in names])
                table.rows.append(Row(line, cells))
            except ValueError as error:
                table.faults.append((line, str(error)))
    if keys and (absent := [name for name in names if name not in keys]):
        found = ", ".join(map(ascii, sorted(keys.values())[:10]))
        raise Unreadable(1, f"no record has the key {absent[0]!r}, only {found:.200}")
    return table


def _json_cell(value: object, name: str) -> str:
    if isinstance(value, bool):
        return json.dumps(value)
    if value is None or value != value:  # null and NaN both stand for a missing value
        return ""
    if not isinstance(value, str) or re.search("[\ud800-\udfff]", value):
        raise ValueError(f"expected text or a number for {name!r}, found {ascii(value):.60}")
    return value.strip()

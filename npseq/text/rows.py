"""What the readers of tables give, and how they match a column's name."""

from typing import NamedTuple


class Row(NamedTuple):
    line: int
    cells: tuple[str, ...]  # stripped, and "" where one is missing. An empty row has none


class Table(NamedTuple):
    rows: list[Row]
    faults: list[tuple[int, str]]  # (line, problem) for each row that could not be read
    notes: list[str]  # what else was passed over
    titles: tuple[str, ...] = ()  # of columns that were asked for by number, if they have any


class Unreadable(Exception):
    """No row can be read. The arguments are the line and the problem."""


class NoHeader(ValueError):
    """A table does not name its columns. `options` would read it by their numbers."""

    options: tuple[str, ...] = ()


def plain_name(name: str) -> str:
    """Letter case, spacing and quotation marks do not tell columns apart."""
    return " ".join(name.strip().strip('"').replace("_", " ").split()).casefold()

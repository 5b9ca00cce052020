"""Read plain text. Every refusal of a data file is a ValueError that names the file and line."""

import codecs
import gzip
import io
import warnings
import zlib
from collections.abc import Iterator
from os import PathLike

FilePath = str | PathLike[str]

MOST_LISTED = 20  # bad rows whose faults are spelled out

# How the files begin that are taken for text by mistake
_NOT_TEXT = {
    b"PK\3\4": "an Excel workbook or another zip archive; save it as CSV UTF-8, or unpack it",
    b"\xd0\xcf\x11\xe0": "an old Excel or Word file; save it as CSV UTF-8 or as plain text",
    b"PAR1\x15": "a Parquet file; export it as CSV or JSON Lines",
    b"\x1f\x8b": "compressed with gzip; unpack it, or give it a name that ends in .gz",
    b"BZh91AY": "compressed with bzip2; unpack it",
    b"\xfd7zXZ": "compressed with xz; unpack it",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it",
}


class DataWarning(UserWarning):
    """Something about a file that its owner should know, though the work goes on."""


def warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=2)


def error_at(path: FilePath, line: int, problem: str) -> ValueError:
    return ValueError(f"{path}, line {line}: {problem}")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def refuse_or_list(path: FilePath, faults: list[tuple[int, str]], skip: bool) -> None:
    """Refuse the first of these (line, problem), or with `skip` say which rows are passed over."""
    faults = sorted(faults)
    if faults and not skip:
        line, problem = faults[0]
        rows = counted(len(faults), "bad row")
        raise error_at(path, line, f"{problem} (--skip-bad-rows passes over {rows})")
    for line, problem in faults[:MOST_LISTED]:
        warn(f"{path}, line {line}: passed over: {problem}")
    if rest := [str(line) for line, _ in faults[MOST_LISTED:]]:
        warn(f"{path}: passed over {counted(len(rest), 'more bad row')}: lines {', '.join(rest)}")


def suffix_of(path: FilePath) -> str:
    """ "csv" for reviews.CSV and for reviews.csv.gz."""
    return str(path).lower().removesuffix(".gz").rpartition(".")[2]


def open_bytes(path: FilePath) -> io.BufferedIOBase:
    return gzip.open(path) if str(path).lower().endswith(".gz") else open(path, "rb")  # noqa: SIM115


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
        try:
            data = file.read1(1 << 16)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise error_at(name, done + 1, "this is not a whole gzip file") from None
        for signature, kind in _NOT_TEXT.items():
            if not done and data.startswith(signature):
                raise error_at(name, 1, f"this is {kind}")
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
    with open_bytes(path) as file:
        text = "".join(map("".join, stream_lines(file, encoding, path)))
    if not text or text.isspace():
        raise error_at(path, 1, "the file is empty")
    return text


def read_lines(path: FilePath, encoding: str = "utf-8") -> list[tuple[int, str]]:
    """(line number, stripped line) for each line that is not blank."""
    return lines_of(read_text(path, encoding))


def lines_of(text: str) -> list[tuple[int, str]]:
    lines = map(str.strip, text.split("\n"))
    return [(number, line) for number, line in enumerate(lines, 1) if line]

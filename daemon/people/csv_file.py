"""Reads the header and rows of a CSV file as spreadsheets save it. Raises `Invalid`."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import webencodings

from daemon.model.errors import Invalid

_SEPARATORS = ",;\t|"
_LINES_ABOVE_THE_HEADER = 20
_MOST_COLUMNS = 20_000
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class Row(NamedTuple):
    line: int
    cells: list[str]
    fault: str = ""
    """Why it has no cells."""


class CsvFile(NamedTuple):
    header: Row
    rows: Iterator[Row]
    """Those below the header that are not empty."""
    skipped: int
    """How many lines above the header hold something, such as a title."""


def simplified(heading: str) -> str:
    """Return a heading without what people vary: `E-Mail` and `email` are the same."""
    return re.sub(r"[\W_]", "", heading).casefold()


def read_csv(raw: bytes, encoding: str, first_column: str) -> CsvFile:
    """Read a file whose header is the first line with a cell `first_column`."""
    lines = io.StringIO(_decoded(raw, encoding), newline="").readlines()
    for index, line in enumerate(islice(lines, _LINES_ABOVE_THE_HEADER)):
        if separator := _separator_of(line, first_column):
            rows = _rows(lines, index, separator)
            titles = [each for each in lines[:index] if simplified(each) not in ("", "sep")]
            if (header := next(rows)).fault:
                raise Invalid(f"line {header.line}: {header.fault}")
            return CsvFile(header, rows, len(titles))
    raise Invalid(f'there is no header line with a column "{first_column}"')


def _decoded(raw: bytes, encoding: str) -> str:
    if raw.startswith(_WORKBOOKS):
        raise Invalid("this is a workbook, not CSV; save it as CSV UTF-8")
    try:
        # A byte-order mark overrides the encoding, which covers Excel's "Unicode Text".
        text: str = webencodings.decode(raw, encoding, errors="strict")[0]
    except LookupError:
        raise Invalid("is not known; try one such as windows-1252", "encoding") from None
    except UnicodeDecodeError as error:
        line = len(error.object[: error.start + 1].splitlines())
        raise Invalid(
            f"line {line} is not in {encoding}; save the file as CSV UTF-8, or name its encoding, "
            "as in --encoding windows-1252"
        ) from None
    if "\0" in text:
        raise Invalid("it holds NUL bytes; save it as CSV UTF-8, or give --encoding utf-16")
    return text


def _separator_of(line: str, first_column: str) -> str | None:
    """Return the separator that makes a header of this line, with the most cells."""
    split = {each: line.split(each, _MOST_COLUMNS) for each in _SEPARATORS}
    fitting = [each for each in split if first_column in map(simplified, split[each])]
    return max(fitting, key=lambda each: len(split[each]), default=None)


def _rows(lines: list[str], start: int, separator: str) -> Iterator[Row]:
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
    while (line := start + reader.line_num + 1) <= len(lines):
        try:
            cells = next(reader)
        except csv.Error as error:
            yield Row(line, [], f"{error}; is a quotation mark missing or stray?")
            continue
        if len(cells) > _MOST_COLUMNS:
            raise Invalid(f"line {line} has more than {_MOST_COLUMNS:,} cells")
        if any(map(str.strip, cells)):
            yield Row(line, cells)

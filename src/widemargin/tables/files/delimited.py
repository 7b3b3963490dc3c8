"""Splitting text into rows of cells."""

import contextlib
import csv
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from widemargin.tables.table import check_size
from widemargin.tables.table.numbers import is_number

# In order of preference. The comma is last, since it is the likeliest to be part of a value.
_SEPARATORS = "\t;|,"
_WHOLLY_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_LINED_UP = re.compile(r" *(?=[^\t]*(\.|  ))([-\d.e?]+ +){2,}[-\d.e?]+ *(?=\t)")
_SAMPLE_LINES = 200

csv.field_size_limit(2**31 - 1)


class Row(NamedTuple):
    line: int
    cells: list[str]


def split_rows(text: str, given: str | None, prose: bool = False, usual: str = "") -> tuple[list[Row], str]:
    """The lines that have something on them, and the separator: " " for any spaces, or "\\n" for one column."""
    lines = text.split("\n")
    separator = given or _find_separator(lines, prose, usual)
    check_size(len(lines), text.count(separator) // len(lines) + 1 if separator != " " else 1)
    return [row for row in _split(lines, separator) if lines[row.line - 1].strip(" ")], separator


def _find_separator(lines: list[str], is_prose: bool, usual: str) -> str:
    """The one that gives the most rows the same number of cells. `usual` is the training file's."""
    sample = [line for line in lines[:_SAMPLE_LINES] if line.strip() and not line.startswith(("# ", "```"))]

    def regularity(separator: str) -> float:
        widths = Counter(len(row.cells) for row in _records(sample, separator, strict=False))
        return max((n / widths.total() for width, n in widths.items() if width > 1), default=0)

    best = max(_SEPARATORS + usual.strip(), key=regularity)
    if is_prose and not (best == "\t" and regularity(best)):
        # A sentence has a space after its comma, and a row of cells has none.
        is_table = regularity(best) >= 0.9 and not sample[0].partition(best)[2].startswith(" ")
        return best if is_table else "\n"
    # In "1,5 2,5" the spaces separate, and in "1.5, 2.5" the commas do. Numbers may be lined up before a tab.
    if (numbers := _LINED_UP.match(last := "".join(sample[-1:]))) and not is_number(numbers[0]):
        return " "
    words = last.split()
    if regularity(best) >= 0.5 and not (best == "," and len(words) > 1 and all(map(is_number, words))):
        return best
    return " " if regularity(" ") >= 0.5 and (usual == " " or any(map(is_number, words))) else "\n"


def _split(lines: list[str], separator: str) -> list[Row]:
    with contextlib.suppress(csv.Error):
        rows = [] if separator == "\n" else list(_records(lines, separator, strict=True))
        cells = (cell for row in rows for cell in row.cells)
        if rows and not (separator == "\t" and any("\n" in cell and "\t" in cell for cell in cells)):
            return rows
    # Tab-separated files often have no quoting, so that a quotation mark is just text.
    if separator in "\t\n":
        return [Row(at, list(map(_unquoted, line.split(separator)))) for at, line in enumerate(lines, 1)]
    rows = list(_records(lines, separator, strict=False))
    for row in (row for row in rows if any("\n" in cell for cell in row.cells)):
        try:
            next(_records(lines[row.line - 1 :], separator, strict=True))
        except csv.Error:
            raise ValueError(f"line {row.line} opens a quotation mark that is not closed.") from None
    return rows


def _records(lines: list[str], separator: str, strict: bool) -> Iterator[Row]:
    ended = (f"{line.expandtabs(1).strip() if separator == ' ' else line}\n" for line in lines)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=strict)
    start = 1
    for cells in reader:
        yield Row(start, list(map(str.strip, cells)))
        start = reader.line_num + 1


def _unquoted(cell: str) -> str:
    found = _WHOLLY_QUOTED.fullmatch(cell.strip())
    return (found[1].replace('""', '"') if found else cell).strip()

"""Tables of numbers, such as the book's testSet.txt."""

import csv
import re
from array import array
from typing import NamedTuple

import numpy as np

from widemargin.arrays import Vector
from widemargin.libsvm.fields import NUMBER, parse_number, quoted

_SEPARATORS = "\t;|"
# A spreadsheet's #N/A or #DIV/0! is a faulty cell, not a comment.
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/?[AV]\b).*")
_ONLY_NUMBERS = re.compile(r'(?=.*\d)[-+\d.eE\s",;|]+')
_GROUPED_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")


class Table(NamedTuple):
    numbers: Vector
    header: list[str] | None


class _Row(NamedTuple):
    line: int
    cells: list[str]


def parse_table(text: str) -> Table:
    """Empty rows, # comments and titles above the table are skipped."""
    lines = _COMMENT.sub("", text).replace("\N{MINUS SIGN}", "-").split("\n")
    filled = {at: line for at, line in enumerate(lines, start=1) if line.strip(f' ,"\xa0{_SEPARATORS}')}
    if not filled:
        raise ValueError("found no rows of numbers.")
    # The first row of plain numbers shows the layout. With no such row, the last has a fault to report.
    sample = next((at for at, line in filled.items() if _ONLY_NUMBERS.fullmatch(line)), max(filled))
    separator = _separator(filled[sample])
    width = len(_split(sample, filled[sample], separator).cells)
    rows = [_split(at, line, separator) for at, line in filled.items()]
    n_headings = _count_headings(rows, width, separator)
    if n_headings == len(rows):
        raise ValueError("found no rows of numbers.")
    numbers = _numbers(rows[n_headings:], width, separator)
    return Table(numbers, _header(rows[n_headings - 1], width, separator) if n_headings else None)


def _separator(line: str) -> str:
    line = line.strip()
    for separator in _SEPARATORS:
        if separator in line:
            return separator
    # In "1,5 2,5" the spaces separate; in "1.5, 2.5" the commas do.
    return "," if "," in line and not re.search(r"[^\s,]\s+[^\s,]", line) else " "


def _split(at: int, line: str, separator: str) -> _Row:
    if separator == " ":
        return _Row(at, [cell.strip('"') for cell in line.split()])
    try:
        cells = [
            cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        ]
    except csv.Error as error:
        raise ValueError(f"line {at}: {error}.") from None
    while cells and not cells[-1]:
        cells.pop()
    return _Row(at, cells)


def _count_headings(rows: list[_Row], width: int, separator: str) -> int:
    for position, row in enumerate(rows):
        if not _is_heading(row.cells, width):
            return position
        # This is the header, so text below it is a fault. Split at spaces, a title can be as wide by chance.
        if len(row.cells) == width and separator != " ":
            return position + 1
    return len(rows)


def _is_heading(cells: list[str], width: int) -> bool:
    """Whether this is a title or a header. A faulty first row must be reported, not skipped as one."""
    is_number = [NUMBER.fullmatch(cell.replace(",", ".")) is not None for cell in cells]
    if len(cells) != width:
        return not any(is_number[:1]) and 2 * sum(is_number) <= len(cells)
    return not any(is_number) and not any(cell.lower().lstrip("+-") in ("nan", "inf") for cell in cells)


def _header(row: _Row, width: int, separator: str) -> list[str] | None:
    """The column names in the last row above the numbers, unless it is a title."""
    if len(row.cells) > width and separator != " ":
        raise ValueError(f"line {row.line} names {len(row.cells)} columns, but the rows below fill {width}.")
    if len(row.cells) != width:
        return None
    if not row.cells[0]:
        raise ValueError(f"line {row.line}: column 1 has no name. If it numbers the rows, remove it.")
    return row.cells


def _numbers(rows: list[_Row], width: int, separator: str) -> Vector:
    cells = [cell for row in rows for cell in row.cells]
    # Some comma cannot be a thousands separator, and no number has a decimal point.
    has_decimal_commas = (
        separator != ","
        and any("," in cell and not _GROUPED_THOUSANDS.fullmatch(cell) for cell in cells)
        and not any("." in cell for cell in cells)
    )
    numbers = array("d")
    for row in rows:
        if len(row.cells) != width:
            raise ValueError(f"line {row.line}: the number of columns is {len(row.cells)}, not {width}.")
        for column, cell in enumerate(row.cells, start=1):
            if "," in cell and not has_decimal_commas and NUMBER.fullmatch(cell.replace(",", "")):
                raise ValueError(
                    f"line {row.line}: the comma in {quoted(cell)} is ambiguous. "
                    "Write numbers with a decimal point and no thousands separator."
                )
            spelled = cell.replace(",", ".") if has_decimal_commas else cell
            numbers.append(parse_number(spelled, f"line {row.line}: column {column}"))
    return np.array(numbers).reshape(-1, width)

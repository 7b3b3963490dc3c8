"""Tables of numbers, such as the book's testSet.txt."""

import csv
import re
from array import array

import numpy as np

from widemargin.arrays import Vector
from widemargin.libsvm.fields import NUMBER, parse_number, quoted

_SEPARATORS = "\t;|"
_ONLY_NUMBERS = re.compile(r'(?=.*\d)[-+\d.eE\s",;|]+')
_GROUPED_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")


def parse_table(text: str) -> Vector:
    """The numbers as a matrix. Empty rows, # comments and a title or header above the numbers are skipped."""
    lines = [(number, line.partition("#")[0]) for number, line in enumerate(text.split("\n"), start=1)]
    lines = [(number, line) for number, line in lines if line.strip(f' ,"\xa0{_SEPARATORS}')]
    if not lines:
        raise ValueError("found no rows of data.")
    # The first row of plain numbers shows the layout. With no such row, the last has a fault to report.
    model_number, model_line = next((item for item in lines if _ONLY_NUMBERS.fullmatch(item[1])), lines[-1])
    separator = _separator(model_line)
    rows = [(number, _cells(line, separator, number)) for number, line in lines]
    width = len(_cells(model_line, separator, model_number))
    rows = [row for row in rows if row[0] >= model_number or not _is_heading(row[1], width)]
    decimal_comma = separator != "," and _has_decimal_commas([cell for _, cells in rows for cell in cells])

    numbers = array("d")
    for number, cells in rows:
        if len(cells) != width:
            raise ValueError(
                f"line {number}: found {len(cells)} columns, but line {model_number} has {width}."
            )
        for column, cell in enumerate(cells, start=1):
            spelled = cell.replace(",", ".") if decimal_comma else cell
            if "," in spelled:
                raise ValueError(
                    f"line {number}: the comma in {quoted(cell)} is ambiguous. "
                    "Write numbers with a decimal point and no thousands separator."
                )
            numbers.append(parse_number(spelled, f"line {number}: column {column}"))
    return np.array(numbers).reshape(len(rows), width)


def _separator(line: str) -> str:
    line = line.strip()
    for separator in _SEPARATORS:
        if separator in line:
            return separator
    # In "1,5 2,5" the spaces separate; in "1.5, 2.5" the commas do.
    return "," if "," in line and not re.search(r"[^\s,]\s+[^\s,]", line) else " "


def _cells(line: str, separator: str, number: int) -> list[str]:
    if separator == " ":
        return [cell.strip('"') for cell in line.split()]
    try:
        cells = [
            cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        ]
    except csv.Error as error:
        raise ValueError(f"line {number}: {error}.") from None
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_heading(cells: list[str], width: int) -> bool:
    """Whether this is a title or a header. A faulty first row must be reported, not skipped as one."""
    is_number = [NUMBER.fullmatch(cell.replace(",", ".")) is not None for cell in cells]
    return not any(is_number) or (len(cells) != width and not is_number[0])


def _has_decimal_commas(cells: list[str]) -> bool:
    """Whether some comma cannot be a thousands separator, and no number has a decimal point."""
    with_comma = (cell for cell in cells if "," in cell)
    return any(not _GROUPED_THOUSANDS.fullmatch(cell) for cell in with_comma) and not any(
        "." in cell for cell in cells
    )

"""Reading a column as numbers, however they are written."""

import contextlib
import re
import unicodedata
import warnings
from collections import Counter
from typing import NamedTuple

import numpy as np

from widemargin.arrays import Indices, Vector
from widemargin.libsvm.fields import NUMBER, quoted
from widemargin.tables.cells import stands_for_no_number, tidy
from widemargin.tables.table import Table

_WRITTEN = re.compile(
    r"(?P<before>[-+]?) ?(?P<currency>[$€£¥₹]?) ?(?P<sign>[-+]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?(?:[eE][-+]?\d+)?)"
    r"(?P<after>-?) ?(?P<unit>[%$€£¥₹]|°?[^\W\d_]{1,8}(?:/[^\W\d_]{1,4})?(?:(?<=m)[23])?|°)?",
    re.IGNORECASE,
)
_GROUPED = {
    mark: re.compile(rf"[1-9]\d{{0,2}}(?:[{groupers}]\d{{3}})+(?:[{mark}]\d*)?")
    for mark, groupers in [(".", ",' "), (",", ".' ")]
}
_ONLY_PLAIN = re.compile(r"[-+0-9.eE\n]*")
# A point that cannot be a thousands separator.
_DECIMAL_POINT = re.compile(r"\.(?!\d{3}$)|^[-+]?(0|\d{4,})?\.", re.MULTILINE)
# "5k" beside "500" is not 5 beside 500.
_MULTIPLIERS = frozenset(["%", "k", "K", "M", "B", "bn"])


class Numbers(NamedTuple):
    values: Vector
    """NaN at blanks and strays."""
    strays: Indices
    """The rows that hold neither a number nor a blank."""
    unit: str = ""
    decimal: str | None = None
    """The decimal mark, if the file or the user settled it."""


class _Written(NamedTuple):
    """A cell's value if the decimal mark is a point, and if it is a comma."""

    with_point: float | None
    with_comma: float | None
    unit: str

    @property
    def mark(self) -> str | None:
        """The decimal mark that this cell proves."""
        return "," if self.with_point is None else "." if self.with_comma is None else None


def is_number(cell: str) -> bool:
    return _parse(cell) is not None


def read_numbers(table: Table, column: int, usual_decimal: str | None = None) -> Numbers:
    """`usual_decimal` settles cells such as 1,234 if neither the user nor the table does."""
    cells = table.columns[column]
    if cells.dtype != object:
        return _finite(cells.astype(np.float64))
    joined = "\n".join(cells)
    if _ONLY_PLAIN.fullmatch(joined) and ("." not in joined or _DECIMAL_POINT.search(joined)):
        with contextlib.suppress(ValueError):
            return _finite(np.where(cells == "", np.nan, cells).astype(np.float64))

    counts = Counter(cells.tolist())
    parsed = {cell: written for cell in counts if (written := _parse(cell))}
    units = Counter[str]()
    for cell, written in parsed.items():
        units[written.unit] += counts[cell]
    unit = units.most_common(1)[0][0] if units else ""
    accepted = {unit} if unit in _MULTIPLIERS else {unit, ""}
    parsed = {cell: written for cell, written in parsed.items() if written.unit in accepted}
    is_mostly_numbers = 2 * len(parsed) >= len(counts)
    decimal = _decimal_mark(table, column, parsed, usual_decimal) if is_mostly_numbers else None
    values = {cell: np.nan if stands_for_no_number(cell) else np.inf for cell in counts.keys() - parsed}
    for cell, written in parsed.items():
        value = written.with_point if (written.mark or decimal) != "," else written.with_comma
        values[cell] = np.inf if value is None else value
    return _finite(np.array([values[cell] for cell in cells.tolist()]))._replace(unit=unit, decimal=decimal)


def in_training_unit(numbers: Numbers, name: str, unit: str, usual: float | None) -> Vector:
    """A later file's values, for a column that training saw in `unit` and with values around `usual`."""
    values = numbers.values
    if numbers.unit and unit and numbers.unit.casefold() != unit.casefold():
        raise ValueError(f"{quoted(name)} is in {numbers.unit}, but in training it was in {unit}.")
    change = f"{quoted(name)} is in {numbers.unit}. In training it had no unit."
    if {numbers.unit, unit} == {"%", ""} and not np.isnan(values).all():
        if unit:
            change = f"{quoted(name)} has no unit. In training it was in %."
        # A workbook holds 45% as 0.45 and exports it as 45%, whereas a person may type 45.
        converted = values * 100 if unit else values / 100
        if usual is not None and np.nanmean(abs(converted - usual)) < np.nanmean(abs(values - usual)):
            warnings.warn(f"{change} Going by the training values, 45% is taken to equal 0.45.", stacklevel=2)
            return converted
        warnings.warn(f"{change} 45% is taken to equal 45.", stacklevel=2)
    elif numbers.unit and not unit:
        warnings.warn(change, stacklevel=2)
    return values


def _finite(values: Vector) -> Numbers:
    strays = np.flatnonzero(np.isinf(values))
    values[strays] = np.nan
    return Numbers(values, strays)


def _parse(cell: str) -> _Written | None:
    if len(cell) > 400:
        return None
    text = unicodedata.normalize("NFKC", tidy(cell)).replace("\N{MINUS SIGN}", "-")
    is_bracketed = text.startswith("(") and text.endswith(")")
    found = _WRITTEN.fullmatch(text[1:-1] if is_bracketed else text)
    if not found:
        return None
    sign = "-" * is_bracketed + found["before"] + found["sign"] + found["after"]
    with_point, with_comma = (_value(sign, found["digits"], mark) for mark in ".,")
    if with_point is None and with_comma is None:
        return None
    return _Written(with_point, with_comma, found["currency"] + (found["unit"] or ""))


def _value(sign: str, digits: str, mark: str) -> float | None:
    if _GROUPED[mark].fullmatch(digits):
        digits = re.sub(rf"[^\d{mark}]", "", digits)
    elif mark == "," and "." in digits:
        return None
    text = sign + digits.replace(mark, ".")
    return float(text) if NUMBER.fullmatch(text) else None


def _decimal_mark(table: Table, column: int, parsed: dict[str, _Written], usual: str | None) -> str | None:
    """The user's word counts first, then the column's other cells, then the other columns."""
    if table.reading.decimal:
        return table.reading.decimal
    marks = {written.mark for written in parsed.values() if written.mark}
    unclear = [cell for cell, w in parsed.items() if not w.mark and w.with_point != w.with_comma]
    if unclear and not marks:
        marks = _marks_in(table) or ({usual} if usual else set())
    if len(marks) == 1:
        return marks.pop()
    if not unclear:
        return None
    # 1.234 is what it seems, unless it stands among whole numbers as 1.234 would among 987 and 65.
    has_hundreds = any(
        w.with_point == w.with_comma and 100 <= abs(w.with_point or 0) < 1000 for w in parsed.values()
    )
    if not marks and not any("," in cell for cell in unclear) and not (has_hundreds and len(unclear) > 2):
        return None
    row = table.texts(column).index(unclear[0])
    raise ValueError(
        f"{table.point_at(column, row)}, which is {parsed[unclear[0]].with_point:g} with a decimal point and "
        f"{parsed[unclear[0]].with_comma:g} with a decimal comma. Add --decimal point or --decimal comma."
    )


def _marks_in(table: Table) -> set[str]:
    """The decimal marks of the columns of numbers, going by a sample of each."""
    marks = set()
    for cells in table.columns[:50]:
        if cells.dtype == object:
            sample = [_parse(cell) for cell in set(cells[:200].tolist())]
            if 2 * sample.count(None) < len(sample):
                marks |= {written.mark for written in sample if written and written.mark}
    return marks

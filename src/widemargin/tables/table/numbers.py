"""Reading a column as numbers, however they are written."""

import contextlib
import re
import unicodedata
from statistics import mode
from typing import NamedTuple

import numpy as np

from widemargin.arrays import Indices, Vector
from widemargin.libsvm.fields import NUMBER
from widemargin.tables.table import Table
from widemargin.tables.table.cells import stands_for_no_number, tidy

BOUND = re.compile(r"^([<>]=?|[≤≥]) ?|(?<=\d)\+$")
# With a space, as in 300 K, the letter is a unit.
MULTIPLIER = re.compile(r"(?<=\d)([kKMB]|bn)$")

_DURATION = re.compile(r"(?:(-?\d{1,9}) days?,? \+?)?(?:(\d{1,9}):)?(\d{1,9}):([0-5]\d(?:\.\d+)?)")
_WRITTEN = re.compile(
    r"(?P<before>[-+]?) ?(?P<currency>[A-Z]{0,2}[$€£¥₹₩₽]|(?:USD|EUR|GBP|CHF)(?= )|) ?(?P<sign>[-+]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?(?:[eE][-+]?\d+)?)"
    r"(?P<after>-?) ?(?P<unit>[%$€£¥₹]|°?[^\W\d_]{1,8}(?:/[^\W\d_]{1,4})?(?:(?<=m)[23])?|°)?",
    re.IGNORECASE,
)
_GROUPED = {
    ".": re.compile(r"[1-9]\d{0,2}(([,' ]\d{3})+|(,\d\d)+,\d{3})(\.\d*)?"),
    ",": re.compile(r"[1-9]\d{0,2}([.' ]\d{3})+(,\d*)?"),
}
_ONLY_PLAIN = re.compile(r"[-+0-9.eE\n]*")
# A point that cannot be a thousands separator.
_DECIMAL_POINT = re.compile(r"\.(?!\d{3}$)|^[-+]?(0|\d{4,})?\.", re.MULTILINE)
_FACTORS = {"%": 0.01, "k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9, "bn": 1e9}


class Numbers(NamedTuple):
    # NaN at blanks, and at the `unparsed` rows, which hold neither a number nor a blank.
    values: Vector
    unparsed: Indices
    unit: str = ""
    # The decimal mark, if the file or the user settled it.
    decimal: str | None = None


def is_number(cell: str) -> bool:
    return bool(_parse(BOUND.sub("", cell))[0])


def read_numbers(table: Table, column: int, usual_decimal: str | None = None, short: bool = True) -> Numbers:
    """`usual_decimal` is the last resort for 1,234. With `short`, <0.4, 4.6M and 58:26 are read for their values."""
    cells = table.columns[column]
    if cells.dtype != object:
        return _finite(cells.astype(np.float64))
    # Most columns have only digits, and one mark that cannot be a thousands separator.
    has_commas = "," in (joined := "\n".join(cells)) and not re.search(r"\.|,(?!\d)", joined)
    comma = "," if has_commas and table.reading.decimal != "." else None
    joined = joined.replace(comma or ".", ".")
    if _ONLY_PLAIN.fullmatch(joined) and ("." not in joined or _DECIMAL_POINT.search(joined)):
        with contextlib.suppress(ValueError):
            plain = np.array([float(cell or "nan") for cell in joined.split("\n")]).reshape(len(cells))
            return _finite(plain)._replace(decimal=comma)
    written = {cell: (_parse_short if short else _parse)(cell) for cell in dict.fromkeys(cells)}
    unit = mode([written[cell][1] for cell in cells if written[cell][0]] or [""])
    # A bare number has its column's unit. But 5 beside 500% is not 5%, and 25M beside 30F is no quantity.
    bare = {cell for cell in written if unit not in _FACTORS and not MULTIPLIER.search(cell)}
    parsed = {
        cell: by for cell, (by, its) in written.items() if by and (its == unit or (not its and cell in bare))
    }
    decimal = _decimal_mark(table, column, parsed, usual_decimal) if 2 * len(parsed) >= len(written) else None
    values = {cell: by_mark.get(decimal or ".", max(by_mark.values())) for cell, by_mark in parsed.items()}
    return look_up(table, column, dict.fromkeys(written) | values)._replace(unit=unit, decimal=decimal)


def look_up(table: Table, column: int, values: dict[str, float | None]) -> Numbers:
    """A column, from the value of each of its cells. One that has none is blank or unparsed."""
    is_blank = stands_for_no_number if table.reading.blanks is None else "".__eq__
    values |= {cell: np.nan if is_blank(cell) else np.inf for cell, value in values.items() if value is None}
    return _finite(np.array([values[cell] for cell in table.texts(column)]))


def _finite(values: Vector) -> Numbers:
    return Numbers(np.where(np.isinf(values), np.nan, values), np.flatnonzero(np.isinf(values)))


def _parse_short(cell: str) -> tuple[dict[str, float], str]:
    if duration := _DURATION.fullmatch(cell):
        return dict.fromkeys(".,", np.array(duration.groups("0"), float) @ [86400, 3600, 60, 1]), "s"
    number, suffix, *_ = *MULTIPLIER.split(BOUND.sub("", cell)), ""
    by_mark, unit = _parse(number)
    return {mark: value * _FACTORS.get(suffix, 1) for mark, value in by_mark.items()}, unit


def _parse(cell: str) -> tuple[dict[str, float], str]:
    """A cell's value by each decimal mark that fits it, and its unit."""
    text = unicodedata.normalize("NFKC", tidy(cell)).replace("\u2212", "-") if len(cell) <= 400 else ""
    if not (found := _WRITTEN.fullmatch(f"-{text[1:-1]}" if text[:1] + text[-1:] == "()" else text)):
        return {}, ""
    sign, digits, by_mark = found["before"] + found["sign"] + found["after"], found["digits"], {}
    for mark, grouped in _GROUPED.items():
        bare = re.sub(rf"[^\d{mark}]", "", digits) if grouped.fullmatch(digits) else digits
        if (mark == "." or "." not in bare) and NUMBER.fullmatch(plain := sign + bare.replace(mark, ".")):
            by_mark[mark] = float(plain)
    return by_mark, found["currency"] + (found["unit"] or "")


def _decimal_mark(table: Table, column: int, parsed: dict[str, dict], usual: str | None) -> str | None:
    """The user's option counts first, then the column's other cells, then a sample of the other columns."""
    if table.reading.decimal:
        return table.reading.decimal
    marks = {min(by_mark) for by_mark in parsed.values() if len(by_mark) == 1}
    unclear = [cell for cell, by_mark in parsed.items() if len(set(by_mark.values())) > 1]
    if unclear and not marks:
        for cells in (cells for cells in table.columns[:50] if cells.dtype == object):
            sample = [_parse(cell)[0] for cell in set(cells[:200])]
            marks |= {min(each) for each in sample if len(each) == 1 and 2 * sample.count({}) < len(sample)}
        marks = marks or set(usual or "")
    if len(marks) == 1:
        return marks.pop()
    # 1.234 has a decimal point, unless it is among whole numbers such as 987, where it may mean 1234.
    has_hundreds = any(100 <= abs(by["."]) < 1000 for by in parsed.values() if by.get(".") == by.get(","))
    if not unclear or not (marks or "," in "".join(unclear) or (has_hundreds and len(unclear) > 2)):
        return None
    raise ValueError(
        f"{table.point_at(column, unclear[0])}, which is {parsed[unclear[0]]['.']:g} with a decimal point and "
        f"{parsed[unclear[0]][',']:g} with a decimal comma. Add --decimal point or --decimal comma."
    )

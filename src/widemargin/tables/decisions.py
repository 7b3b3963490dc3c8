"""Deciding what each column holds."""

import re
import warnings
from typing import NamedTuple

import numpy as np

from widemargin.arrays import Vector
from widemargin.tables.cells import stands_for_no_number
from widemargin.tables.dates import is_date, read_dates
from widemargin.tables.features import (
    Category,
    Date,
    Feature,
    Number,
    Text,
    count_categories,
    counted,
    words_of,
)
from widemargin.tables.numbers import Numbers, read_numbers
from widemargin.tables.table import Table, listed

LEFT_OUT = "left out"

_NAMES_A_CODE = re.compile(
    r"(^|[\W_])(id|uuid|guid|zip|(zip|post|postal)[ _]?code)$|^(id[\W_].*|index|unnamed: 0)$|(?-i:[a-z]I[dD])$",
    re.IGNORECASE,
)
_MAY_NAME_A_SERIAL_NUMBER = re.compile(r"(id|number|code|key|phone|(\b|_)(no|nr)\.?|#)$", re.IGNORECASE)
_NAMES_A_TIME = re.compile(r"(\b|_)(year|month|week|day|hour|time|age)s?(\b|_)", re.IGNORECASE)
_NAMES_A_PERSON = re.compile(r"name$|address$|e-?mail$", re.IGNORECASE)
# Up to this many values are categories, however few the rows.
_FEW_VALUES = 20


class Decision(NamedTuple):
    column: str
    kind: str
    detail: str
    feature: Feature | None = None


def decide(
    table: Table, column: int, kind: str | None, scaled: bool, match_case: bool, alone: bool
) -> Decision:
    """`kind` is the user's choice, if any. A column that is `alone` is all there is to learn from."""
    name = table.names[column]
    if kind == LEFT_OUT:
        return Decision(name, LEFT_OUT, "as asked")
    if kind == "date" or (kind is None and _holds_dates(table, column)):
        days, order = read_dates(table, column)
        return _quantity(Date.fit(table, column, days, order, scaled), "date", days, [order or ""], kind)
    numbers = read_numbers(table, column) if kind in (None, "number") else None
    if numbers and (kind or holds_numbers(table, column, numbers)):
        if not kind and not alone and _is_serial_number(table, name, numbers.values):
            return Decision(name, LEFT_OUT, "an identifier: it numbers the rows")
        if kind or not _NAMES_A_CODE.search(name) or np.nansum(numbers.values % 1):
            number = Number.fit(table, column, numbers, numbers.decimal, scaled)
            notes = [numbers.unit and f"in {numbers.unit}", "decimal commas" * (numbers.decimal == ",")]
            return _quantity(number, "number", numbers, notes, kind)
        numbers = None
    decision = _words(table, column, kind, match_case, alone)
    if (
        numbers
        and len(numbers.strays)
        and 2 * len(numbers.strays) <= np.count_nonzero(table.columns[column] != "")
    ):
        if decision.kind == LEFT_OUT:
            return decision._replace(detail=f"{decision.detail}, not all of them numbers")
        if not np.isnan(numbers.values).all():
            warnings.warn(
                f"{table.point_at(column, numbers.strays[0])}, so the column is read as {decision.kind}, "
                "though most of it is numbers. --number would take such cells as blanks.",
                stacklevel=2,
            )
    return decision


def holds_numbers(table: Table, column: int, numbers: Numbers) -> bool:
    """Whether the cells that are not numbers are too few, or of too few kinds, to be the column's real contents."""
    values = numbers.values[~np.isnan(numbers.values)]
    n_stray_kinds = len(set(table.columns[column][numbers.strays].tolist()))
    return len(values) > 0 and (
        len(values) >= 19 * len(numbers.strays) or len(np.unique(values)) >= 5 * n_stray_kinds
    )


def counts_rows(values: Vector) -> bool:
    """Whether these are consecutive whole numbers, in any order."""
    return len(values) >= _FEW_VALUES and bool((np.diff(np.sort(values)) == 1).all())


def _is_serial_number(table: Table, name: str, values: Vector) -> bool:
    # A data frame saves its row labels so, with gaps where rows were dropped: in Parquet, and in CSV under no name.
    if name == "__index_level_0__":
        return True
    is_unnamed = table.has_header and name == "column 1"
    if counts_rows(values):
        return not _NAMES_A_TIME.search(name)
    all_differ = len(np.unique(values)) == len(values) >= _FEW_VALUES
    may_be_serial = is_unnamed or _MAY_NAME_A_SERIAL_NUMBER.search(name) is not None
    return all_differ and not (values % 1).any() and may_be_serial


def _holds_dates(table: Table, column: int) -> bool:
    if table.columns[column].dtype != object:
        return False
    sample = [
        cell for cell in list(dict.fromkeys(table.texts(column)))[:12] if not stands_for_no_number(cell)
    ]
    return 3 * sum(map(is_date, sample)) >= 2 * len(sample) > 0


def _quantity(number: Number, kind: str, numbers: Numbers, notes: list[str], asked: str | None) -> Decision:
    lowest, highest = np.nanmin(numbers.values), np.nanmax(numbers.values)
    if lowest == highest and not asked and not len(numbers.strays):
        return Decision(number.name, LEFT_OUT, "it has only one value")
    if n_blanks := int(np.isnan(numbers.values).sum()):
        notes.append(f"{counted(n_blanks, 'blank')} filled with the median, {number.show(number.fill or 0)}")
    span = f"{number.show(lowest)} to {number.show(highest)}"
    scaling = "standardised" if (number.centre, number.scale) != (0, 1) else ""
    return Decision(number.name, kind, ", ".join(filter(None, [span, scaling, *notes])), number)


def _words(table: Table, column: int, kind: str | None, match_case: bool, alone: bool) -> Decision:
    name = table.names[column]
    counts = count_categories(table, column, match_case)
    values = [value for value, _ in counts.most_common() if value]
    n_filled = len(table) - counts[""]
    if not kind:
        if len(counts) == 1:
            return Decision(name, LEFT_OUT, "it has only one value" if values else "it is empty")
        n_words = np.mean(
            [len(words_of(value)) if " " in value or not value.isascii() else 1 for value in values[:500]]
        )
        are_many = len(values) > _FEW_VALUES or len(values) == len(table) > 4
        mostly_differ = are_many and 2 * len(values) > n_filled
        is_prose = n_words >= (3 if mostly_differ else 5) and not _NAMES_A_PERSON.search(name)
        if are_many and (is_prose or (alone and mostly_differ and n_words > 1)):
            kind = "text"
        elif mostly_differ:
            return Decision(name, LEFT_OUT, f"an identifier: {len(values):,} values in {n_filled:,} cells")
    if kind == "text":
        text = Text.fit(table, column)
        return Decision(name, "text", f"TF-IDF of {counted(text.width, 'word')}", text)
    category = Category.fit(table, column, match_case)
    notes = [f"{counted(len(values), 'value')}: {listed(values, 4)}"]
    if category.is_partial:
        notes.append(f"the commonest {category.width:,} kept")
    if counts[""]:
        notes.append(f"{counted(counts[''], 'blank')} as one more")
    if not match_case and len(count_categories(table, column, True)) > len(counts):
        notes.append("letter case ignored")
    return Decision(name, "category", "; ".join(notes), category)

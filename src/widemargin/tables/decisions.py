"""Deciding what each column holds."""

import re
import warnings
from collections import Counter
from typing import NamedTuple

import numpy as np

from widemargin.arrays import Vector
from widemargin.libsvm.fields import NUMBER
from widemargin.tables.cells import category_key, stands_for_no_number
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
from widemargin.tables.numbers import BOUND, Numbers, read_numbers
from widemargin.tables.table import Table, listed

LEFT_OUT = "left out"

# Whole numbers look the same whether they measure or label, so there alone a name has a say.
_NAMES_A_CODE = re.compile(r"(?i)((^|[\W_])(g?u?u?id|zip\d?|(zip|post)?code)|(?-i:[a-z]I[dD]))$|^id[\W_]")
_NAMES_ROWS = re.compile(
    r"(?i)((^|[\W_])(n[or]|number|key|phone)\.?|#|^(index|idx|row))$|^unnamed: 0|^__index"
)
_NAMES_A_UNIT = re.compile(r"[_ (\[]\w{1,3}[)\]]?$")
_LIST_OF_NUMBERS = re.compile(rf"\[?(?=.*\.\d.*\.\d)({NUMBER.pattern}[ ,]+){{2,}}{NUMBER.pattern}\]?")
# Up to this many values are categories, however few the rows.
_FEW_VALUES = 20


class Decision(NamedTuple):
    column: str
    kind: str
    detail: str
    feature: Feature | None = None


def decide(
    table: Table, column: int, kind: str | None, scaled: bool, match_case: bool, alone: bool, is_sorted: bool
) -> Decision:
    """`kind` is the user's choice, if any. A column that is `alone` is all there is to learn from.

    `is_sorted` says that the rows of each class stand together.
    """
    name = table.names[column]
    if kind == LEFT_OUT:
        return Decision(name, LEFT_OUT, "as asked")
    if kind == "date" or (kind is None and _holds_dates(table, column)):
        days, order = read_dates(table, column)
        return _quantity(Date.fit(table, column, days, order, scaled), "date", days, [order or ""], kind)
    numbers = read_numbers(table, column) if kind in (None, "number") else None
    if numbers and (kind or holds_numbers(table, column, numbers)):
        if not kind and not alone and _numbers_the_rows(table, column, numbers.values, is_sorted):
            return Decision(name, LEFT_OUT, "an identifier: it numbers the rows. --number would use it")
        if kind or not (
            are_codes(table, column) or (_NAMES_A_CODE.search(name) and not np.nansum(numbers.values % 1))
        ):
            notes = [numbers.unit and f"in {numbers.unit}", "decimal commas" * (numbers.decimal == ",")]
            return _quantity(
                Number.fit(table, column, numbers, numbers.decimal, scaled), "number", numbers, notes, kind
            )
    decision = _words(table, column, kind, match_case, alone)
    if numbers and 0 < len(numbers.strays) <= np.isfinite(numbers.values).sum():
        warnings.warn(
            f"{table.point_at(column, numbers.strays[0])}, so the column is read as {decision.kind}, "
            "though most of it is numbers. --number would take such cells as blanks.",
            stacklevel=2,
        )
    return decision


def holds_numbers(table: Table, column: int, numbers: Numbers) -> bool:
    """Whether words, such as None or <1, are too few or of too few kinds to be the column's real contents."""
    cells = table.texts(column) if table.columns[column].dtype == object else []
    words = [
        cell for cell, value in zip(cells, numbers.values.tolist(), strict=False) if value != value and cell
    ]
    kinds = {cell for cell in set(words) if category_key(cell)}
    n_words, values = sum(cell in kinds for cell in words), numbers.values[~np.isnan(numbers.values)]
    n_bounds = sum(map(bool, map(BOUND.match, set(cells))))
    if n_bounds and len(np.unique(values)) <= min(2 * n_bounds, 4):
        return False
    return len(values) > 0 and (len(values) >= 19 * n_words or len(np.unique(values)) >= 5 * len(kinds))


def are_codes(table: Table, column: int) -> bool:
    """Whether numbers that recur would lose something of their spelling: 02134, or 1.10 beside 1.1."""
    cells = set(table.texts(column)) if table.columns[column].dtype == object else set()
    if len(cells) <= _FEW_VALUES and any(
        re.search(r"\.\d*[1-9]0+$", c) and c.rstrip("0") in cells for c in cells
    ):
        return True
    return 2 * len(cells) <= len(table) and any(re.fullmatch(r"0\d{2,}", cell) for cell in cells)


def counts_rows(values: Vector) -> bool:
    """Whether these are consecutive whole numbers, in any order."""
    return len(values) >= _FEW_VALUES and bool((np.diff(np.sort(values)) == 1).all())


def _numbers_the_rows(table: Table, column: int, values: Vector, is_sorted: bool) -> bool:
    name = table.names[column]
    if len(values) < 5 or (values % 1).any() or len(np.unique(values)) < len(values):
        return False
    # Rows that were dropped leave gaps.
    is_counter = values[0] in (0, 1) and np.diff(values).min() > 0 and np.median(np.diff(values)) == 1
    is_unnamed = name == "column 1" and (table.has_header or (is_counter and len(values) >= _FEW_VALUES))
    if is_unnamed or _NAMES_ROWS.search(name) or _NAMES_A_CODE.search(name):
        return True
    if is_counter and not _NAMES_A_UNIT.search(name) and not is_sorted:
        warnings.warn(f"{name!r} counts up the rows. If that is all it does, add --ignore.", stacklevel=2)
    # There it would give the class away.
    return is_counter and not _NAMES_A_UNIT.search(name) and is_sorted


def _holds_dates(table: Table, column: int) -> bool:
    cells = list(dict.fromkeys(table.texts(column)))[:12] if table.columns[column].dtype == object else []
    sample = [cell for cell in cells if not stands_for_no_number(cell)]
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
    name, counts = table.names[column], count_categories(table, column, match_case)
    values, n_filled = [value for value, _ in counts.most_common() if value], len(table) - counts[""]
    if not kind and len(values) > _FEW_VALUES and all(map(_LIST_OF_NUMBERS.fullmatch, values[:5])):
        raise ValueError(
            f"{table.point_at(column, 0)}, which is several numbers. See --separator and --text."
        )
    if not kind and (len(values) > _FEW_VALUES or len(values) == len(table) > 4):
        texts = [words_of(value) for value in values[:2000]]
        is_prose = np.mean(
            [len(words) * (" " in v or not v.isascii()) for v, words in zip(values, texts, strict=False)]
        ) >= (2 if alone else 5)
        mostly_differ = (
            2 * len(values) > n_filled and 10 * sum(counts[v] for v in values if counts[v] >= 5) < n_filled
        )
        is_row_name = table.has_header and name == "column 1" and len(values) == len(table) and not alone
        if not is_row_name and (is_prose or (mostly_differ and _share_words(texts))):
            kind = "text"
        elif mostly_differ:
            return Decision(name, LEFT_OUT, f"an identifier: {len(values):,} values in {n_filled:,} cells")
    if kind == "text":
        text = Text.fit(table, column)
        return Decision(name, "text", f"TF-IDF of {counted(text.width, 'word')}", text)
    category = Category.fit(table, column, match_case)
    if category.width == 1 and not kind:
        return Decision(name, LEFT_OUT, "it has only one value" if values else "it is empty")
    counts = count_categories(table, column, category.match_case)
    values = [value for value, _ in counts.most_common() if value]
    notes = [f"{counted(len(values), 'value')}: {listed(values, 4)}"]
    notes += [f"the commonest {category.width:,} kept"] * category.is_partial
    notes += [f"{counted(counts[''], 'blank')} as one more"] * bool(counts[""])
    return Decision(name, "category", "; ".join(notes), category)


def _share_words(texts: list[list[str]]) -> bool:
    """Whether most have a word that some others have too, as descriptions do and codes do not."""
    counts = Counter(
        word for words in texts for word in set(words) if word[0].isalpha() and not word[-1].isdigit()
    )
    shared = {
        word
        for word, count in counts.items()
        if 2 < count < 0.9 * len(texts) and (len(word) > 2 or not word.isascii())
    }
    return 2 * sum(not shared.isdisjoint(words) for words in texts) > len(texts)

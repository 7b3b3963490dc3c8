"""Inferring each column's type: number, date, category, text, or an identifier to leave out."""

import re
import warnings
from collections import Counter
from itertools import filterfalse, islice
from typing import NamedTuple

import numpy as np

from widemargin.arrays import Array, Vector
from widemargin.tables.features import Category, Date, Feature, Number, Text, counted, words_of
from widemargin.tables.table import Table, listed
from widemargin.tables.table.cells import category_key, stands_for_no_number
from widemargin.tables.table.dates import is_date, read_dates
from widemargin.tables.table.numbers import BOUND, Numbers, is_number, read_numbers

LEFT_OUT = "left out"

# The values cannot show whether whole numbers are quantities or codes, so for them the column's name is used.
_NAMES_A_CODE = re.compile(r"(?i)((^|[\W_])((gu|uu)?id|zip\d?|(zip|post)?code)|(?-i:[a-z]I[dD]))$|^id[\W_]")
_NAMES_ROWS = re.compile(r"(?i)((^|[\W_])(n[or]|number|key|phone)\.?|#)$|^(index$|__index|unnamed: 0)")
_NAMES_A_UNIT = re.compile(r"[_ (\[]\w{1,3}[)\]]?$")
_LIST_OF_NUMBERS = re.compile(r"\[?(?=.*\.\d.* .*\.\d)(-?[\d.e]++([-+]\d++)?(,? +|\]?$)){3,}")
# Up to this many values are categories, however few the rows.
_FEW_VALUES = 20


class ColumnDecision(NamedTuple):
    column: str
    kind: str
    detail: str
    feature: Feature | None = None


def decide(
    table: Table, at: int, kind: str | None, scaled: bool, match_case: bool, alone: bool, sorts: bool = False
) -> ColumnDecision:
    """`kind` is the user's choice, `alone` marks the only feature column, and `sorts` rows sorted by class."""
    if kind == LEFT_OUT:
        return ColumnDecision(table.names[at], LEFT_OUT, "as asked")
    if kind == "date" or (kind is None and _holds_dates(table.columns[at])):
        days, order = read_dates(table, at)
        return _quantity(Date.fit(table, at, days, order, scaled), days, [order or ""], kind)
    name, numbers = table.names[at], read_numbers(table, at) if kind in (None, "number") else None
    if numbers and (kind or holds_numbers(table, at, numbers)):
        if not kind and not alone and _numbers_the_rows(table, name, numbers.values, sorts):
            return ColumnDecision(name, LEFT_OUT, "an identifier: it numbers the rows. --number would use it")
        if kind or not _NAMES_A_CODE.search(name) or _measures(name, numbers.values):
            notes = [numbers.unit and f"in {numbers.unit}", "decimal commas" * (numbers.decimal == ",")]
            return _quantity(Number.fit(table, at, numbers, numbers.decimal, scaled), numbers, notes, kind)
    decision = _words(table, at, kind or _kind_of_words(table, at, alone), match_case, kind)
    known = numbers.values[~np.isnan(numbers.values)] if numbers else np.empty(0)
    if numbers and 0 < len(numbers.unparsed) <= len(known) and len(set(known)) > 2:
        cause = f"{table.point_at(at, numbers.unparsed[0])}, so the column is not read as numbers"
        warnings.warn(f"{cause}. --number would take such cells as blanks.", stacklevel=2)
    return decision


def holds_numbers(table: Table, column: int, numbers: Numbers) -> bool:
    """Whether these are quantities, with words too few or of too few kinds to be the column's real contents."""
    cells, is_number = table.columns[column], ~np.isnan(numbers.values)
    n_values = len(np.unique(numbers.values[is_number]))
    if cells.dtype != object or not n_values:
        return n_values > 0
    # Among values that recur, 02134, 1.10 beside 1.1, <1 beside 1 and words all indicate categories.
    distinct = set(cells[:10_000]) if 2 * n_values <= is_number.sum() else set()
    few = distinct if n_values <= _FEW_VALUES else set()
    has_twins = any(re.search(r"\.\d*[1-9]0+$", cell) and cell.rstrip("0") in few for cell in few)
    has_words = 19 * len(numbers.unparsed) > is_number.sum() or (n_values < 5 and any(map(BOUND.search, few)))
    if has_twins or (few and has_words) or re.search(r"(?m)^0\d\d+$", "\n".join(distinct)):
        return False
    words = [count for cell, count in Counter(cells[~is_number]).items() if category_key(cell)]
    return bool(is_number.sum() >= 19 * sum(words)) or n_values >= 5 * len(words)


def _measures(name: str, values: Vector) -> bool:
    """Whether a column such as "lines of code" is a quantity. Real codes recur, are sequential or have one width."""
    gaps, steps = np.diff(np.unique(known := values[~np.isnan(values)])), np.diff(known)
    is_mostly_new, has_fractions = 2 * len(gaps) > len(known), bool((known % 1).any())
    if has_fractions or not is_mostly_new or not re.search(r"(?i)(?<![a-z])(number|code)$", name):
        return has_fractions
    is_one_width = known.min() >= 1000 and known.max() < 10 ** len(f"{known.min():.0f}")
    return not (np.median(gaps) == 1 or 0 < steps.min() < steps.max() or is_one_width)


def _numbers_the_rows(table: Table, name: str, values: Vector, is_sorted: bool) -> bool:
    if len(values) < 5 or (values % 1).any() or len(np.unique(values)) < len(values):
        return False
    # Rows that were dropped leave gaps.
    counts_up = values[0] in (0, 1) and np.diff(values).min() > 0 and np.median(np.diff(values)) == 1
    is_unnamed = name == "column 1" and (table.has_header or (counts_up and len(values) >= _FEW_VALUES))
    if is_unnamed or _NAMES_ROWS.search(name) or _NAMES_A_CODE.search(name):
        return not _measures(name, values)
    if (may_number := counts_up and not _NAMES_A_UNIT.search(name)) and not is_sorted:
        warnings.warn(f"{name!r} counts up the rows. If that is all it does, add --ignore.", stacklevel=2)
    return may_number and is_sorted  # With rows sorted by class, a row number leaks the class.


def _holds_dates(cells: Array) -> bool:
    sample = set(islice(filterfalse(stands_for_no_number, cells), 30)) if cells.dtype == object else set()
    # Past 24:59, a clock gives a duration.
    are_dates = 5 * sum(map(is_date, sample)) >= 4 * len(sample) > 0
    return are_dates and not re.search(r"(?m)^(2[5-9]|[3-9]\d|\d{3,}):", "\n".join(cells))


def _quantity(number: Number, numbers: Numbers, notes: list[str], asked: str | None) -> ColumnDecision:
    lowest, highest = np.nanmin(numbers.values), np.nanmax(numbers.values)
    if lowest == highest and not asked and not len(numbers.unparsed):
        return ColumnDecision(number.name, LEFT_OUT, "it has only one value")
    if n_blanks := int(np.isnan(numbers.values).sum()):
        notes.append(f"{counted(n_blanks, 'blank')} filled with the median, {number.show(number.fill or 0)}")
    notes += [f"a 0/1 feature for each of {listed(number.words, 4)}"] * bool(number.words)
    scaling = "standardised" * ((number.centre, number.scale) != (0, 1))
    detail = ", ".join(filter(None, [f"{number.show(lowest)} to {number.show(highest)}", scaling, *notes]))
    return ColumnDecision(number.name, type(number).__name__.lower(), detail, number)


def _kind_of_words(table: Table, column: int, alone: bool) -> str:
    counts = Counter({cell: n for cell, n in Counter(table.texts(column)).items() if category_key(cell)})
    if len(values := list(counts)[:2000]) <= _FEW_VALUES and not len(values) == len(table) > 4:
        return "category"
    if all(map(_LIST_OF_NUMBERS.fullmatch, values[:5])):
        raise ValueError(f"{table.point_at(column, values[0])}, several numbers. See --separator and --text.")
    if table.has_header and table.names[column] == "column 1" and len(counts) == len(table) and not alone:
        return LEFT_OUT
    texts, have_spaces = list(map(words_of, values)), any(" " in v or not v.isascii() for v in values)
    mostly_differ = 2 * len(counts) > counts.total() > 10 * sum(n for n in counts.values() if n >= 5)
    if have_spaces and np.mean(list(map(len, texts))) >= (1.5 if alone and mostly_differ else 5):
        return "text"
    # Most descriptions have a word that some others have too. Codes do not.
    seen = Counter(word for words in texts for word in set(words) if re.fullmatch(r"\D{3,}|[^ -~]+", word))
    shared = {word for word, count in seen.items() if 2 < count < 0.9 * len(texts)}
    are_descriptions = 2 * sum(not shared.isdisjoint(words) for words in texts) > len(texts)
    return "category" if not mostly_differ else "text" if are_descriptions else LEFT_OUT


def _words(table: Table, column: int, kind: str, match_case: bool, asked: str | None) -> ColumnDecision:
    if kind == LEFT_OUT:
        option = "--number" if all(map(is_number, table.texts(column)[:5])) else "--text"
        detail = f"an identifier: most values differ. {option} would use it"
        return ColumnDecision(table.names[column], kind, detail)
    if kind == "text":
        text = Text.fit(table, column)
        return ColumnDecision(text.name, kind, f"TF-IDF of {counted(text.width, 'word')}", text)
    category, counts = Category.fit(table, column, match_case)
    values = [value for value, _ in counts.most_common() if value]
    if len(counts) == 1 and not asked:
        return ColumnDecision(category.name, LEFT_OUT, "it has only one value" if values else "it is empty")
    notes = [f"{counted(len(values), 'value')}: {listed(values, 4)}"]
    notes += [f"the commonest {category.width:,} kept"] * category.is_partial
    notes += [f"{counted(counts[''], 'blank')} as one more"] * bool(counts[""])
    return ColumnDecision(category.name, kind, "; ".join(notes), category)

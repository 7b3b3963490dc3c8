"""Stopping when the last column, which is the target by default, cannot be what the user wants predicted."""

import re

import numpy as np

from widemargin.libsvm.fields import quoted
from widemargin.tables.encoding.dataset import ColumnOptions
from widemargin.tables.features import count_categories
from widemargin.tables.files.reading import Data
from widemargin.tables.table import Table, listed
from widemargin.tables.table.dates import is_date
from widemargin.tables.table.numbers import is_number, read_numbers

_NAMES_AN_IDENTIFIER = re.compile(
    r"(^|[\W_])(id|uuid|guid|no\.?|nr\.?|key)$|(?-i:[a-z]I[dD])$", re.IGNORECASE
)
# Up to this many values may be classes, as under the name class_id.
_FEW_VALUES = 20


def check_default_target(data: Data, options: ColumnOptions) -> None:
    if not isinstance(data, Table) or options.target or options.task == "outliers" or len(data.names) < 2:
        return
    *others, name = data.names
    if cause := _unlikely(data.blanked(), len(others), options):
        raise ValueError(
            f"the target is the last column by default, but {quoted(name)} {cause}. Name the one to predict "
            f"with --target: {listed(others)}, or this one if it is meant."
        )


def _unlikely(table: Table, column: int, options: ColumnOptions) -> str | None:
    counts = count_categories(table, column, options.match_case)
    if len(table) > counts[""] > len(table) / 2:
        return f"is blank in {counts[''] / len(table):.0%} of the rows"
    if options.task or len(counts) <= 2:
        return None
    if _NAMES_AN_IDENTIFIER.search(table.names[column]) and len(counts) > min(_FEW_VALUES, len(table) / 2):
        return "is an identifier"
    values = [value for value in counts if value]
    if all(map(is_date, values[:10])) and len(values) > _FEW_VALUES:
        return "is a date"
    if any(map(is_number, values[:10])):
        steps = np.diff(np.sort(read_numbers(table, column).values))
        return "numbers the rows" if len(table) >= _FEW_VALUES and (steps == 1).all() else None
    if len(values) > max(_FEW_VALUES, (len(table) - counts[""]) / 2):
        return "is an identifier or free text"
    return None

"""Stopping when the last column, which is the target by default, cannot be what the user wants predicted."""

import re
import warnings

import numpy as np

from widemargin.libsvm.fields import quoted
from widemargin.tables.decisions import LEFT_OUT, decide
from widemargin.tables.features import count_categories
from widemargin.tables.problem import Wishes
from widemargin.tables.reading import Data
from widemargin.tables.table import Table, listed

_NAMES_AN_IDENTIFIER = re.compile(r"(^|[\W_])(id|uuid|guid)$|(?-i:[a-z]I[dD])$", re.IGNORECASE)
# Up to this many values may be classes, as under the name class_id.
_FEW_VALUES = 20


def check_default_target(data: Data, wishes: Wishes) -> None:
    if not isinstance(data, Table) or wishes.target or wishes.task == "outliers" or len(data.names) < 2:
        return
    *others, name = data.names
    if cause := _unlikely(data, len(others), wishes):
        raise ValueError(
            f"the target is the last column by default, but {quoted(name)} {cause}. Name the one to predict "
            f"with --target: {listed(others)}, or this one if it is meant."
        )


def _unlikely(table: Table, column: int, wishes: Wishes) -> str | None:
    # Far enough apart to see any part of the file, and few enough to take no time.
    table = table.take(np.arange(len(table))[:: 1 + len(table) // 20_000])
    counts = count_categories(table, column, wishes.match_case)
    if len(table) > counts[""] > len(table) / 2:
        return f"is blank in {counts[''] / len(table):.0%} of the rows"
    if wishes.task or len(counts) <= 2:
        return None
    if _NAMES_AN_IDENTIFIER.search(table.names[column]) and len(counts) > min(_FEW_VALUES, len(table) / 2):
        return "is an identifier"
    with warnings.catch_warnings(action="ignore"):
        decision = decide(table, column, None, False, wishes.match_case, False)
    if decision.kind == LEFT_OUT and "identifier" in decision.detail:
        return "is an identifier"
    if decision.kind == "text" and 3 * len(counts) > len(table) - counts[""]:
        return "is free text"
    return "is a date" if decision.kind == "date" else None

"""Finding the table among a file's rows: its header, and the titles, units and totals around it."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from widemargin.libsvm.fields import quoted
from widemargin.tables.cells import category_key, name_key, stands_for_no_number
from widemargin.tables.dates import is_date
from widemargin.tables.delimited import Row
from widemargin.tables.numbers import is_number
from widemargin.tables.table import Reading, Table, distinct_names

_TOTAL = re.compile(r"((grand|sub) ?)?(totals?|sum|mean|average):?", re.IGNORECASE)
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 200, 40


class Expected(NamedTuple):
    """What is known of a file before it is read, from the options or from the model."""

    names: Sequence[str] = ()
    """Names that mark a row as the header."""
    width: int = 0
    """The number of columns in the training file."""
    is_prose: bool = False
    """Whether the model takes just one column, of free text."""


class _Evidence(NamedTuple):
    """How one row's cells compare with the rest of their columns."""

    numbers: list[str]
    n_words_among_numbers: int
    n_recurring: int
    """Words that their column has elsewhere."""
    n_novel: int
    """Words that are new to a column of few values."""


class _Body:
    """A sample of the rows below the header, against which a doubtful row is judged."""

    def __init__(self, rows: list[Row], width: int) -> None:
        rows = rows[:_SAMPLE_ROWS] + rows[_SAMPLE_ROWS :: len(rows) // _SAMPLE_ROWS + 1]
        self.rows = [row for row in rows if len(row.cells) >= width]
        self.columns = [
            column for column in range(width) if min(column, width - 1 - column) < _SAMPLE_COLUMNS / 2
        ]
        self.is_numeric = {column: self._is_numeric(column) for column in self.columns}

    def _is_numeric(self, column: int) -> bool:
        cells = [row.cells[column] for row in self.rows[:40] if not stands_for_no_number(row.cells[column])]
        return 2 * sum(map(_is_quantity, cells)) >= len(cells) > 0

    def judge(self, row: Row) -> _Evidence:
        numbers, n_words, n_recurring, n_novel = [], 0, 0, 0
        for column in self.columns:
            cell = row.cells[column] if column < len(row.cells) else ""
            if stands_for_no_number(cell) or cell.lower().lstrip("+-") == "inf":
                continue
            if _is_quantity(cell):
                numbers.append(cell)
            elif self.is_numeric[column]:
                n_words += 1
            else:
                others = [
                    category_key(other.cells[column]) for other in self.rows if other.cells != row.cells
                ]
                if category_key(cell) in others:
                    n_recurring += 1
                elif 0 < 2 * len(set(others)) <= len(others):
                    n_novel += 1
        return _Evidence(numbers, n_words, n_recurring, n_novel)


def _is_quantity(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def find_table(rows: list[Row], reading: Reading, expected: Expected, separator: str | None) -> Table:
    """`separator` is None for a workbook."""
    word = "line" if separator else "row"
    rows = [row for row in rows if any(row.cells)]
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    width = max(widths, key=lambda count: (widths[count], count), default=1)
    rows = [row for row in rows if not _is_comment(row.cells, width)]
    if not rows:
        raise ValueError("found no rows.")
    while width > max(expected.width, 1) and not any(any(row.cells[width - 1 :]) for row in rows):
        width -= 1

    def skip(row: Row, what: str) -> None:
        warnings.warn(
            f"skipped {word} {row.line}, {what}: {quoted(' '.join(row.cells).strip())}.", stacklevel=2
        )

    body, known = _Body(rows[1:], width), set(map(name_key, expected.names))
    titles = []
    while len(rows) > 1 and not _names_most(rows[0], known) and _is_title(rows[0], width, body):
        titles.append(rows.pop(0))
    body = _Body(rows[1:], width)
    has_header = reading.header
    if has_header is None:
        has_header = _is_header(rows, body, known, default=bool(known) or not expected.width)
    if titles and not has_header and separator != " " and _may_name_columns(titles[-1], rows[0], width):
        raise ValueError(
            f"{word} {titles[-1].line} names {len(titles[-1].cells)} columns, but the rows below have {width}."
        )
    header = rows.pop(0) if has_header else Row(0, [""] * width)
    if has_header and rows and _is_second_heading(rows[0], body):
        if len(set(rows[0].cells) - {""}) > len(set(header.cells) - {""}):
            titles.append(header)
            header = rows.pop(0)
        else:
            skip(rows.pop(0), "which looks like units")
    for title in titles:
        skip(title, "above the table")
    while len(rows) > 1 and (what := _footer(rows, width, body)):
        skip(rows.pop(), what)
    for row in rows:
        if row.cells == header.cells:
            skip(row, "which repeats the header")
        elif len(row.cells) != width and (len(row.cells) < width or any(row.cells[width:])):
            raise ValueError(f"{word} {row.line}: the number of columns is {len(row.cells)}, not {width}.")
    if any(header.cells[width:]) or len(header.cells) < width:
        raise ValueError(
            f"{word} {header.line} names {len(header.cells)} columns, but the rows below have {width}."
        )
    rows = [row for row in rows if row.cells != header.cells]
    if not rows:
        raise ValueError("found a header but no rows. If that is the only row of data, add --no-header.")
    columns = list(np.array([row.cells[:width] for row in rows], object).T)
    lines = np.array([row.line for row in rows])
    return Table(distinct_names(header.cells[:width]), columns, lines, word, has_header, reading)


def _is_comment(cells: list[str], width: int) -> bool:
    if not cells[0].startswith(("#", "```")) or not category_key(cells[0]) or width == 1:
        return False
    return len(cells) != width or (cells[0].startswith("# ") and not any(cells[1:]))


def _names_most(row: Row, known: set[str]) -> bool:
    return 2 * len(known.intersection(map(name_key, row.cells))) > len(known) > 1


def _is_title(row: Row, width: int, body: _Body) -> bool:
    """A faulty first row must be reported, not skipped as a title."""
    filled = [cell for cell in row.cells if cell]
    if len(row.cells) >= width and not any(row.cells[width:]) and 2 * len(filled) > width:
        return False
    if (
        is_number(filled[0])
        or stands_for_no_number(filled[0])
        or 2 * sum(map(is_number, filled)) > len(filled)
    ):
        return False
    return not body.judge(row).n_recurring


def _may_name_columns(title: Row, first: Row, width: int) -> bool:
    return (
        title.line == first.line - 1
        and len(title.cells) != width
        and len(title.cells) > 1
        and all(title.cells)
    )


def _is_header(rows: list[Row], body: _Body, known: set[str], default: bool) -> bool:
    """`default` decides when every column is free text, or when there is one row of words."""
    first = rows[0]
    if any(name_key(cell) in known for cell in first.cells if not is_number(cell)) or _names_most(
        first, known
    ):
        return True
    numbers, n_words, n_recurring, n_novel = body.judge(first)
    if not numbers:
        return n_words + n_novel > n_recurring or (default and not n_recurring)
    if n_recurring or len(rows) == 1:
        return False
    # Columns can be named by numbers, such as years or wavelengths, or 0, 1, 2 as pandas names them.
    if len(first.cells) > 2 and first.cells == list(map(str, range(len(first.cells)))):
        return True
    are_names = _is_series(numbers) and not _is_series(body.judge(rows[1]).numbers)
    return n_words > len(numbers) or (n_words + n_novel > 0 and are_names)


def _is_series(cells: list[str]) -> bool:
    try:
        steps = np.diff(np.array(cells, np.float64))
    except ValueError:
        return False
    return bool(
        (len(steps) > 0 and (steps == 1).all())
        or (len(steps) > 2 and abs(np.sign(steps).sum()) == len(steps))
    )


def _is_second_heading(row: Row, body: _Body) -> bool:
    numbers, n_words, n_recurring, _ = body.judge(row)
    is_dashes = set(row.cells) <= {"", "-"} and any(body.is_numeric.values())
    return (
        not numbers
        and not n_recurring
        and (n_words > 1 or is_dashes or n_words == len(set(row.cells) - {"", "-"}) > 0)
    )


def _footer(rows: list[Row], width: int, body: _Body) -> str | None:
    """What the last row is, unless it is data."""
    last = rows[-1]
    filled = [cell for cell in last.cells if cell]
    if width == 1 or _is_quantity(filled[0]):
        return None
    if _TOTAL.fullmatch(filled[0]) and not body.judge(last).n_recurring and body.judge(last).numbers:
        return "which sums up the table"
    stands_apart = len(last.cells) == 1 or last.line > rows[-2].line + 1
    if len(filled) == 1 and stands_apart and not body.judge(last).n_recurring:
        return "below the table"
    return None

"""Reading a column of dates or times as days since 1970."""

import contextlib
import re
from datetime import UTC, date, datetime

import numpy as np

from widemargin.tables.cells import stands_for_no_number, tidy
from widemargin.tables.numbers import Numbers
from widemargin.tables.table import Table

DAY_FIRST, MONTH_FIRST = "day first", "month first"

_ISO = re.compile(r"\d{4}-\d\d-\d\d.*")
_IN_FIGURES = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(\d{4}|\d\d)")
_CLOCK = re.compile(
    r"(?:^|,? |T)(\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)?(?: ?UTC|Z)?$", re.IGNORECASE
)
_TWO_PARTS = re.compile(r"\d+[-/., ]+\w|[a-z]{3,9}[-/., ]+\d", re.IGNORECASE)
_FORMATS = ["%Y %m %d", "%Y %m"] + [
    pattern.replace("%b", month)
    for pattern in ["%d %b %Y", "%b %d %Y", "%d %b %y", "%b %Y"]
    for month in ["%b", "%B"]
]


def is_date(cell: str) -> bool:
    return _days(cell, DAY_FIRST) is not None or _days(cell, MONTH_FIRST) is not None


def read_dates(table: Table, column: int, usual_order: str | None = None) -> tuple[Numbers, str | None]:
    """The days, and the order of day and month if it mattered. `usual_order` is the last resort for 01/02/2024."""
    cells = table.texts(column)
    distinct = dict.fromkeys(cells)
    order = _order(table, column, list(distinct), usual_order)
    days = {cell: _days(cell, order) for cell in distinct}
    unread = {cell for cell in distinct if days[cell] is None and not stands_for_no_number(cell)}
    strays = np.flatnonzero([cell in unread for cell in cells])
    return Numbers(np.array([days[cell] for cell in cells], np.float64), strays), order


def _order(table: Table, column: int, cells: list[str], usual: str | None) -> str | None:
    if table.reading.day_first is not None:
        return DAY_FIRST if table.reading.day_first else MONTH_FIRST
    dates = [found for cell in cells if (found := _IN_FIGURES.match(cell)) and is_date(cell)]
    proved = {DAY_FIRST for found in dates if int(found[1]) > 12 or found[2] == "."}
    proved |= {MONTH_FIRST for found in dates if int(found[3]) > 12}
    unclear = [found for found in dates if int(found[1]) != int(found[3])]
    if len(proved) == 1:
        return proved.pop()
    if not unclear or (usual and not proved):
        return usual
    raise ValueError(
        f"{table.point_at(column, table.texts(column).index(unclear[0].string))}, and the column does not settle "
        "whether the day or the month comes first. Add --day-first or --month-first."
    )


def _days(cell: str, order: str | None) -> float | None:
    if len(cell) > 50:
        return None
    text = tidy(cell)
    if _ISO.fullmatch(text):
        with contextlib.suppress(ValueError):
            moment = datetime.fromisoformat(text)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86400
    seconds = 0.0
    if clock := _CLOCK.search(text):
        hour = int(clock[1]) % 12 + 12 * (clock[4].lower() == "pm") if clock[4] else int(clock[1])
        seconds = 3600 * hour + 60 * int(clock[2]) + float(clock[3] or 0)
        text = text[: clock.start()]
        if not text:
            return seconds / 86400
    day = _day(text, order)
    return None if day is None else ((day - date(1970, 1, 1)).days * 86400 + seconds) / 86400


def _day(text: str, order: str | None) -> date | None:
    if found := _IN_FIGURES.fullmatch(text):
        formats = [("%m %d " if order == MONTH_FIRST else "%d %m ") + ("%Y" if len(found[4]) == 4 else "%y")]
    elif _TWO_PARTS.match(text) and not re.fullmatch(r"\d+[., ]\d+", text):
        formats = _FORMATS
    else:
        return None
    for pattern in formats:
        with contextlib.suppress(ValueError):
            return datetime.strptime(re.sub(r"[-/., ]+", " ", text), pattern).date()
    return None

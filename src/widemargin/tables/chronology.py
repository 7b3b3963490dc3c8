"""Telling whether a table's rows are in date order, and when each row was."""

import contextlib
import re
from typing import NamedTuple

import numpy as np

from widemargin.arrays import Vector
from widemargin.libsvm.fields import quoted
from widemargin.tables.dates import is_date, read_dates
from widemargin.tables.numbers import read_numbers
from widemargin.tables.table import Table

# Fewer steps than this may all go one way by chance, unless there are many rows to each.
_FEWEST_ROWS, _FEWEST_TIMES, _FEWEST_STEPS_OF_RUNS = 20, 4, 20
# Of the steps from one time to another. The rest are late entries, or the start of the next shop's rows.
_ONE_WAY_SHARE = 0.85
_PERIOD = re.compile(r"(\d{4})[-_ ]?[QWMH](\d\d?)|[QWMH](\d\d?)[-_/ ]?(\d{4})", re.IGNORECASE)
_NAMES_A_CLOCK = re.compile(
    r"(year|quarter|month|week|day|date|time|timestamp|period)([ _]?(no\.?|number|index|id))?", re.IGNORECASE
)
_NAMES_A_CODE = re.compile(r"(id|number|code|phone|account|\bno\.?)$", re.IGNORECASE)


class Chronology(NamedTuple):
    column: str
    times: Vector


def chosen_chronology(table: Table, name: str) -> Chronology:
    """For `--time`: any column of dates or numbers, in any order."""
    column = table.choose(name, "--time")
    times = _calendar(table, column)
    times = read_numbers(table, column).values if times is None else times
    if len(unknown := np.flatnonzero(np.isnan(times))):
        raise ValueError(
            f"{table.point_at(column, unknown[0])}, but --time needs a date or a number in every row."
        )
    if not np.ptp(times):
        raise ValueError(f"{quoted(table.names[column])} has one value, so --time cannot order the rows.")
    return Chronology(table.names[column], times)


def found_chronology(table: Table, target: str | None) -> Chronology | None:
    """The column of times that the rows are sorted by, in either direction. Of several, the finest."""
    found = []
    for column, name in enumerate(table.names if len(table) >= _FEWEST_ROWS else []):
        if name == target:
            continue
        # A column that cannot be read has been reported already, or was left out at the user's wish.
        with contextlib.suppress(ValueError):
            if (times := _times(table, column)) is not None and _is_in_order(times):
                # A blank is taken to lie between its neighbours.
                known = np.flatnonzero(~np.isnan(times))
                found.append(Chronology(name, np.interp(np.arange(len(times)), known, times[known])))
    return max(found, key=lambda each: len(np.unique(each.times)), default=None)


def _some_cells(table: Table, column: int) -> list[str]:
    cells = table.columns[column]
    return [str(cell).strip() for cell in cells[:: 1 + len(cells) // 9].tolist() if cell != ""]


def _calendar(table: Table, column: int) -> Vector | None:
    """The column as dates, or as periods such as 2024-Q1, if that is what it holds."""
    if table.columns[column].dtype != object or not (some := _some_cells(table, column)):
        return None
    if all(map(_PERIOD.fullmatch, some)):
        periods = (_PERIOD.fullmatch(cell.strip()) for cell in table.texts(column))
        return np.array(
            [100 * int(each[1] or each[4]) + int(each[2] or each[3]) if each else np.nan for each in periods]
        )
    return read_dates(table, column)[0].values if 2 * sum(map(is_date, some)) > len(some) else None


def _times(table: Table, column: int) -> Vector | None:
    name = table.names[column]
    try:
        some = [float(cell) for cell in _some_cells(table, column)]
    except ValueError:
        times = _calendar(table, column)
        is_of_day = times is not None and not (np.abs(times) > 1).any()
        return _if_sorted(times) if times is not None and is_of_day else times
    if some and all(map(_spells_a_time, some)) and not _NAMES_A_CODE.search(name):
        return read_numbers(table, column).values
    return _if_sorted(read_numbers(table, column).values) if _NAMES_A_CLOCK.fullmatch(name) else None


def _if_sorted(values: Vector) -> Vector | None:
    """A count that starts again, as the hour or the day of the month does, is no chronology."""
    steps = np.diff(values[~np.isnan(values)])
    return values if (steps >= 0).all() or (steps <= 0).all() else None


def _spells_a_time(number: float) -> bool:
    """A year, 202401, 20240131, or seconds or milliseconds since 1970."""
    if 1.1e9 < number < 2.2e9 or 1.1e12 < number < 2.2e12:
        return True
    return bool(re.fullmatch(r"(19\d|20[0-4])\d((0[1-9]|1[0-2])([0-2]\d|3[01])?)?\.0", str(number)))


def _is_in_order(times: Vector) -> bool:
    known = times[~np.isnan(times)]
    steps = np.diff(known)
    up, down = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if len(known) < 0.9 * len(times) or len(np.unique(known)) < _FEWEST_TIMES:
        return False
    one_way = float(max(up, down) / (up + down))
    return one_way >= (_ONE_WAY_SHARE if up + down >= _FEWEST_STEPS_OF_RUNS else 1)

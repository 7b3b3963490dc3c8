"""Telling whether a table's rows are in date order, and when each row was."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from widemargin.arrays import Vector
from widemargin.libsvm.fields import quoted
from widemargin.tables.table import Table, table_from
from widemargin.tables.table.dates import is_date, read_dates
from widemargin.tables.table.numbers import read_numbers

# With fewer rows, distinct times or changes of time than these, a column may be sorted by chance.
_FEWEST_ROWS, _FEWEST_TIMES, _FEWEST_STEPS_OF_RUNS = 20, 4, 20
_UNITS = ["year", "quarter", "month", "week", "date", "day", "hour", "time", "timestamp", "period"]
_NAMES_A_CLOCK = re.compile(rf"({'|'.join(_UNITS)})([ _]?(no\.?|number|index|id))?", re.IGNORECASE)
_NAMES_A_CODE = re.compile(r"(id|number|code|phone|account|\bno\.?)$", re.IGNORECASE)
# The first and the last of a year's months, weeks and days, and of a month's days.
_CYCLES = {(1, 12), (1, 52), (1, 53), (1, 365), (1, 366), (1, 31)}


@dataclass(frozen=True)
class TimeOrder:
    # Several where a date is spread over them, the largest unit first.
    columns: list[str]
    times: Vector

    @property
    def name(self) -> str:
        """As `--time` takes it."""
        return ",".join(self.columns)

    @property
    def count(self) -> int:
        return len(np.unique(self.times))

    def divided_by(self, name: str, part: Vector) -> "TimeOrder":
        ranks = np.unique(np.column_stack([self.times, part]), axis=0, return_inverse=True)[1]
        return TimeOrder([*self.columns, name], ranks.ravel().astype(float))


def chosen_time_order(table: Table, names: str, target: str | None) -> TimeOrder:
    """For `--time`: any column of dates or numbers, or the parts of a date, with the rows in any order."""
    given = [names] if table.find(names) is not None else names.split(",")
    columns = [table.choose(name.strip(), "--time") for name in given]
    if target in [table.names[column] for column in columns]:
        raise ValueError(f"{quoted(str(target))} is the target, so it cannot be --time.")
    values = {column: _in_every_row(table, column) for column in columns}
    if _spells_a_time(float(values[columns[-1]][0])):
        columns.reverse()
    if all(_unit(table, column) < len(_UNITS) for column in columns):
        columns.sort(key=lambda column: _unit(table, column))
    chosen = TimeOrder([table.names[columns[0]]], values[columns[0]])
    for column in columns[1:]:
        chosen = chosen.divided_by(table.names[column], values[column])
    if chosen.count == 1:
        raise ValueError(f"{quoted(chosen.name)} has one value, so --time cannot order the rows.")
    if chosen.count < _FEWEST_TIMES and _is_in_order(chosen.times):
        chosen = _with_smaller_units(table, chosen, target)
    return with_ties_broken(chosen)


def with_ties_broken(time_order: TimeOrder) -> TimeOrder:
    """Use a sorted file's row order as the time if its later half has one time, which would give a single fold."""
    times = time_order.times
    if np.quantile(times, 0.5, method="higher") < times.max() or not _is_sorted(times):
        return time_order
    return replace(time_order, times=np.arange(len(times)) * np.sign(times[-1] - times[0]))


def detect_time_order(table: Table, target: str | None) -> TimeOrder | None:
    """The times that the rows are sorted by, in either direction. Of several, the finest."""
    found = (each for each in ordering_times(table, target) if each.count >= _FEWEST_TIMES)
    return max(found, key=lambda each: each.count, default=None)


def ordering_times(table: Table, target: str | None) -> Iterator[TimeOrder]:
    """Each date that the rows are in order of, however few values it has."""
    for column, name in enumerate(table.names if len(table) >= _FEWEST_ROWS else []):
        # A column that cannot be read has been reported already, or was left out at the user's wish.
        with contextlib.suppress(ValueError):
            times = None if name == target else _times(table, column)
            if times is not None and (times := _filled(times)) is not None and _is_in_order(times):
                yield _with_smaller_units(table, TimeOrder([name], times), target)


def _with_smaller_units(table: Table, time_order: TimeOrder, target: str | None) -> TimeOrder:
    """A year is followed by its month, and that by its day, if the rows are in order of those too."""
    for column in sorted(range(len(table.names)), key=lambda column: _unit(table, column)):
        name, steps = table.names[column], np.diff(time_order.times)
        # Shops numbered 1 to 12 look like months, so a column with no unit is used only if times are too few.
        has_unit = _unit(table, column) < len(_UNITS)
        if name in (target, *time_order.columns) or not (has_unit or time_order.count < _FEWEST_TIMES):
            continue
        with contextlib.suppress(ValueError):
            part = _filled(_values(table, column))
            if part is None or not (has_unit or (part.min(), part.max()) in _CYCLES):
                continue
            # Steps are summed, not counted: within a year, the day of the month falls seldom but by a lot.
            within = np.diff(part)[steps == 0] * np.sign(np.sign(steps).sum())
            if within.sum() > 0.7 * np.abs(within).sum():
                time_order = time_order.divided_by(name, part)
    return time_order


def _unit(table: Table, column: int) -> int:
    """The column's place among the units of time, or the place after them."""
    if _within_a_year(table, column):
        return _UNITS.index("month")
    named = _NAMES_A_CLOCK.fullmatch(table.names[column])
    return _UNITS.index(named[1].casefold()) if named else len(_UNITS)


def _some_cells(table: Table, column: int) -> list[str]:
    cells = table.columns[column]
    return [str(cell).strip() for cell in cells[:: 1 + len(cells) // 9].tolist() if cell != ""]


def _within_a_year(table: Table, column: int) -> bool:
    """Whether the cells lack only a year to be dates, as March and Q1 do."""
    some = _some_cells(table, column)
    return bool(some) and all(
        cell[:1].isalpha() and is_date(f"{cell} 2000") and not is_date(cell) for cell in some
    )


def _calendar(table: Table, column: int) -> Vector | None:
    """The column as dates, if that is what it holds."""
    if table.columns[column].dtype != object or not (some := _some_cells(table, column)):
        return None
    if _within_a_year(table, column):
        dated = table_from({table.names[column]: [cell and f"{cell} 2000" for cell in table.texts(column)]})
        return read_dates(dated, 0)[0].values
    return read_dates(table, column)[0].values if 2 * sum(map(is_date, some)) > len(some) else None


def _values(table: Table, column: int) -> Vector:
    times = _calendar(table, column)
    return read_numbers(table, column).values if times is None else times


def _in_every_row(table: Table, column: int) -> Vector:
    if len(unknown := np.flatnonzero(np.isnan(values := _values(table, column)))):
        raise ValueError(
            f"{table.point_at(column, unknown[0])}, but --time needs a date or a number in every row."
        )
    return values


def _filled(times: Vector) -> Vector | None:
    """A blank is taken to lie between its neighbours, unless blanks are many."""
    known = np.flatnonzero(~np.isnan(times))
    return np.interp(np.arange(len(times)), known, times[known]) if len(known) >= 0.9 * len(times) else None


def _times(table: Table, column: int) -> Vector | None:
    """The column as times, or None. A value that cycles, as the hour or the month does, gives no order."""
    name = table.names[column]
    try:
        some = [float(cell) for cell in _some_cells(table, column)]
    except ValueError:
        if (times := _calendar(table, column)) is None:
            return None
        may_recur = _within_a_year(table, column) or not (np.abs(times) > 1).any()
    else:
        may_recur = not (some and all(map(_spells_a_time, some))) or bool(_NAMES_A_CODE.search(name))
        if may_recur and not _NAMES_A_CLOCK.fullmatch(name):
            return None
        times = read_numbers(table, column).values
    return times if not may_recur or _is_sorted(times) else None


def _is_sorted(values: Vector) -> bool:
    steps = np.diff(values[~np.isnan(values)])
    return bool((steps >= 0).all() or (steps <= 0).all())


def _spells_a_time(number: float) -> bool:
    """A year, 202401, 20240131, or seconds or milliseconds since 1970."""
    if 1.1e9 < number < 2.2e9 or 1.1e12 < number < 2.2e12:
        return True
    return bool(re.fullmatch(r"(19\d|20[0-4])\d((0[1-9]|1[0-2])([0-2]\d|3[01])?)?\.0", str(number)))


def _is_in_order(times: Vector) -> bool:
    """Whether two steps in three go one way. The others may be late entries, or the start of another series."""
    steps = np.sign(np.diff(times))
    lead, count = abs(steps.sum()), np.count_nonzero(steps)
    if count < _FEWEST_STEPS_OF_RUNS:
        return bool(0 < lead == count)
    # Among shuffled rows, the lead has a variance of at most a third of the steps.
    return bool(lead >= max(count / 3, 4 * np.sqrt(count / 3)))

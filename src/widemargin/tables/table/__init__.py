"""A table as it was read: named columns of cells that have not been interpreted yet."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from widemargin.arrays import Array, Indices
from widemargin.lazy import cached_property
from widemargin.libsvm.fields import quoted
from widemargin.tables.table.cells import name_key, spell, tidy

MAX_CELLS = 100_000_000


@dataclass(frozen=True)
class Reading:
    """What the user says about a file. Whatever is None is worked out from the file."""

    encoding: str = "UTF-8"
    separator: str | None = None
    header: bool | None = None
    sheet: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    first_index: int | None = None
    blanks: tuple[str, ...] | None = None
    # The rows between the header and the data, such as units. These are only ever worked out.
    headings: list[list[str]] | None = None


@dataclass(frozen=True, eq=False)
class Table:
    names: list[str]
    # Each is an array of strings (dtype object), or of numbers where the source says that they are numbers.
    columns: list[Array]
    # Where each row is in the source, counted from 1, and the source's word for that.
    lines: Indices
    line_word: str = "line"
    has_header: bool = True
    reading: Reading = Reading()
    # The lines that are in the table but hold no usable record, and why.
    faults: dict[int, str] = field(default_factory=dict)
    # The Arrow table that this came from, if any, which still has the columns' types.
    source: Any = None

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: Array) -> Self:
        return replace(self, columns=[column[rows] for column in self.columns], lines=self.lines[rows])

    def blanked(self, more: tuple[str, ...] | None = None) -> Self:
        """With the cells emptied that the user's markers, or these, name. -200 also names -200.0."""
        if not (blanks := (self.reading.blanks or ()) + (more or ())):
            return self
        is_blank = re.compile(
            "|".join(re.escape(each) + r"(\.0*|,00?)?" for each in blanks if each)
        ).fullmatch
        columns = list(self.columns)
        for at, cells in enumerate(columns):
            if any(found := [bool(cell and is_blank(cell)) for cell in self.texts(at)]):
                columns[at] = np.where(found, "" if cells.dtype == object else np.nan, cells)
        return replace(self, columns=columns, reading=replace(self.reading, blanks=blanks))

    def warn_of_lines(self, outcome: str, reasons: dict[int, str]) -> None:
        """Warn once for each reason that is not empty, with its lines."""
        for reason in filter(None, dict.fromkeys(reasons.values())):
            lines = sorted(line for line in reasons if reasons[line] == reason)
            warnings.warn(f"{outcome} {self.place(lines)}, {reason}.", stacklevel=2)

    def place(self, lines: Any) -> str:
        return f"{self.line_word}{'s' * (len(lines) > 1)} {listed(lines, 20, str)}"

    def texts(self, column: int) -> list[str]:
        cells = self.columns[column]
        return cells.tolist() if cells.dtype == object else list(map(spell, cells.tolist()))

    def point_at(self, column: int, where: int | str) -> str:
        """The start of a message about one cell: that in a row, or the first with this text."""
        row = self.texts(column).index(where) if isinstance(where, str) else where
        cell = spell(self.columns[column][row : row + 1].tolist()[0])
        return f"{self.line_word} {self.lines[row]}: {quoted(self.names[column])} has {quoted(cell)}"

    def find(self, name: str) -> int | None:
        """The column of this name or, failing that, the only one that is spelled much like it."""
        return self._by_name.get(name, self._by_name.get(f" {name_key(name)}"))

    def parts(self, name: str) -> list[int]:
        """The columns that a column of lists became."""
        is_list = f"{name}[1]" in self._by_name and name not in self._by_name
        return [at for at, each in enumerate(self.names) if is_list and each.startswith(f"{name}[")]

    def choose(self, given: str, option: str) -> int:
        """The column that a user means. Positions count from 1, or back from -1."""
        if (found := self.find(given)) is not None:
            return found
        count, position = len(self.names), int(given) if given.removeprefix("-").isdecimal() else 0
        if 0 < abs(position) <= count:
            return position - 1 if position > 0 else count + position
        choices = f"one of {listed(self.names)}, or " * self.has_header + f"a position from 1 to {count}"
        raise ValueError(f"there is no column {quoted(given)}. Give {option} {choices}.")

    @cached_property
    def _by_name(self) -> dict[str, int]:
        """Columns by name, and by each unique `name_key`. A space before a key keeps it from equalling a name."""
        counts = Counter(keys := [f" {name_key(name)}" for name in self.names])
        by_key = {key: column for column, key in enumerate(keys) if counts[key] == 1}
        return by_key | {name: column for column, name in enumerate(self.names)}


def listed(texts: Sequence[Any], limit: int = 12, show: Any = quoted) -> str:
    more = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(show(str(text)) for text in texts[:limit]) + more


def distinct_names(header: Sequence[str]) -> list[str]:
    """A name for every column: a missing one is its position, and a repeated one is numbered."""
    names, seen = [], Counter[str]()
    for position, cell in enumerate(header, start=1):
        seen[name := tidy(cell) or f"column {position}"] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


def check_size(n_rows: int, n_columns: int) -> None:
    if n_rows * n_columns > MAX_CELLS:
        raise ValueError(f"{n_rows:,} rows by {n_columns:,} are past the limit of {MAX_CELLS:,} cells.")


def table_from(frame: Any, reading: Reading = Reading()) -> Table:
    """From a pandas, Polars or Arrow frame, a dict of columns, or rows that have no column names."""
    if not isinstance(frame, dict) and not hasattr(frame, "columns"):
        if (rows := frame if isinstance(frame, np.ndarray) else np.array(frame, object)).ndim != 2:
            raise ValueError(f"expected a data frame or rows of values, but got the shape {rows.shape}.")
        frame = dict(enumerate(rows.T))
    labels = list(frame if isinstance(frame, dict) else getattr(frame, "column_names", frame.columns))
    if len(set(labels)) < len(labels):
        raise ValueError(f"two columns have the name {Counter(labels).most_common(1)[0][0]!r}.")
    flat = [part for label in labels for part in _flattened(str(label), frame[label])]
    if len(lengths := {len(cells) for _, cells in flat}) != 1:
        raise ValueError("the columns differ in length." if lengths else "found no columns.")
    has_header = labels != list(range(len(labels)))
    names = distinct_names([name if has_header else "" for name, _ in flat])
    return Table(names, [part[1] for part in flat], np.arange(lengths.pop()) + 1, "row", has_header, reading)


def _flattened(name: str, column: Any) -> list[tuple[str, Array]]:
    """A column's cells. Lists of numbers give a column for each place, and records one for each key."""
    if np.isscalar(column) or column is None:
        raise ValueError(f"{name!r} must be a column of values. For one row, give [{column!r}].")
    # On the way from Arrow to NumPy a null among categories is lost, as are a long integer's last digits.
    column = column.to_arrow() if hasattr(column, "to_arrow") else column
    kind = str(column.type) if hasattr(column, "to_pylist") else ""
    if kind.startswith(("dict", "time64")) or ("int64" in kind and column.null_count):
        column = (column.cast("time64[us]", safe=False) if kind == "time64[ns]" else column).to_pylist()
    is_mixed = isinstance(column, list | tuple) and not all(isinstance(cell, float) for cell in column)
    if (values := np.fromiter(column, object) if is_mixed else np.asarray(column)).dtype.kind in "iuf":
        return [(name, values)] if values.ndim == 1 else _flattened(name, list(values))
    cells = (values.astype(f"{values.dtype.kind}8[us]") if values.dtype.kind in "Mm" else values).tolist()
    parts = list(map(_parts, cells)) if {dict, list, np.ndarray} & set(map(type, cells)) else []
    check_size(len(cells), len(keys := dict.fromkeys(key for each in parts for key in each)))
    if set(keys) <= {""}:
        return [(name, np.array(list(map(spell, [each.get("") for each in parts] or cells)), object))]
    return [part for key in keys for part in _flattened(name + key, [each.get(key) for each in parts])]


def _parts(cell: Any) -> dict[str, Any]:
    if isinstance(cell, list | np.ndarray) and not any(isinstance(part, str | dict) for part in cell):
        return {f"[{at}]": part for at, part in enumerate(cell, 1)}
    if isinstance(cell, dict):
        return {f".{key}": part for key, part in cell.items()}
    text = ", ".join(map(spell, cell)) if isinstance(cell, list | np.ndarray) else spell(cell)
    return {"": text} if text else {}

"""Writing predictions as text, a workbook or Parquet, whole or not at all."""

import contextlib
import csv
import datetime
import io
import os
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np

from widemargin.arrays import Array
from widemargin.files import write_atomically
from widemargin.tables.table import Table, distinct_names
from widemargin.tables.table.numbers import is_number

# Excel's limits.
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_576, 16_384, 32_767
# As a number, 02134 would lose its zero, 2E5 its letter, and a long code its last digits.
_CODE = re.compile(r"^[-+]?(0[\dx]|\d{16}|\d+e\d)|^\+", re.MULTILINE | re.IGNORECASE)


def write_predictions(
    results: dict[str, Array], is_usable: Array, beside: Table | None, output: Path | None, has_header: bool
) -> None:
    """`results` have a value for each record that `is_usable`. The other records get empty cells."""
    names = [*beside.names, *results] if beside else list(results)
    columns = [beside.texts(column) for column in range(len(beside.names))] if beside else []
    added = []
    for values in results.values():
        spread = np.full(len(is_usable), None)
        spread[is_usable] = values.tolist()
        added.append(spread.tolist())
    suffix = output.suffix.lower() if output else ""
    if suffix in (".parquet", ".pq") and beside and beside.source is not None:
        contents = _parquet([*beside.source.column_names, *results], [*beside.source.columns, *added])
    elif suffix in (".parquet", ".pq"):
        contents = _parquet(names, [*map(_typed, columns), *added])
    elif suffix == ".xlsx":
        contents = _workbook(names, [*(_typed(cells).to_pylist() for cells in columns), *added])
    else:
        rows = [distinct_names(names)] * has_header + list(zip(*columns, *added, strict=True))
        contents = _text(
            rows, has_header, Path(output or os.path.realpath("/dev/stdout")).suffix.lower(), suffix
        )
    with write_atomically(output) if output else contextlib.nullcontext(sys.stdout.buffer) as destination:
        destination.write(contents)
        destination.flush()


def _text(rows: list[Any], has_header: bool, opened_as: str, suffix: str) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t" if suffix == ".tsv" else ",", lineterminator="\n")
    for row in rows:
        cells = list(map(_inert, row)) if opened_as in (".csv", ".tsv") else row
        # Under a header, an empty cell alone is written as "", which no reader of tables skips.
        writer.writerow(cells if has_header or row[0] is not None else [])
    return text.getvalue().encode()


def _inert(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    is_formula = isinstance(value, str) and len(value) > 1 and value[0] in "=+-@\t\r" and not is_number(value)
    return f"'{value}" if is_formula else value


def _typed(cells: list[str]) -> Any:
    """A column of text in Arrow, as numbers or dates if that loses nothing."""
    import pyarrow

    text = pyarrow.array([cell or None for cell in cells], pyarrow.string())
    if not _CODE.search("\n".join(cells)):
        for kind in "int64", "float64", "date32", "timestamp[us]":
            with contextlib.suppress(pyarrow.ArrowInvalid):
                # 1.1 and 1.10 must not become the same.
                if len((typed := text.cast(kind)).unique()) == len(text.unique()):
                    return typed
    return text


def _parquet(names: list[str], columns: list[Any]) -> bytes:
    import pyarrow
    from pyarrow import parquet

    parquet.write_table(pyarrow.table(columns, distinct_names(names)), contents := io.BytesIO())
    return contents.getvalue()


def _workbook(names: list[str], columns: list[list[Any]]) -> bytes:
    import xlsxwriter

    if len(columns[0]) >= _SHEET_ROWS or len(names) > _SHEET_COLUMNS:
        raise ValueError(
            "the output is too large for a workbook. Give -o a name that ends in .csv or .parquet."
        )
    with xlsxwriter.Workbook(contents := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet("predictions")
        styles: dict[type, Any] = {
            datetime.date: book.add_format({"num_format": "yyyy-mm-dd"}),
            datetime.datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
        }
        for column, (name, values) in enumerate(zip(distinct_names(names), columns, strict=True)):
            for row, value in enumerate([name, *values]):
                is_finite = isinstance(value, int | float) and np.isfinite(value)
                if is_finite or (isinstance(value, datetime.date) and value.year > 1900):
                    sheet.write(row, column, value, styles.get(type(value)))
                # As a string, since `write` would make a formula of "=1+1".
                elif value is not None and sheet.write_string(row, column, str(value)):
                    raise ValueError(
                        f"a cell of {name!r} is past a workbook's {_CELL_CHARACTERS:,} characters."
                    )
        sheet.freeze_panes(1, 0)
        sheet.autofit()
    return contents.getvalue()

"""One reader for data files, whichever format they are in."""

import io
import re
import warnings
from pathlib import Path
from typing import TypeAlias

import numpy as np

from widemargin.arrays import Rows, Vector
from widemargin.files import FilePath, naming, read_text
from widemargin.libsvm.data import SparseExamples, looks_like_libsvm, parse_libsvm
from widemargin.tables.cells import spell
from widemargin.tables.delimited import Row, split_rows
from widemargin.tables.layout import Expected, find_table
from widemargin.tables.numbers import read_numbers
from widemargin.tables.table import Reading, Table, check_size, listed, table_from

Data: TypeAlias = Table | SparseExamples

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_LIKE_LIBSVM = re.compile(r"[-+]?([\w.:+]+([eE]-\d+)?|[\d,]+(?=\s))(\s+[^\s:]+:[^\s:;|]*)*")
_NAME_THE_ENCODING = "Name its encoding, as in --encoding cp1252 or --encoding utf-16,"


def read_data(path: FilePath, reading: Reading, expected: Expected) -> Data:
    """Workbooks and Parquet files are told by their names, and the kinds of text by their contents."""
    suffix = Path(path).suffix.lower()
    if reading.sheet and suffix not in _WORKBOOKS:
        raise ValueError(f"{path} is not a workbook, so --sheet does not apply.")
    if suffix in (*_WORKBOOKS, ".parquet", ".pq"):
        stored = Path(path).read_bytes()
        with naming(path):
            if suffix in _WORKBOOKS:
                return find_table(_sheet_rows(stored, reading.sheet), reading, expected, None)
            return _read_parquet(stored, reading)
    text = read_text(path, reading.encoding, _NAME_THE_ENCODING)
    with naming(path):
        if "\0" in text[:2]:
            raise ValueError(f"this is not {reading.encoding} text. {_NAME_THE_ENCODING[:-1]}.")
        if not reading.separator and _is_libsvm(text):
            return parse_libsvm(text, reading.first_index)
        rows, separator = split_rows(text, reading.separator, expected.is_prose)
        return find_table(rows, reading, expected, separator)


def read_examples(path: FilePath) -> tuple[Rows, Vector]:
    """`X, y` as they stand in LIBSVM text (X is CSR), or in a table of numbers with the label last (X is dense).

    A fault in the file raises a ValueError that gives its line.
    """
    data = read_data(path, Reading(), Expected())
    if not isinstance(data, Table):
        return data.X, data.y
    with naming(path):
        if len(data.columns) < 2:
            raise ValueError("found one column, but need at least one feature and then the label.")
        numbers = only_numbers(data, range(len(data.columns)))
    return numbers[:, :-1].copy(), numbers[:, -1].copy()


def only_numbers(table: Table, columns: range | list[int]) -> Vector:
    """These columns side by side. Every cell must be a number."""
    numbers = np.column_stack([read_numbers(table, column).values for column in columns])
    for row, position in np.argwhere(np.isnan(numbers))[:1]:
        raise ValueError(f"{table.point_at(columns[position], row)}, but must have a finite number.")
    return numbers


def _is_libsvm(text: str) -> bool:
    """Most lines must fit, since a table's times, such as 12:30, look like LIBSVM's pairs."""
    lines = [row for line in text[:1_000_000].split("\n")[:50] if (row := line.partition("#")[0].strip())]
    n_fitting = sum(_LIKE_LIBSVM.fullmatch(line) is not None for line in lines)
    return 2 * n_fitting >= len(lines) and looks_like_libsvm(text)


def _sheet_rows(stored: bytes, name: str | None) -> list[Row]:
    """The rows of the named sheet, or else of the largest one that is not hidden."""
    import python_calamine as calamine

    try:
        workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(stored))
        names = [
            sheet.name
            for sheet in workbook.sheets_metadata
            if (
                sheet.name.casefold() == name.casefold()
                if name
                else sheet.visible == calamine.SheetVisibleEnum.Visible
            )
        ]
        sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    except calamine.CalamineError as error:
        raise ValueError(
            f"this workbook is damaged, locked, too large or not what its name says: {error}."
        ) from None
    if not sheets:
        raise ValueError(f"found no such sheet. Give --sheet one of {listed(workbook.sheet_names)}.")
    sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    if sum(other.height > 1 and other.width > 1 for other in sheets) > 1:
        warnings.warn(f"read the largest sheet, {sheet.name!r}. --sheet chooses another.", stacklevel=2)
    check_size(sheet.height, sheet.width)
    top = sheet.start[0] + 1 if sheet.start else 1
    return [Row(at, list(map(spell, values))) for at, values in enumerate(sheet.to_python(), top)]


def _read_parquet(stored: bytes, reading: Reading) -> Table:
    import pyarrow
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(pyarrow.BufferReader(stored))
        check_size(file.metadata.num_rows, file.metadata.num_columns)
        # pandas stores its index after the last column, where it would be taken for the target.
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        names = sorted(file.schema_arrow.names, key=lambda name: name not in index)
        table = table_from(file.read().select(names), reading)
    except (pyarrow.ArrowException, OSError, KeyError) as error:
        raise ValueError(f"this Parquet file is damaged, or is not what its name says: {error}") from None
    if not len(table):
        raise ValueError("found no rows.")
    return table

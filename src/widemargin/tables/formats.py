"""The formats that a library reads for us."""

import io
import json
import re
import warnings
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from widemargin.tables.cells import spell
from widemargin.tables.delimited import Row
from widemargin.tables.table import Reading, Table, check_size, distinct_names, listed, table_from

_UNCOMPUTED = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
# pandas stores a period as a count of these NumPy units since 1970.
_PERIODS = {"Y": "Y", "A": "Y", "Q": "3M", "M": "M", "W": "W", "D": "D", "h": "h", "min": "m", "s": "s"}


def sheet_rows(stored: bytes, name: str | None, usual: str | None) -> list[Row]:
    """The rows of the named sheet, or else of the training file's, or else of the largest that is not hidden."""
    import python_calamine as calamine

    book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(stored))
    names = [each for each in book.sheet_names if each.casefold() == (name or usual or "").casefold()]
    if not names and not name:
        names = [
            each.name for each in book.sheets_metadata if each.visible == calamine.SheetVisibleEnum.Visible
        ]
    if not names:
        raise ValueError(f"found no such sheet. Give --sheet one of {listed(book.sheet_names)}.")
    has_merges = b"opendocument" not in stored[:100]
    sheets = [book.get_sheet_by_name(each, load_merged_cells=has_merges) for each in names]
    sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    if sum(other.height > 1 and other.width > 1 for other in sheets) > 1:
        warnings.warn(f"read the largest sheet, {sheet.name!r}. --sheet chooses another.", stacklevel=2)
    check_size(sheet.height, sheet.width)
    # Calamine gives a formula with no result as a blank. The programs that write such files number sheets in order.
    part = f"xl/worksheets/sheet{book.sheet_names.index(sheet.name) + 1}.xml"
    if part.encode() in stored and (
        cells := _UNCOMPUTED.findall(zipfile.ZipFile(io.BytesIO(stored)).read(part))
    ):
        raise ValueError(
            f"the formulas in {listed(list(map(spell, cells)), 5, str)} have no stored result. "
            "Open the workbook in a spreadsheet program, and save it."
        )
    (top, left), grid = sheet.start or (0, 0), [list(map(spell, values)) for values in sheet.to_python()]
    for (first, column), (last, _) in sheet.merged_cell_ranges if has_merges else []:
        for row in (
            grid[first - top : last - top + 1] if first >= top and 0 <= column - left < sheet.width else []
        ):
            row[column - left] = grid[first - top][column - left]
    return [Row(line, cells) for line, cells in enumerate(grid, top + 1)]


def read_arrow(source: bytes | Path, reading: Reading) -> Table:
    """From a Parquet or Arrow file's contents, or from a folder of Parquet files."""
    import pyarrow
    from pyarrow import dataset

    if isinstance(source, Path):
        # So that part.10 comes after part.9.
        files = sorted(
            dataset.dataset(source).files, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name)
        )
        data = dataset.dataset(files, partitioning="hive", partition_base_dir=source.as_posix())
    else:
        kind = dataset.IpcFileFormat() if source.startswith(b"ARROW1") else dataset.ParquetFileFormat()
        data = kind.make_fragment(pyarrow.py_buffer(source))
    check_size(data.count_rows(), len(data.scanner().projected_schema))
    if not len(stored := data.to_table()):
        raise ValueError("found no rows.")
    # pandas stores its index and its partitions after the last column, where they would be taken for the target.
    pandas = stored.schema.pandas_metadata or {}
    order = [*pandas.get("index_columns", []), *(each["field_name"] for each in pandas.get("columns", []))]
    stored = stored.select(
        sorted(stored.column_names, key=lambda name: order.index(name) if name in order else -1)
    )
    columns = dict(zip(stored.column_names, stored.columns, strict=True))
    for each in pandas.get("columns", []):
        if (found := re.match(r"period\[([A-Za-z]+)", each["numpy_type"])) and found[1] in _PERIODS:
            counts = np.array(columns[each["field_name"]].cast("int64").fill_null(-(2**63)))
            columns[each["field_name"]] = counts.astype(f"M8[{_PERIODS[found[1]]}]")
    return replace(table_from(columns, reading), source=stored)


def read_json(text: str, reading: Reading) -> Table:
    """From records, one a line or in a list, or from columns, in any of the ways that pandas writes them."""
    lines = {line: part for line, part in enumerate(text.split("\n"), 1) if part.strip()}
    try:
        data: Any = json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
        # Each record stays on its own line, so that a fault is reported there.
        data = json.loads("[" + re.sub(r"(?<=\S)(?=[ \t]*\n\s*\S)", ",", text) + "]")
    if isinstance(data, dict):
        inner = [
            each for each in data.values() if type(each) is list and each and type(each[0]) in (dict, list)
        ]
        if len(inner) == 1 and type(inner[0][0]) is dict:
            data = inner[0]
        elif inner and "columns" in data:
            data = [dict(zip(data["columns"], row, strict=True)) for row in inner[0]]
        elif all(type(each) is dict for each in data.values()):
            by_row = all(map(str.isdecimal, data))
            keys = dict.fromkeys(key for each in data.values() for key in each)
            data = list(data.values()) if by_row else {name: list(map(data[name].get, keys)) for name in data}
        elif not all(type(each) is list for each in data.values()):
            data = [data]
    if isinstance(data, list) and all(type(each) is dict for each in data):
        names = dict.fromkeys(name for record in data for name in record)
        check_size(len(data), len(names))
        data = {name: [record.get(name) for record in data] for name in names}
    table = table_from(data, reading)
    return (
        replace(table, lines=np.array(list(lines)), line_word="line") if len(lines) == len(table) else table
    )


def read_arff(text: str, reading: Reading) -> Table:
    import arff

    # The library has no dates, so they are read as text, like a CSV file's.
    contents = arff.loads(re.sub(r"(?im)^(\s*@attribute\s+('.*?'|\S+)\s+)date\b.*", r"\1string", text))
    names = distinct_names([name for name, _ in contents["attributes"]])
    if not contents["data"]:
        raise ValueError("found no rows.")
    return table_from(dict(zip(names, zip(*contents["data"], strict=True), strict=True)), reading)

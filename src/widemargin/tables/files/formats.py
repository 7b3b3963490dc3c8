"""Reading workbooks, Parquet, Feather, JSON and ARFF, each through a library."""

import io
import json
import re
import warnings
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from widemargin.tables.files.delimited import Row
from widemargin.tables.files.layout import FileHints, find_table
from widemargin.tables.table import Reading, Table, check_size, listed, table_from
from widemargin.tables.table.cells import spell

_UNCOMPUTED = rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
# pandas stores a period as a count of these NumPy units since 1970.
_PERIODS = {"Y": "Y", "A": "Y", "Q": "3M", "M": "M", "W": "W", "D": "D", "h": "h", "min": "m", "s": "s"}


def sheet_rows(stored: bytes, name: str | None, usual: str | None) -> list[Row]:
    """The rows of the named sheet, or else of the training file's, or else of the largest that is not hidden."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    book, has_merges = CalamineWorkbook.from_filelike(io.BytesIO(stored)), b"opendocument" not in stored[:100]
    shown = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    names = [each for each in book.sheet_names if each.casefold() == (name or usual or "").casefold()]
    if not (names := names if names or name else shown):
        raise ValueError(f"found no such sheet. Give --sheet one of {listed(book.sheet_names)}.")
    sheets = [book.get_sheet_by_name(each, load_merged_cells=has_merges) for each in names]
    sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    if sum(other.height > 1 and other.width > 1 for other in sheets) > 1:
        warnings.warn(f"read the largest sheet, {sheet.name!r}. --sheet chooses another.", stacklevel=2)
    check_size(sheet.height, sheet.width)
    # Calamine gives a formula with no result as a blank. The programs that write such files number sheets in order.
    part = f"xl/worksheets/sheet{book.sheet_names.index(sheet.name) + 1}.xml"
    markup = zipfile.ZipFile(io.BytesIO(stored)).read(part) if part.encode() in stored else b""
    if cells := listed(list(map(spell, re.findall(_UNCOMPUTED, markup))), 5, str):
        raise ValueError(f"the formulas in {cells} have no stored result. Open the workbook and save it.")
    (top, left), grid = sheet.start or (0, 0), [list(map(spell, values)) for values in sheet.to_python()]
    for (first, column), (last, _) in sheet.merged_cell_ranges if has_merges else []:
        for row in grid[first - top : last - top + 1] if first >= top and column >= left else []:
            row[column - left : column - left + 1] = grid[first - top][column - left : column - left + 1]
    return [Row(line, cells) for line, cells in enumerate(grid, top + 1)]


def read_arrow(source: bytes | Path, reading: Reading) -> Table:
    """From the contents of a Parquet or Feather file, or from a folder of Parquet, where part.10 comes after part.9."""
    from pyarrow import dataset, py_buffer

    if isinstance(source, Path):
        files = dataset.dataset(source).files
        files.sort(key=lambda name: re.sub(r"\d+", lambda number: number[0].zfill(20), name))
        data = dataset.dataset(files, partitioning="hive", partition_base_dir=source.as_posix())
    else:
        form = dataset.IpcFileFormat() if source.startswith(b"ARROW1") else dataset.ParquetFileFormat()
        data = form.make_fragment(py_buffer(source))
    check_size(data.count_rows(), len(data.scanner().projected_schema))
    pandas = (stored := data.to_table()).schema.pandas_metadata or {"columns": [], "index_columns": []}
    types = {each["field_name"]: each["numpy_type"] for each in pandas["columns"]}
    # pandas stores its index and its partitions after the last column, where they would be taken for the target.
    order = {name: at for at, name in enumerate(types) if name not in pandas["index_columns"]}
    stored = stored.select(sorted(stored.column_names, key=lambda name: order.get(name, -1)))
    columns = dict(zip(stored.column_names, stored.columns, strict=True))
    for name, kind in types.items():
        if unit := _PERIODS.get(re.sub(r"^period\[(\w+).*|.*", r"\1", kind)):
            columns[name] = np.array(columns[name].cast("int64").fill_null(-(2**63))).astype(f"M8[{unit}]")
    return replace(table_from(columns, reading), source=stored)


def read_json(text: str, reading: Reading, hints: FileHints) -> Table:
    """From records, one a line or in a list, or from columns."""
    if re.match(r"\s*(\{.*\}\s*\n\s*\{|\[[^[].*\]\s*\n\s*\[)", text):
        # Each record stays on its own line, so that a fault is reported there.
        text = "[" + re.sub(r"(?<=\S)(?=[ \t]*\n\s*\S)", ",", text) + "]"
    if isinstance(data := json.loads(text), dict):
        records = [each for each in data.values() if type(each) is list and each and type(each[0]) is dict]
        if "columns" in data and "data" in data:
            data = [dict(zip(data["columns"], row, strict=True)) for row in data["data"]]
        elif records or all(map(str.isdecimal, data)):
            data = max(records, key=len) if records else list(data.values())
        elif all(type(each) is dict for each in data.values()):
            rows = dict.fromkeys(row for each in data.values() for row in each)
            data = {name: list(map(each.get, rows)) for name, each in data.items()}
        elif not all(type(each) is list for each in data.values()):
            data = [data]
    if isinstance(data, dict):
        return table_from(data, reading)
    if all(type(each) is list for each in data):
        return find_table([Row(at, [*map(spell, row)]) for at, row in enumerate(data, 1)], reading, hints)
    check_size(len(data), len(names := dict.fromkeys(name for record in data for name in record)))
    return table_from({name: [record.get(name) for record in data] for name in names}, reading)


def read_arff(text: str, reading: Reading) -> Table:
    import arff

    # The library has no dates, so they are read as text, like a CSV file's.
    found = arff.loads(re.sub(r"(?im)^(\s*@attribute\s+('.*?'|\S+)\s+)date\b.*", r"\1string", text))
    names = [name for name, _ in found["attributes"]]
    return table_from({name: [row[at] for row in found["data"]] for at, name in enumerate(names)}, reading)

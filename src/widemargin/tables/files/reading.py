"""One reader for data files, whichever format they are in."""

import contextlib
import io
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias
from zipfile import ZipFile

import numpy as np

from widemargin.arrays import Rows, Vector
from widemargin.files import OPENERS, FilePath, naming
from widemargin.libsvm.data import SparseExamples, looks_like_libsvm, parse_libsvm, parse_multilabel
from widemargin.tables.files import formats
from widemargin.tables.files.delimited import split_rows
from widemargin.tables.files.layout import FileHints, find_table
from widemargin.tables.table import Reading, Table, listed
from widemargin.tables.table.cells import name_key
from widemargin.tables.table.numbers import read_numbers

Data: TypeAlias = Table | SparseExamples

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_ARROW = (b"PAR1\x15", b"ARROW1\0")
_COMMENT = "(?:#|%|//|```).*"
_LIKE_LIBSVM = re.compile(r"[-+]?([\w.:+]+([eE]-\d+)?|[\d,]+(?=\s))(\s+[^\s:]+:[^\s:;|]*)*")


def read_data(path: FilePath, reading: Reading, hints: FileHints) -> Data:
    """From a file, a folder of Parquet files, or "-" for standard input."""
    file = Path(path)
    stored = sys.stdin.buffer.read() if str(path) == "-" else file if file.is_dir() else file.read_bytes()
    with naming(path):
        try:
            data = _read(stored, Path(file.name.lower()), reading, hints)
        except Exception as error:
            # On a damaged file the libraries raise a dozen types of their own.
            if type(error) is ValueError or isinstance(error, MemoryError | Warning):
                raise
            raise ValueError(f"this is damaged, or is not what its name says ({error}).") from error
        if isinstance(data, Table) and not len(data):
            raise ValueError("found no rows.")
    return data


def _read(stored: bytes | Path, name: Path, reading: Reading, hints: FileHints) -> Data:
    if isinstance(stored, Path) or name.suffix in (".parquet", ".pq") or stored.startswith(_ARROW):
        return formats.read_arrow(stored, reading)
    if name.suffix in OPENERS:
        return _read(OPENERS[name.suffix](io.BytesIO(stored)).read(), Path(name.stem), reading, hints)
    members = ZipFile(io.BytesIO(stored)).namelist() if stored.startswith(b"PK\3\4") else []
    if name.suffix in _WORKBOOKS or "[Content_Types].xml" in members:
        rows = formats.sheet_rows(stored, reading.sheet, hints.training.sheet)
        return find_table(rows, replace(reading, separator=None), hints)
    # Folders do not count, nor do the hidden files that macOS adds.
    if len(files := [each for each in members if not re.search(r"/$|(^|/)\.\w", each)]) > 1:
        raise ValueError(f"a zip must hold one file, but this has {len(files)}: {listed(files)}.")
    if files:
        return _read(ZipFile(io.BytesIO(stored)).read(files[0]), Path(files[0].lower()), reading, hints)
    if reading.sheet:
        raise ValueError("this is not a workbook, so --sheet does not apply.")
    text = _decoded(stored, reading.encoding, hints.training.encoding)
    if hints.is_multilabel:
        return parse_multilabel(text, reading.first_index)
    if not reading.separator:
        start = re.match(rf'(?i)(?:\s*+{_COMMENT}\n)*\s*(\{{\s*"|\[\s*[\[{{]|@relation\s)', text)
        if start and start[1].startswith("@"):
            return formats.read_arff(text, reading)
        if start or name.suffix in (".json", ".jsonl"):
            return formats.read_json(re.sub(f"(?m)^ *{_COMMENT}", "", text), reading, hints)
        if _is_libsvm(text):
            return parse_libsvm(text, reading.first_index)
    # Under a header that is one column's whole name, a comma or a space is part of a value.
    is_one_column = name_key(text[:500].partition("\n")[0].strip('"')) in map(name_key, hints.names)
    separator = reading.separator or ("\n" if hints.width and is_one_column else None)
    rows, separator = split_rows(text, separator, hints.is_prose, hints.training.separator or "")
    return find_table(rows, replace(reading, separator=separator), hints)


def _decoded(stored: bytes, encoding: str, usual: str) -> str:
    """Try UTF-8, or the user's encoding, before the training file's, which would garble UTF-8 without an error."""
    for name in ["utf-16"] if stored.startswith((b"\xff\xfe", b"\xfe\xff")) else [encoding, usual]:
        with contextlib.suppress(UnicodeError):
            if "\0" not in (text := io.TextIOWrapper(io.BytesIO(stored), name).read())[:2]:
                return text.removeprefix("\ufeff")
    raise ValueError(f"this is not {encoding} text. Add --encoding cp1252, gbk, cp932 or another.")


def read_examples(path: FilePath, *, multilabel: bool = False) -> tuple[Rows, Rows]:
    """Read a file of numbers as features and labels, with no encoding or scaling.

    Parameters
    ----------
    path : str or path-like
        LIBSVM text, or a table of numbers with the label in its last column, in any format that
        `widemargin train` reads. A header is skipped. "-" is standard input.
    multilabel : bool, default=False
        Whether the file is multi-label LIBSVM text, in which a row starts with its labels, as in
        ``1,5,9 3:0.2``, or has none. Labels are whole numbers from 0.

    Returns
    -------
    X : ndarray or CSR matrix of shape (n_rows, n_features)
        The features: sparse for LIBSVM text, and dense for a table.
    y : ndarray of shape (n_rows,), or CSR matrix of shape (n_rows, n_labels)
        The labels, as floats. With `multilabel`, column j is 1 in the rows that have label j, up to the
        largest label in the file.

    Raises
    ------
    ValueError
        If the file is damaged, has only one column, or has a cell that is not a finite number. The message
        gives the line of a bad cell.
    OSError
        If the file cannot be opened.

    See Also
    --------
    widemargin.textbook.smo_platt : Trains on such examples.

    Examples
    --------
    >>> from pathlib import Path
    >>> from widemargin.tables import read_examples
    >>> _ = Path("points.csv").write_text("width,height,label\\n1.5,2,1\\n0.5,4,-1\\n")
    >>> X, y = read_examples("points.csv")
    >>> X.tolist(), y.tolist()
    ([[1.5, 2.0], [0.5, 4.0]], [1.0, -1.0])
    """
    if not isinstance(data := read_data(path, Reading(), FileHints(is_multilabel=multilabel)), Table):
        return data.X, data.y
    with naming(path):
        if multilabel:
            raise ValueError("multilabel=True is for LIBSVM text, but this is a table.")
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

"""One reader for data files, whichever format they are in."""

from typing import NamedTuple

from widemargin.arrays import Rows, Vector
from widemargin.files import FilePath, naming, read_text
from widemargin.libsvm.data import looks_like_libsvm, parse_libsvm
from widemargin.tables.numeric import parse_table


class Examples(NamedTuple):
    X: Rows
    y: Vector
    first_index: int | None = None
    """The index that a LIBSVM file gives to column 0 of X. A table has none."""


def read_examples(path: FilePath) -> tuple[Rows, Vector]:
    """`X, y` from LIBSVM text (X is CSR) or from a table of numbers with the label last (X is dense).

    Either may be compressed. A fault in the file raises a ValueError that gives its line.
    """
    X, y, _ = read_labelled(path)
    return X, y


def read_labelled(path: FilePath, first_index: int | None = None) -> Examples:
    text = read_text(path)
    with naming(path):
        if looks_like_libsvm(text):
            return Examples(*parse_libsvm(text, first_index))
        table = parse_table(text)
        if table.shape[1] < 2:
            raise ValueError("found one column, but need at least one feature and then the label.")
        return Examples(table[:, :-1].copy(), table[:, -1].copy())

"""The rows that LIBSVM's tools work on. Column j holds index j, so a file that uses index 0 is no special case."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from widemargin.arrays import Array, Rows, Vector
from widemargin.files import FilePath, naming, read_text
from widemargin.libsvm.data import parse_libsvm

# Squares of anything larger overflow float64.
LARGEST_VALUE = 1e150
VALUES_AT_ONCE = 1 << 18


class DataFile(NamedTuple):
    path: FilePath
    text: str
    X: Rows
    y: Vector

    def refuse(self, is_faulty: Array, fault: str) -> None:
        """Raise for the first faulty row, if any, with its line. `fault` may hold {label}."""
        if is_faulty.any():
            row, lines = int(is_faulty.argmax()), enumerate(self.text.split("\n"), 1)
            with_rows = (number for number, line in lines if line.partition("#")[0].strip())
            number = next(itertools.islice(with_rows, row, None))
            raise ValueError(f"{self.path}: line {number}: {fault.format(label=f'{self.y[row]:.15g}')}")

    def count_by_row(self, marks: Array) -> Array:
        """How many of each row's stored values are marked."""
        return np.diff(np.searchsorted(np.flatnonzero(marks), self.X.indptr))

    def refuse_huge_numbers(self) -> None:
        is_huge = (self.count_by_row(np.abs(self.X.data) > LARGEST_VALUE) > 0) | (
            np.abs(self.y) > LARGEST_VALUE
        )
        self.refuse(is_huge, f"a number is past the limit of {LARGEST_VALUE:g}. Scale the data.")

    def kernel_values(self, count: int) -> Vector:
        """Each row's precomputed values against the training rows with serial numbers 1 to `count`."""
        given = self.count_by_row((self.X.indices > 0) & (self.X.indices <= count))
        self.refuse(
            given < count, f"a precomputed kernel needs a value at every index from 1 to {count}, even 0."
        )
        return self.X[:, 1 : count + 1].toarray()


def read_rows(path: FilePath) -> DataFile:
    text = read_text(path)
    with naming(path):
        X, y, _ = parse_libsvm(text, first_index=0)
        if not len(y):
            raise ValueError("the file has no rows.")
    return DataFile(path, text, X, y)


def renumbered(X: Rows, indices: Array, width: int) -> Rows:
    """The same stored values at other indices, which must keep their order."""
    return sparse.csr_matrix((X.data, indices, X.indptr), (X.shape[0], width))


def format_rows(heads: Sequence[str], X: Rows, conversion: str) -> str:
    """A line for each row: its head, then its stored values through a %-conversion, each followed by a space."""
    pair, items = f"%d:{conversion} ", [0] * (2 * X.nnz)
    items[::2], items[1::2] = X.indices.tolist(), X.data.tolist()
    lines = (
        f"{head} {pair * length}\n" for head, length in zip(heads, np.diff(X.indptr).tolist(), strict=True)
    )
    return "".join(lines) % tuple(items)


def batches(count: int, values_each: float) -> Iterator[slice]:
    """Runs of rows that are small enough to hold as Python objects."""
    step = max(1, int(VALUES_AT_ONCE / (values_each + 1)))
    return (slice(start, start + step) for start in range(0, count, step))

"""How the solver and prediction see a kernel matrix, and the ways of being one that need no tiles."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from widemargin.arrays import Array, Indices, Vector
from widemargin.compiled.jit import compiled
from widemargin.compiled.threads import raise_if_abandoned, share_out
from widemargin.compiled.vectors import at, padded
from widemargin.kernels.lines import gather_block, largest_ratios
from widemargin.kernels.rounding import unit_rounding
from widemargin.lazy import cached_property

# The most values that a product holds at once.
_BLOCK_VALUES = 1 << 21


def float_type(precise: bool) -> Any:
    return np.float64 if precise else np.float32


def in_whole_vectors(columns: Indices) -> Indices:
    """With the last one repeated as needed. A block of these columns has no gaps between its rows."""
    return columns.take(np.arange(padded(len(columns))), mode="clip")


class Operator(ABC):
    """A kernel matrix K that is never held whole.

    With `precise` its values are float64, from the caller's data. Without it they may be float32. Either way,
    K[i, j] is at most `row_sizes[i] * sizes[j]`, and a product is wrong in row i by at most
    `sizes[columns] @ abs(weights)` times `rounding(precise)[i] + long_sums(len(columns)) * 2**-53 * row_sizes[i]`.
    A single value counts as a product of one column. docs/rounding.md derives each operator's figures.
    """

    # Whether float32 is on offer, and accurate enough on this data to be worth trying.
    has_fast_form = False
    # About how many nanoseconds one value takes on one core.
    value_cost = 1.0
    # Whether K[i, j] is surely K[j, i]. A caller's values may not be, and the gap is defined by their rows.
    is_symmetric = False
    sizes: Vector

    @property
    def row_sizes(self) -> Vector:
        return self.sizes

    @abstractmethod
    def rounding(self, precise: bool) -> Vector: ...

    def long_sums(self, columns: int) -> float:
        """The most float64 additions that a term goes through, beyond those that `rounding` counts."""
        return columns

    @abstractmethod
    def block(self, rows: Indices, columns: Indices, precise: bool, buffer: Array | None = None) -> Array:
        """K[rows, columns]. The result may live in `buffer`, which has room for it with padded columns."""

    def square(self, rows: Indices, precise: bool, buffer: Array | None = None) -> Array:
        """K[rows, rows], C-ordered, and with some finite values after each row to fill a whole vector."""
        return self.block(rows, in_whole_vectors(rows), precise, buffer)

    def product(self, rows: Indices, columns: Indices, weights: Vector, precise: bool) -> Vector:
        """K[rows, columns] @ weights."""
        sums = np.zeros(len(rows))
        step = max(1, _BLOCK_VALUES // max(1, len(columns)))
        for start in range(0, len(rows) if len(columns) else 0, step):
            raise_if_abandoned()
            values = self.block(rows[start : start + step], columns, precise)
            sums[start : start + step] = np.einsum("ij,j->i", values, weights)
        return sums

    def product_cost(self, rows: int, columns: int) -> float:
        return rows * columns * self.value_cost


class Selection(Operator):
    """The square matrix of some rows of another, in a given order. A row may occur more than once."""

    def __init__(self, whole: Operator, rows: Indices, repeats: bool = False) -> None:
        self._whole, self._rows, self._repeats = whole, rows, repeats
        self._rounding: dict[bool, Vector] = {}
        self.value_cost, self.sizes = whole.value_cost, whole.sizes[rows]
        self.is_symmetric = whole.is_symmetric

    @property
    def has_fast_form(self) -> bool:  # type: ignore[override]
        return self._whole.has_fast_form

    @cached_property
    def row_sizes(self) -> Vector:
        whole = self._whole
        return self.sizes if whole.row_sizes is whole.sizes else whole.row_sizes[self._rows]

    def long_sums(self, columns: int) -> float:
        return self._whole.long_sums(columns)

    def rounding(self, precise: bool) -> Vector:
        if precise not in self._rounding:
            self._rounding[precise] = self._whole.rounding(precise)[self._rows]
        return self._rounding[precise]

    def block(self, rows: Indices, columns: Indices, precise: bool, buffer: Array | None = None) -> Array:
        return self._whole.block(self._rows[rows], self._rows[columns], precise, buffer)

    def square(self, rows: Indices, precise: bool, buffer: Array | None = None) -> Array:
        return self._whole.square(self._rows[rows], precise, buffer)

    def product(self, rows: Indices, columns: Indices, weights: Vector, precise: bool) -> Vector:
        rows, columns = self._rows[rows], self._rows[columns]
        if not self._repeats:
            return self._whole.product(rows, columns, weights, precise)
        wanted = np.zeros(len(self._whole.sizes), bool)
        wanted[rows] = True
        distinct, sums = wanted.nonzero()[0], np.empty(len(wanted))
        net: Array = np.bincount(columns, weights)
        columns = net.nonzero()[0]
        sums[distinct] = self._whole.product(distinct, columns, net[columns], precise)
        return sums[rows]

    def product_cost(self, rows: int, columns: int) -> float:
        return self._whole.product_cost(rows, columns)


@compiled
def _add_rows(matrix: Array, rows: Indices, columns: Indices, weights: Vector, sums: Vector) -> None:
    for row in range(len(rows)):
        source, total = matrix[rows[row]], 0.0
        for column in range(len(columns)):
            total += at(source, at(columns, column)) * weights[column]
        sums[row] = total


def shaped(buffer: Array | None, rows: int, columns: int, precise: bool) -> Array:
    if buffer is None:
        return np.empty((rows, columns), float_type(precise))
    return buffer[: rows * columns].reshape(rows, columns)


def read_only(array: Array) -> Array:
    """A view that cannot change the caller's data. Compiled code then also meets one array type, not two."""
    view = array.view()
    view.flags.writeable = False
    return view


class GivenValues(Operator):
    """Float64 values that are computed elsewhere, so that only their sums are rounded here."""

    def __init__(self, diagonal: Vector) -> None:
        self.sizes = np.sqrt(np.abs(diagonal))
        # A zero on the diagonal says nothing about its column, unless the matrix is positive semi-definite.
        if not self.sizes.all():
            self.sizes[self.sizes == 0] = self.sizes[self.sizes > 0].min() if self.sizes.any() else 1.0

    @cached_property
    def _rounding(self) -> Vector:
        return 32 * unit_rounding(True) * self.row_sizes

    def rounding(self, precise: bool) -> Vector:
        return self._rounding


class Precomputed(GivenValues):
    """A C-ordered float64 matrix that is held whole after all, as the caller gave it."""

    value_cost = 2.0

    def __init__(self, matrix: Vector, threads: int = 1) -> None:
        super().__init__(matrix.diagonal())
        self.matrix, self._threads = read_only(matrix), threads

    @cached_property
    def row_sizes(self) -> Vector:
        """Measured, since the diagonal bounds the other values only if the matrix is positive semi-definite."""
        return largest_ratios(self.matrix, self.sizes, self._threads)

    def block(self, rows: Indices, columns: Indices, precise: bool, buffer: Array | None = None) -> Array:
        out = shaped(buffer, len(rows), len(columns), True)
        gather_block(self.matrix, rows, columns, out, self._threads)
        return out

    def product(self, rows: Indices, columns: Indices, weights: Vector, precise: bool) -> Vector:
        sums = np.empty(len(rows))
        work = self.product_cost(len(rows), len(columns))
        share_out(
            lambda part: _add_rows(self.matrix, rows[part], columns, weights, sums[part]),
            len(rows),
            work,
            self._threads,
        )
        return sums

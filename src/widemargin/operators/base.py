"""What every operator promises, and the operator for some rows of another."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from widemargin.arrays import Array, FloatType, Indices, Vector
from widemargin.compiled.threads import slices
from widemargin.compiled.vectors import padded
from widemargin.lazy import cached_property

# The most values that a product holds at once.
_BLOCK_VALUES = 1 << 21


def shaped(buffer: Array | None, rows: int, columns: int, dtype: FloatType) -> Array:
    if buffer is None:
        return np.empty((rows, columns), dtype)
    return buffer[: rows * columns].reshape(rows, columns)


def in_whole_vectors(columns: Indices) -> Indices:
    """With the last one repeated as needed. A block of these columns has no gaps between its rows."""
    return columns.take(np.arange(padded(len(columns))), mode="clip")


class Operator(ABC):
    """A kernel matrix K that is never held whole.

    In float64 its values come from the caller's data. Asked for float32, it may give either type. K[i, j] is at
    most `row_kernel_norms[i] * kernel_norms[j]`. A product is wrong in row i by at most the weighted L1 norm
    `kernel_norms[columns] @ abs(weights)`, times
    `rounding(dtype)[i] + long_sums(len(columns)) * 2**-53 * row_kernel_norms[i]`.
    A single value counts as a product of one column. docs/rounding.md derives each operator's figures.
    """

    # Whether float32 is on offer, and accurate enough on this data to be worth trying.
    supports_float32 = False
    # About how many nanoseconds one value takes on one core.
    value_cost = 1.0
    # All of K, if the caller gave it. It may not be symmetric, and the gap is defined by its rows.
    matrix: Any = None
    kernel_norms: Vector

    @property
    def row_kernel_norms(self) -> Vector:
        return self.kernel_norms

    @abstractmethod
    def rounding(self, dtype: FloatType) -> Vector: ...

    def long_sums(self, columns: int) -> float:
        """The most float64 additions that a term goes through, beyond those that `rounding` counts."""
        return columns

    @abstractmethod
    def block(self, rows: Indices, columns: Indices, dtype: FloatType, buffer: Array | None = None) -> Array:
        """K[rows, columns]. The result may live in `buffer`, which has room for it with padded columns."""

    def square(self, rows: Indices, dtype: FloatType, buffer: Array | None = None) -> Array:
        """K[rows, rows], C-ordered, and with some finite values after each row to fill a whole vector."""
        return self.block(rows, in_whole_vectors(rows), dtype, buffer)

    def product(self, rows: Indices, columns: Indices, weights: Vector, dtype: FloatType) -> Vector:
        """K[rows, columns] @ weights."""
        sums = np.zeros(len(rows))
        for part in slices(len(rows) if len(columns) else 0, max(1, _BLOCK_VALUES // max(1, len(columns)))):
            sums[part] = np.einsum("ij,j->i", self.block(rows[part], columns, dtype), weights)
        return sums

    def product_cost(self, rows: int, columns: int) -> float:
        return rows * columns * self.value_cost


class Submatrix(Operator):
    """The square matrix of some rows of another, in a given order. A row may occur more than once."""

    def __init__(self, whole: Operator, rows: Indices, repeats: bool = False) -> None:
        self._whole, self._rows, self._repeats = whole, rows, repeats
        self._rounding: dict[FloatType, Vector] = {}
        self.value_cost, self.kernel_norms = whole.value_cost, whole.kernel_norms[rows]

    @property
    def supports_float32(self) -> bool:  # type: ignore[override]
        return self._whole.supports_float32

    @cached_property
    def row_kernel_norms(self) -> Vector:
        whole = self._whole.row_kernel_norms
        return self.kernel_norms if whole is self._whole.kernel_norms else whole[self._rows]

    def long_sums(self, columns: int) -> float:
        return self._whole.long_sums(columns)

    def rounding(self, dtype: FloatType) -> Vector:
        if dtype not in self._rounding:
            self._rounding[dtype] = self._whole.rounding(dtype)[self._rows]
        return self._rounding[dtype]

    def block(self, rows: Indices, columns: Indices, dtype: FloatType, buffer: Array | None = None) -> Array:
        return self._whole.block(self._rows[rows], self._rows[columns], dtype, buffer)

    def square(self, rows: Indices, dtype: FloatType, buffer: Array | None = None) -> Array:
        return self._whole.square(self._rows[rows], dtype, buffer)

    def product(self, rows: Indices, columns: Indices, weights: Vector, dtype: FloatType) -> Vector:
        rows, columns = self._rows[rows], self._rows[columns]
        if not self._repeats:
            return self._whole.product(rows, columns, weights, dtype)
        wanted = np.zeros(len(self._whole.kernel_norms), bool)
        wanted[rows] = True
        distinct, sums = wanted.nonzero()[0], np.empty(len(wanted))
        net: Array = np.bincount(columns, weights)
        columns = net.nonzero()[0]
        sums[distinct] = self._whole.product(distinct, columns, net[columns], dtype)
        return sums[rows]

    def product_cost(self, rows: int, columns: int) -> float:
        return self._whole.product_cost(rows, columns)

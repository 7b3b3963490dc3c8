"""The operators for kernel values that the caller gives: as a matrix, or as a function."""

from typing import Any

import numpy as np

from widemargin import costs
from widemargin.arrays import Array, FloatType, Indices, Vector, read_only
from widemargin.compiled.jit import compiled
from widemargin.compiled.threads import share_rows
from widemargin.compiled.vectors import at
from widemargin.kernels.functions import Kernel
from widemargin.kernels.rounding import unit_rounding
from widemargin.kernels.samples import evaluate, kernel_diagonal, take_samples
from widemargin.lazy import cached_property
from widemargin.operators.base import Operator, shaped
from widemargin.operators.kernel_rows import gather_block, largest_ratios


@compiled
def _add_rows(matrix: Array, columns: Indices, weights: Vector, rows: Indices, sums: Vector) -> None:
    for row in range(len(rows)):
        source, total = matrix[rows[row]], 0.0
        for column in range(len(columns)):
            total += at(source, at(columns, column)) * weights[column]
        sums[row] = total


class _GivenValues(Operator):
    """Float64 values that are computed elsewhere, so that only their sums are rounded here."""

    def __init__(self, diagonal: Vector) -> None:
        norms = self.kernel_norms = np.sqrt(np.abs(diagonal))
        # A zero on the diagonal says nothing about its column, unless the matrix is positive semi-definite.
        if not norms.all():
            norms[norms == 0] = norms[norms > 0].min() if norms.any() else 1.0

    @cached_property
    def _rounding(self) -> Vector:
        return 32 * unit_rounding(np.float64) * self.row_kernel_norms

    def rounding(self, dtype: FloatType) -> Vector:
        return self._rounding


class Precomputed(_GivenValues):
    """A C-ordered float64 matrix, held as the caller gave it."""

    value_cost = costs.GATHERED_VALUE

    def __init__(self, matrix: Vector, threads: int = 1) -> None:
        super().__init__(matrix.diagonal())
        self.matrix, self._threads = read_only(matrix), threads

    @cached_property
    def row_kernel_norms(self) -> Vector:
        """Measured, since the diagonal bounds the other values only if the matrix is positive semi-definite."""
        return largest_ratios(self.matrix, self.kernel_norms, self._threads)

    def block(self, rows: Indices, columns: Indices, dtype: FloatType, buffer: Array | None = None) -> Array:
        out = shaped(buffer, len(rows), len(columns), np.float64)
        gather_block(self.matrix, rows, columns, out, self._threads)
        return out

    def product(self, rows: Indices, columns: Indices, weights: Vector, dtype: FloatType) -> Vector:
        sums, work = np.empty(len(rows)), self.product_cost(len(rows), len(columns))
        share_rows(_add_rows, (self.matrix, columns, weights), (rows, sums), work, self._threads)
        return sums


class Custom(_GivenValues):
    """The caller's function of two sets of samples."""

    value_cost = costs.CALLABLE_VALUE

    def __init__(self, kernel: Kernel, X: Any) -> None:
        super().__init__(kernel_diagonal(kernel, X))
        self._function, self._X = kernel.function, X

    def block(self, rows: Indices, columns: Indices, dtype: FloatType, buffer: Array | None = None) -> Array:
        out = shaped(buffer, len(rows), len(columns), np.float64)
        out[:] = evaluate(self._function, take_samples(self._X, rows), take_samples(self._X, columns))
        return out
